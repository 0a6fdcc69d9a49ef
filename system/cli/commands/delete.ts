import { quote } from '../../../protocols/text.js';
import { type Confirmed, requireConfirmation } from '../confirmation.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { stdout } from '../terminal.js';

const STILL_CONFIGURED = 'It is still configured, so the next start or reload makes an empty one.';

export async function run(queue: string, options: PlaceOptions & Confirmed): Promise<void> {
  requireConfirmation(options, `delete ${quote(queue)} with its messages and groups`);
  await using session = await openSession(options, { changes: queue, unconfigured: true });
  const { link } = session.client;
  const ran = link.listing.queues.some(({ name }) => name === queue);
  await link.ask('system', { type: 'deleteQueue', queue });
  await stdout.print([`Deleted the queue ${quote(queue)}.`, ...(ran ? [STILL_CONFIGURED] : [])]);
}
