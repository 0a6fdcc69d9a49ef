import { resolve } from 'node:path';
import { printable } from '../../../protocols/text.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { toItsEnd } from '../signals.js';
import { stdout } from '../terminal.js';

export async function run(destination: string, options: PlaceOptions): Promise<void> {
  // The program that makes the copy has a working directory of its own.
  const directory = resolve(destination);
  await using session = await openSession(options);
  await toItsEnd(session.client.link.ask('system', { type: 'backup', directory }));
  await stdout.print([`Backed up to ${printable(directory)}.`]);
}
