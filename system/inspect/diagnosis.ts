/** Answers "why is nothing moving?" from the tree, in sentences that start at the cause. */
import type { DumpMemory, DumpNode } from '../../protocols/dump.js';
import type { MemberDetails } from '../../protocols/groups.js';
import type { ShortPoll } from '../../protocols/router.js';
import { formatBytes, formatDuration, printable, quote } from '../../protocols/text.js';
import { allNodes, listIn, numberIn } from './nodes.js';
import type { Refusal } from './refusals.js';

/** Waits that no healthy system has. A poll with the default timeout stays below the last. */
const SLOW_DISK_MS = 2000;
const SLOW_BATCH_MS = 5000;
const SHORT_POLL_MS = 1000;
const FAILED_ATTEMPTS = 3;
const NAMED_ACTORS = 3;
const MAX_SENTENCES = 20;

const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Says who waits for an actor, directly or through others, and has for at least `minMs`. */
type WaitersOf = (node: DumpNode, minMs: number) => string;

function traceWaits(nodes: readonly DumpNode[]): WaitersOf {
  const waiters = new Map<string, DumpNode[]>();
  for (const node of nodes) {
    const target = node.waiting?.actor;
    if (target)
      waiters
        .set(target, waiters.get(target) ?? [])
        .get(target)!
        .push(node);
  }
  return (cause, minMs) => {
    const behind = new Set([cause]);
    for (const { path } of behind) {
      for (const node of waiters.get(path) ?? [])
        if (node.waiting!.forMs >= minMs) behind.add(node);
    }
    const paths = [...behind].slice(1).map(({ path }) => path);
    if (paths.length === 0) return '';
    const others = paths.length > NAMED_ACTORS ? ` and ${paths.length - NAMED_ACTORS} more` : '';
    return ` Held up by it: ${paths.slice(0, NAMED_ACTORS).join(', ')}${others}.`;
  };
}

function ofLifeCycle(node: DumpNode, waitersOf: WaitersOf): string[] {
  const { path, status, restarts, recentCrashes, lastError = '' } = node;
  const cause = lastError.replace(/\.?$/, '.');
  if (recentCrashes > 2) {
    const state =
      status === 'failed' ? ' It has spent its restarts, and refuses requests for now.' : '';
    return [`${path} is in a crash loop, with ${counted(restarts, 'restart')}: ${cause}${state}`];
  }
  if (status === 'failed') return [`${path} has failed, and refuses requests: ${cause}`];
  return status === 'restarting' ? [`${path} is restarting: ${cause}${waitersOf(node, 0)}`] : [];
}

function ofDisk(node: DumpNode, waitersOf: WaitersOf): string[] {
  const { path, waiting } = node;
  if (!waiting || waiting.actor || waiting.forMs < SLOW_DISK_MS) return [];
  const wait = `${path} has waited ${formatDuration(waiting.forMs)} for ${waiting.what}.`;
  return [`The disk does not answer: ${wait}${waitersOf(node, SLOW_DISK_MS / 2)}`];
}

function ofMember(
  group: string,
  { member, processingMs = 0, ...details }: MemberDetails,
): string[] {
  const { uncommitted, handingOver, troubles = [] } = details;
  const sentences = troubles
    .filter(({ attempts, forever }) => forever || attempts >= FAILED_ATTEMPTS)
    .map(({ id, partition, attempts, error, forever }) => {
      const fate = forever ? 'With no deadLetter queue it is retried for ever' : 'It is retried';
      const failure = `has failed ${counted(attempts, 'time')} on message ${id} of partition ${partition}`;
      return `A handler of ${group} ${failure}, with ${error}. ${fate}, and its key waits.`;
    });
  if (processingMs < SLOW_BATCH_MS) return sentences;
  const held = `${formatDuration(processingMs)}, with ${counted(uncommitted, 'message')} not committed`;
  const blocked = handingOver
    ? ` The hand-over of partitions ${handingOver.join(', ')} waits for it.`
    : '';
  return [...sentences, `Member ${member} of ${group} has sat on its work for ${held}.${blocked}`];
}

function ofGroup(node: DumpNode): string[] {
  const { path, details } = node;
  const members = listIn<MemberDetails>(node, 'members');
  const lag = numberIn(node, 'lag');
  if (members.length === 0) {
    return lag > 0 ? [`${path} has no members, and ${counted(lag, 'message')} to consume.`] : [];
  }
  const sentences = members.flatMap((member) => ofMember(path, member));
  const partitions = numberIn(node, 'partitions');
  if (members.length > partitions && !details.rebalancePending) {
    const idle = `${members.length - partitions} of the ${members.length} members of ${path}`;
    sentences.push(
      `${idle} hold no partition: there are only ${partitions} (orchestrator.partitions).`,
    );
  } else if (
    details.rebalancePending &&
    members.every((member) => member.partitions.length === 0)
  ) {
    sentences.push(
      `The members of ${path} hold no partitions yet: they wait for rebalance_timeout.`,
    );
  }
  return sentences;
}

function ofPolls(node: DumpNode): string[] {
  return listIn<ShortPoll>(node, 'shortPolls')
    .filter(({ forMs }) => forMs >= SHORT_POLL_MS)
    .map(({ queue, messages, minBatch, forMs }) => {
      const held = `has held ${counted(messages, 'message')} for ${formatDuration(forMs)}`;
      const until = `It waits for poll_min_batch (${minBatch}) or poll_batch_timeout.`;
      return `A poll of ${quote(queue)} at ${node.path} ${held}. ${until}`;
    });
}

function ofMemory(node: DumpNode, { usedBytes, limitBytes, holders }: DumpMemory): string[] {
  const waiting = numberIn(node, 'reservationsWaiting');
  if (waiting === 0 || !holders[0]) return [];
  const use = `${formatBytes(usedBytes)} of ${formatBytes(limitBytes)} is in use`;
  const largest = `${quote(holders[0].holder)} holds ${formatBytes(holders[0].bytes)}`;
  return [
    `Memory is short at ${node.path}, with ${counted(waiting, 'reservation')} waiting: ${use}, and ${largest}.`,
  ];
}

function ofRefusal({ path, error, agoMs }: Refusal): string {
  return `${path} refused its latest write, ${formatDuration(agoMs)} ago, with ${error.code}: ${error.message}`;
}

/** Empty when all is well. The gravest comes first. */
export function diagnose(
  root: DumpNode,
  memory: DumpMemory,
  refusals: readonly Refusal[],
): string[] {
  const nodes = allNodes(root);
  const waitersOf = traceWaits(nodes);
  const ofKind = (kind: string): DumpNode[] => nodes.filter((node) => node.kind === kind);
  const sentences = [
    ...nodes.flatMap((node) => ofDisk(node, waitersOf)),
    ...nodes.flatMap((node) => ofLifeCycle(node, waitersOf)),
    ...refusals.map(ofRefusal),
    ...ofKind('MemoryController').flatMap((node) => ofMemory(node, memory)),
    ...ofKind('ConsumerGroup').flatMap(ofGroup),
    ...ofKind('Router').flatMap(ofPolls),
  ];
  const more = sentences.length - MAX_SENTENCES;
  return [
    ...sentences.slice(0, MAX_SENTENCES),
    ...(more > 0 ? [`There are ${more} more.`] : []),
  ].map(printable);
}
