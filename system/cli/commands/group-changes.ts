import type { From } from '../../../protocols/messages.js';
import { quote } from '../../../protocols/text.js';
import { countOf } from '../format.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { stdout } from '../terminal.js';

function describe(queue: string, group: string): string {
  return `the group ${quote(group)} of ${quote(queue)}`;
}

export async function seek(
  queue: string,
  group: string,
  to: From,
  options: PlaceOptions,
): Promise<void> {
  await using session = await openSession(options, { changes: true });
  await session.ask({ type: 'seek', queue, group, to });
  const { groups } = await session.ask({ type: 'stats', queue });
  const lag = groups.find(({ name }) => name === group)?.lag ?? 0;
  await stdout.print([
    `Moved ${describe(queue, group)}. It has ${countOf(lag, 'message')} to read.`,
  ]);
}

export async function redrive(
  queue: string,
  group: string,
  deadLetter: string,
  options: PlaceOptions,
): Promise<void> {
  await using session = await openSession(options, { changes: true });
  const { count } = await session.ask({ type: 'redrive', queue, group, deadLetter });
  await stdout.print([
    `Handed ${countOf(count, 'dead letter')} back to ${describe(queue, group)}.`,
  ]);
}

export async function remove(queue: string, group: string, options: PlaceOptions): Promise<void> {
  await using session = await openSession(options, { changes: true });
  await session.ask({ type: 'deleteGroup', queue, group });
  await stdout.print([`Deleted ${describe(queue, group)}.`]);
}
