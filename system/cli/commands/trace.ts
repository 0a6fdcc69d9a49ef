import type { TraceEvent } from '../../../protocols/dump.js';
import { printable, quote } from '../../../protocols/text.js';
import { allNodes } from '../../inspect/nodes.js';
import { counted } from '../../inspect/wording.js';
import { Exit, Failure } from '../failure.js';
import { toJson } from '../json-line.js';
import { type PlaceOptions, withPath } from '../place.js';
import { openSession } from '../session.js';
import { untilStopped } from '../signals.js';
import { remark, stdout } from '../terminal.js';

interface Options extends PlaceOptions {
  readonly actor?: string;
  readonly count?: number;
  readonly json?: boolean;
}

function describe(event: TraceEvent): string[] {
  const { from, to, type, replyTo, elapsedMs = 0, code, dropped } = event;
  const parts = [
    stdout.paint('dim', new Date(event.time).toISOString().slice(11)),
    printable(`${from} → ${to}`),
    stdout.paint(code ? 'red' : 'bold', printable(code ? `${type} ${code}` : type)),
    ...(replyTo
      ? [stdout.paint('dim', `answers ${printable(replyTo)} in ${elapsedMs.toFixed(1)} ms`)]
      : []),
  ];
  const gap = dropped ? [stdout.paint('yellow', `… ${counted(dropped, 'event')} left out`)] : [];
  return [...gap, parts.join('  ')];
}

export async function run(path: string | undefined, options: Options): Promise<void> {
  const { actor, json } = options;
  await using session = await openSession(await withPath(path, options), { running: true });
  if (actor !== undefined) {
    const dump = await session.client.dump();
    if (!allNodes(dump.root).some((node) => node.path === actor)) {
      throw new Failure(
        Exit.failed,
        `There is no actor ${quote(actor)}.`,
        '`spillway dump --json` has the paths.',
      );
    }
  }
  const { link } = session.client;
  await link.ask('system', { type: 'trace', path: actor });
  await untilStopped(session, async () => {
    remark('Tracing. Ctrl-C ends.');
    for (let left = options.count ?? Infinity; left > 0;) {
      const events = (await link.ask('system', { type: 'readTrace' })).events.slice(0, left);
      left -= events.length;
      await stdout.print(json ? events.map(toJson) : events.flatMap(describe));
    }
  });
}
