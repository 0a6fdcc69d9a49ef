import type { DumpMemory, DumpNode } from '../../../protocols/dump.js';
import type { MemberDetails } from '../../../protocols/groups.js';
import { formatBytes, printable } from '../../../protocols/text.js';
import type { ActorSystem } from '../../actor-system.js';
import { takeDump } from '../../inspect/dump.js';
import { factsOf, partsOf } from '../../inspect/facts.js';
import { allNodes, listIn, numberIn } from '../../inspect/nodes.js';
import { isFailing, isTroubled } from '../../inspect/trouble.js';
import { counted } from '../../inspect/wording.js';
import type { GroupView, Stretch, Twig, View } from './view.js';

const SHOWN_GROUPS = 24;

function sum<Item>(items: Iterable<Item>, read: (item: Item) => number): number {
  return [...items].reduce((total, item) => total + read(item), 0);
}

function twigOf(node: DumpNode): Twig {
  const parts = partsOf(node).map((part) => ({ ...part, failing: part.troubled, twigs: [] }));
  const twigs = [...parts, ...node.children.map(twigOf)];
  const troubled = isTroubled(node) || twigs.some((twig) => twig.troubled);
  const failing = isFailing(node) || twigs.some((twig) => twig.failing);
  const facts = factsOf(node).map(printable);
  return { name: printable(node.name), kind: node.kind, facts, troubled, failing, twigs };
}

function stretchesOf(group: DumpNode): Stretch[] {
  const members = listIn<MemberDetails>(group, 'members');
  const holderOf = new Map(
    members.flatMap(({ partitions, handingOver = [] }, holder) =>
      [...partitions, ...handingOver].map((partition) => [partition, holder] as const),
    ),
  );
  const stretches: Stretch[] = [];
  for (let partition = 0; partition < numberIn(group, 'partitions'); partition++) {
    const [last, holder] = [stretches.at(-1), holderOf.get(partition)];
    if (last && last.holder === holder) last.count += 1;
    else stretches.push({ first: partition, count: 1, holder });
  }
  return stretches;
}

function groupView(group: DumpNode): GroupView {
  return {
    name: printable(group.name),
    lag: numberIn(group, 'lag'),
    holders: partsOf(group),
    stretches: stretchesOf(group),
  };
}

function memoryNote({ limitBytes, zone, holders: [largest] }: DumpMemory): string {
  const budget = `budget ${formatBytes(limitBytes)}${zone === 'yellow' ? ', yellow zone' : ''}`;
  return largest ? `${budget}; most in ${printable(largest.holder)}` : budget;
}

function spillingNote(service: DumpNode | undefined): string {
  if (!service) return '';
  const quotaBytes = numberIn(service, 'quotaBytes');
  const quota = quotaBytes > 0 ? `quota ${formatBytes(quotaBytes)}` : 'no quota';
  return `${quota}; ${counted(numberIn(service, 'blobs'), 'blob')}`;
}

export function takeView(system: ActorSystem): View {
  const { diagnosis, memory, root } = takeDump(system);
  const nodes = allNodes(root);
  const ofKind = (kind: string): DumpNode[] => nodes.filter((node) => node.kind === kind);
  const total = (kind: string, detail: string): number =>
    sum(ofKind(kind), (node) => numberIn(node, detail));
  const groups = ofKind('ConsumerGroup');
  const behind = groups.toSorted((one, other) => numberIn(other, 'lag') - numberIn(one, 'lag'));
  const shown = new Set(behind.slice(0, SHOWN_GROUPS));
  const lag = total('ConsumerGroup', 'lag');
  const retained = counted(total('QueueShard', 'messages'), 'message');
  return {
    diagnosis,
    reading: {
      atMs: system.clock.elapsedMs(),
      published: sum(system.meters.queues.values(), (meter) => meter.published),
      delivered: sum(system.meters.queues.values(), (meter) => meter.delivered),
      lag,
      memoryBytes: memory.usedBytes,
      spilledBytes: total('SpillingService', 'diskBytes'),
    },
    notes: {
      throughput: `${retained} in ${counted(total('Router', 'queues'), 'queue')}`,
      lag: lag > 0 ? `most in ${printable(behind[0]!.name)}` : counted(groups.length, 'group'),
      memory: memoryNote(memory),
      spilling: spillingNote(ofKind('SpillingService')[0]),
    },
    memoryLimitBytes: memory.limitBytes,
    groups: groups.filter((group) => shown.has(group)).map(groupView),
    moreGroups: groups.length - shown.size,
    actors: nodes.length,
    tree: twigOf(root),
  };
}
