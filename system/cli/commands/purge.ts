import { quote } from '../../../protocols/text.js';
import { type Confirmed, requireConfirmation } from '../confirmation.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { toItsEnd } from '../signals.js';
import { stdout } from '../terminal.js';

export async function run(queue: string, options: PlaceOptions & Confirmed): Promise<void> {
  requireConfirmation(options, `drop every message of ${quote(queue)}`);
  await using session = await openSession(options, { changes: queue });
  await toItsEnd(session.client.queue(queue).purge());
  await stdout.print([`Dropped every message of ${quote(queue)}.`]);
}
