import { unknownGroup } from '../../../protocols/errors.js';
import type { From } from '../../../protocols/messages.js';
import { quote } from '../../../protocols/text.js';
import { counted } from '../../inspect/wording.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { toItsEnd } from '../signals.js';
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
  await using session = await openSession(options, { changes: queue });
  const handle = session.client.queue(queue);
  await toItsEnd(handle.group(group).seek(to));
  const lag = (await handle.stats()).groups[group]?.lag ?? 0;
  await stdout.print([
    `Moved ${describe(queue, group)}. It has ${counted(lag, 'message')} to read.`,
  ]);
}

export async function redrive(
  queue: string,
  group: string,
  deadLetter: string,
  options: PlaceOptions,
): Promise<void> {
  await using session = await openSession(options, { changes: queue });
  const count = await toItsEnd(session.client.queue(queue).group(group).redrive(deadLetter));
  await stdout.print([
    `Handed ${counted(count, 'dead letter')} back to ${describe(queue, group)}.`,
  ]);
}

export async function remove(queue: string, group: string, options: PlaceOptions): Promise<void> {
  await using session = await openSession(options, { changes: queue });
  const handle = session.client.queue(queue);
  // The call takes a group that is gone as deleted, but here the name is more likely mistyped.
  if (!Object.hasOwn((await handle.stats()).groups, group)) throw unknownGroup(queue, group);
  await toItsEnd(handle.group(group).delete());
  await stdout.print([`Deleted ${describe(queue, group)}.`]);
}
