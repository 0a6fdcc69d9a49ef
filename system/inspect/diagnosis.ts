/** Answers "why is nothing moving?" from the tree, in sentences that start at the cause. */
import type { DumpMemory, DumpNode } from '../../protocols/dump.js';
import { fateOf, type MemberDetails, type Trouble } from '../../protocols/groups.js';
import type { ShortPoll } from '../../protocols/router.js';
import { formatBytes, formatDuration, printable, quote } from '../../protocols/text.js';
import type { GroupMeter } from './meters.js';
import { allNodes, listIn, numberIn } from './nodes.js';
import { diskWaitMs, isSlow, keepsFailing, LONG_WAIT_MS, SLOW_DISK_MS } from './trouble.js';
import { counted, formatPartitions } from './wording.js';

const LOOP_CRASHES = 3;
const NAMED_ACTORS = 3;
/** For each kind of problem, so that a flood of one hides no other. */
const MAX_SENTENCES = 4;

/** Says who waits for an actor, directly or through others, and has for at least `minMs`. */
type WaitersOf = (node: DumpNode, minMs: number) => string;

function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

function traceWaits(nodes: readonly DumpNode[]): WaitersOf {
  const waiters = new Map<string, DumpNode[]>();
  for (const node of nodes) {
    const target = node.waiting?.actor;
    if (target && !waiters.get(target)?.push(node)) waiters.set(target, [node]);
  }
  return (cause, minMs) => {
    const behind = new Set([cause]);
    for (const { path } of behind) {
      for (const node of waiters.get(path) ?? []) {
        if (node.waiting!.forMs >= minMs) behind.add(node);
      }
    }
    const paths = [...behind].slice(1).map(({ path }) => path);
    if (paths.length === 0) return '';
    const others = paths.length > NAMED_ACTORS ? ` and ${paths.length - NAMED_ACTORS} more` : '';
    return ` Held up by it: ${paths.slice(0, NAMED_ACTORS).join(', ')}${others}.`;
  };
}

function ofDisk(node: DumpNode, waitersOf: WaitersOf): string[] {
  const forMs = diskWaitMs(node);
  if (forMs < SLOW_DISK_MS) return [];
  const wait = `${node.path} has waited ${formatDuration(forMs)} for ${node.waiting!.what}.`;
  const device = node.kind === 'PostgresJournal' ? 'PostgreSQL' : 'The disk';
  return [`${device} does not answer: ${wait}${waitersOf(node, LONG_WAIT_MS)}`];
}

function ofSyncs(node: DumpNode): string[] {
  const unsyncedMs = numberIn(node, 'unsyncedMs');
  if (unsyncedMs < SLOW_DISK_MS) return [];
  const age = formatDuration(unsyncedMs);
  return [`Syncs are behind: a power loss could take the last ${age} of ${node.path}.`];
}

function ofLifeCycle(node: DumpNode, waitersOf: WaitersOf): string[] {
  const { path, status, restarts, recentCrashes, lastError } = node;
  if (lastError === undefined) return [];
  const cause = sentence(lastError.replace(`${path} crashed: `, ''));
  if (recentCrashes >= LOOP_CRASHES) {
    const state = status === 'failed' ? ' It has spent its restarts, and refuses requests.' : '';
    return [`${path} is in a crash loop, with ${counted(restarts, 'restart')}: ${cause}${state}`];
  }
  if (status === 'failed') return [`${path} has failed, and refuses requests: ${cause}`];
  return status === 'restarting' ? [`${path} is restarting: ${cause}${waitersOf(node, 0)}`] : [];
}

function ofDamage({ path, details: { damage } }: DumpNode): string[] {
  return typeof damage === 'string' ? [`${path} has messages that cannot be read: ${damage}`] : [];
}

function ofTimestamps(node: DumpNode): string[] {
  const aheadMs = numberIn(node, 'aheadMs');
  if (aheadMs === 0) return [];
  const cost = 'Until it catches up, new messages get that time too, and do not age.';
  return [`${node.path} has timestamps ${formatDuration(aheadMs)} ahead of the clock. ${cost}`];
}

function ofRefusal({ path, refusal }: DumpNode): string[] {
  if (!refusal) return [];
  const { code, message, agoMs } = refusal;
  return [
    `${path} refused its latest write, ${formatDuration(agoMs)} ago, with ${code}: ${message}`,
  ];
}

function ofMemory(node: DumpNode, { usedBytes, limitBytes, holders }: DumpMemory): string[] {
  const forMs = numberIn(node, 'reservationWaitMs');
  if (forMs < LONG_WAIT_MS || !holders[0]) return [];
  const waiting = counted(numberIn(node, 'reservationsWaiting'), 'reservation');
  const use = `${formatBytes(usedBytes)} of ${formatBytes(limitBytes)} (memory.limit) is in use`;
  const largest = `${quote(holders[0].holder)} holds ${formatBytes(holders[0].bytes)}`;
  return [
    `Memory is short: ${node.path} has kept ${waiting} waiting for ${formatDuration(forMs)}. ${use}, and ${largest}.`,
  ];
}

function ofTrouble(group: string, trouble: Trouble): string {
  const { id, partition, attempts, error } = trouble;
  const failure = `has failed ${counted(attempts, 'time')} on message ${id} of partition ${partition}`;
  return `A handler of ${group} ${failure}: it threw ${error}. ${fateOf(trouble)}, and holds up its partition.`;
}

function ofSlowMember(group: string, details: MemberDetails): string {
  const { member, worker, processingMs = 0, uncommitted, handingOver } = details;
  const time = formatDuration(processingMs);
  const work = worker
    ? `A handler of ${group} has run for ${time} on one message, in member ${member}`
    : `Member ${member} of ${group} has sat on a batch for ${time}`;
  const blocked = handingOver
    ? ` The hand-over of ${formatPartitions(handingOver)} waits for it.`
    : '';
  return `${work}, with ${counted(uncommitted, 'message')} not committed.${blocked}`;
}

function ofEndedWorker({ queue, group, fatal }: GroupMeter, groups: readonly DumpNode[]): string[] {
  const node =
    fatal && groups.find(({ details }) => details.queue === queue && details.group === group);
  return node ? [`A worker of ${node.path} has ended with ${fatal.code}: ${fatal.message}`] : [];
}

function ofAssignment(node: DumpNode): string[] {
  const { path, details } = node;
  const members = listIn<MemberDetails>(node, 'members');
  const [lag, partitions] = [numberIn(node, 'lag'), numberIn(node, 'partitions')];
  if (members.length === 0) {
    return lag > 0 ? [`${path} has no members, and ${counted(lag, 'message')} to consume.`] : [];
  }
  if (details.rebalancePending) {
    if (members.some((member) => member.partitions.length > 0 || member.handingOver)) return [];
    return [`The members of ${path} hold no partitions yet: they wait for rebalance_timeout.`];
  }
  if (members.length <= partitions) return [];
  const idle = `${members.length - partitions} of its ${members.length} members`;
  return [
    `${path} has no partition for ${idle}: orchestrator.partitions makes only ${partitions}.`,
  ];
}

function ofPolls(node: DumpNode): string[] {
  return listIn<ShortPoll>(node, 'shortPolls')
    .filter(({ forMs }) => forMs >= LONG_WAIT_MS)
    .map(({ queue, messages, minBatch, forMs }) => {
      const held = `has held ${counted(messages, 'message')} for ${formatDuration(forMs)}`;
      const until = `It waits for poll_min_batch (${minBatch}) or poll_batch_timeout.`;
      return `A poll of ${quote(queue)} at ${node.path} ${held}. ${until}`;
    });
}

function firstFew(sentences: readonly string[]): string[] {
  const more = sentences.length - MAX_SENTENCES;
  const rest = more > 0 ? [`And ${more} more of that kind.`] : [];
  return [...sentences.slice(0, MAX_SENTENCES).map(printable), ...rest];
}

/** Empty when all is well. The gravest comes first. */
export function diagnose(
  root: DumpNode,
  memory: DumpMemory,
  workers: readonly GroupMeter[],
): string[] {
  const nodes = allNodes(root);
  const waitersOf = traceWaits(nodes);
  const ofKind = (kind: string): DumpNode[] => nodes.filter((node) => node.kind === kind);
  const groups = ofKind('ConsumerGroup');
  const ofMembers = (read: (group: string, member: MemberDetails) => string[]): string[] =>
    groups.flatMap((node) =>
      listIn<MemberDetails>(node, 'members').flatMap((member) => read(node.path, member)),
    );
  return [
    nodes.flatMap((node) => ofDisk(node, waitersOf)),
    nodes.flatMap((node) => ofLifeCycle(node, waitersOf)),
    nodes.flatMap(ofDamage),
    nodes.flatMap(ofRefusal),
    ofKind('QueueShard').flatMap(ofSyncs),
    ofKind('QueueShard').flatMap(ofTimestamps),
    ofKind('MemoryController').flatMap((node) => ofMemory(node, memory)),
    workers.flatMap((meter) => ofEndedWorker(meter, groups)),
    ofMembers((group, { troubles = [] }) =>
      troubles.filter(keepsFailing).map((trouble) => ofTrouble(group, trouble)),
    ),
    ofMembers((group, member) => (isSlow(member) ? [ofSlowMember(group, member)] : [])),
    groups.flatMap(ofAssignment),
    ofKind('Router').flatMap(ofPolls),
  ].flatMap(firstFew);
}
