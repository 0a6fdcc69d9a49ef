import { setTimeout as delay } from 'node:timers/promises';
import type { Dump } from '../../../protocols/dump.js';
import { formatDump } from '../../inspect/format-dump.js';
import { toJson } from '../json-line.js';
import { type PlaceOptions, withPath } from '../place.js';
import { Screen } from '../screen.js';
import { openSession } from '../session.js';
import { untilStopped } from '../signals.js';
import { stdout } from '../terminal.js';

interface Options extends PlaceOptions {
  readonly json?: boolean;
  readonly watch?: boolean;
  readonly interval?: number;
}

/** The diagnosis is all that comes before the line on memory. */
function draw(dump: Dump): string[] {
  const lines = formatDump(dump).split('\n');
  const verdictLines = lines.findIndex((line) => line.startsWith('Memory: '));
  const style = dump.diagnosis.length > 0 ? 'yellow' : 'green';
  return lines.map((line, index) => (index < verdictLines ? stdout.paint(style, line) : line));
}

export async function run(path: string | undefined, options: Options): Promise<void> {
  const { json, watch, interval: intervalMs = 1000 } = options;
  await using session = await openSession(await withPath(path, options), { running: true });
  const take = async (): Promise<string[]> => {
    const dump = await session.client.dump();
    return json ? [toJson(dump)] : draw(dump);
  };
  if (!watch) return stdout.print(await take());

  await using screen = stdout.interactive && !json ? new Screen() : undefined;
  await untilStopped(session, async (signal) => {
    for (;;) {
      const lines = await take();
      await (screen ? screen.show(lines) : stdout.print(json ? lines : [...lines, '']));
      await delay(intervalMs, undefined, { signal });
    }
  });
}
