import { quote } from '../../../protocols/text.js';
import { type Confirmed, requireConfirmation } from '../confirmation.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { toItsEnd } from '../signals.js';
import { stdout } from '../terminal.js';

const STILL_CONFIGURED = 'If it is still configured, the next start or reload makes an empty one.';

export async function run(queue: string, options: PlaceOptions & Confirmed): Promise<void> {
  requireConfirmation(options, `delete ${quote(queue)} with its messages and groups`);
  await using session = await openSession(options, { bare: true });
  await toItsEnd(session.client.link.ask('system', { type: 'deleteQueue', queue }));
  await stdout.print([`Deleted the queue ${quote(queue)}.`, STILL_CONFIGURED]);
}
