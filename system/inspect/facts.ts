/** What each kind of actor shows on its line, for the text dump and the live page alike. */
import type { DumpNode } from '../../protocols/dump.js';
import type { MemberDetails } from '../../protocols/groups.js';
import type { ClientTypeUsage } from '../../protocols/spilling.js';
import { formatBytes, formatDuration } from '../../protocols/text.js';
import { listIn, numberIn } from './nodes.js';

type Fact = string | false | undefined;

const number = (value: number): string => value.toLocaleString('en-US');

/** `0-3,7` for 0, 1, 2, 3 and 7. */
export function formatRanges(numbers: readonly number[]): string {
  const ranges: [number, number][] = [];
  for (const one of numbers) {
    const last = ranges.at(-1);
    if (last?.[1] === one - 1) last[1] = one;
    else ranges.push([one, one]);
  }
  return ranges.map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`)).join(',');
}

function kindFacts(node: DumpNode): Fact[] {
  const { details } = node;
  const value = (name: string): number => numberIn(node, name);
  const count = (name: string, label = name): string => `${label} ${number(value(name))}`;
  const size = (name: string, label: string): string => `${label} ${formatBytes(value(name))}`;
  const unlessZero = (name: string, fact: string): Fact => value(name) > 0 && fact;
  switch (node.kind) {
    case 'Router':
      return [count('queues'), count('polls', 'open polls')];
    case 'Orchestrator':
      return [count('partitions'), count('groups')];
    case 'ConsumerGroup':
      return [
        count('lag'),
        unlessZero('missed', count('missed')),
        `members ${listIn(node, 'members').length}`,
        count('epoch'),
        unlessZero('evictions', count('evictions')),
        details.rebalancePending === true && 'rebalance pending',
      ];
    case 'QueueShard':
      return [
        count('messages'),
        unlessZero('messages', `ids ${value('firstId')}-${value('nextId') - 1}`),
        size('ramBytes', 'RAM'),
        details.walMode === 'none' ? size('spilledBytes', 'spilled') : size('diskBytes', 'disk'),
        details.walMode === 'fsync' && 'fsync',
      ];
    case 'MemoryController':
      return [
        `${details.zone as string} zone`,
        unlessZero('reservationsWaiting', count('reservationsWaiting', 'reservations waiting')),
      ];
    case 'SpillingService':
      return [
        count('blobs'),
        count('parts'),
        `${size('diskBytes', 'disk')}${value('quotaBytes') ? ` ${size('quotaBytes', 'of')}` : ''}`,
        count('queued', 'tasks queued'),
      ];
    case 'FileManager':
      return [count('created', 'files created'), count('removed')];
    case 'IOWorker':
      return [
        count('descriptors', 'open files'),
        size('writtenBytes', 'written'),
        size('readBytes', 'read'),
      ];
    default:
      return [];
  }
}

export function factsOf(node: DumpNode): string[] {
  const { status, mailbox, mailboxAgeMs, handled, restarts, waiting, lastError, details } = node;
  const facts: Fact[] = [
    status !== 'running' && status.toUpperCase(),
    ...(Object.keys(details).length > 0 ? kindFacts(node) : []),
    handled > 0 && `events ${number(handled)}`,
    mailbox > 0 && `mailbox ${number(mailbox)} (${formatDuration(mailboxAgeMs)})`,
    restarts > 0 && `restarts ${restarts}`,
    waiting && `has waited ${formatDuration(waiting.forMs)} for ${waiting.what}`,
    lastError && `last error: ${lastError}`,
  ];
  return facts.filter((fact) => typeof fact === 'string');
}

function memberFacts({ partitions, uncommitted, handingOver, troubles }: MemberDetails): string[] {
  return [
    partitions.length > 0 ? `partitions ${formatRanges(partitions)}` : 'no partitions',
    ...(handingOver ? [`handing over ${formatRanges(handingOver)}`] : []),
    ...(uncommitted > 0 ? [`uncommitted ${number(uncommitted)}`] : []),
    ...(troubles ? [`failing ${troubles.length}`] : []),
  ];
}

/** What is drawn under an actor without being one: a group's members, and the kinds of spill client. */
export function partsOf(node: DumpNode): { title: string; facts: string[] }[] {
  return [
    ...listIn<MemberDetails>(node, 'members').map((one) => ({
      title: `member ${one.member}`,
      facts: memberFacts(one),
    })),
    ...listIn<ClientTypeUsage>(node, 'byType').map(({ type, clients, blobs, diskBytes }) => ({
      title: type,
      facts: [
        `clients ${number(clients)}`,
        `blobs ${number(blobs)}`,
        `disk ${formatBytes(diskBytes)}`,
      ],
    })),
  ];
}
