import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import type { Settings } from '../../../config/settings.js';
import { messageOf, SpillwayError } from '../../../protocols/errors.js';
import { MAX_TIMER_MS } from '../../../protocols/limits.js';
import type { Logger } from '../../../protocols/ports.js';
import { oneLine } from '../../../protocols/text.js';
import type { Spillway } from '../../api/spillway.js';
import { start } from '../../start.js';
import { toJson } from '../json-line.js';
import { interruption, STOP_SIGNALS } from '../signals.js';
import { stdout } from '../terminal.js';

/** A start may wait long for other servers, and is safe to cut short at any point. */
const START_GRACE_MS = 2000;
const REFUSED = 'The reload was refused. The earlier configuration stays.';

function describeError(error: unknown): object {
  const message = messageOf(error);
  if (error instanceof SpillwayError) return { code: error.code, message };
  return { message, stack: error instanceof Error ? error.stack : undefined };
}

function logAt(level: keyof Logger): Logger[keyof Logger] {
  return (fields, msg) => {
    const error = 'err' in fields && { err: describeError(fields.err) };
    void stdout.print([
      toJson({ time: new Date().toISOString(), level, msg, ...fields, ...error }),
    ]);
  };
}

const logger: Logger = { info: logAt('info'), warn: logAt('warn'), error: logAt('error') };

function describe(spillway: Spillway): object {
  const { dataDir, queues } = spillway.system.topology.settings;
  return { pid: process.pid, dataDir, url: spillway.url, queues: [...queues.keys()] };
}

/** A signal has no reply, so the diagnosis tells of a refusal for as long as those settings stay. */
function reloaderOf(spillway: Spillway): () => Promise<void> {
  const { system } = spillway;
  let refusal: { readonly problem: string; readonly inForce: Settings } | undefined;
  system.remarks.add(() =>
    refusal?.inForce === system.topology.settings ? [`${REFUSED} ${refusal.problem}`] : [],
  );
  return async () => {
    try {
      await spillway.reload();
      logger.info(describe(spillway), 'Reloaded.');
    } catch (error) {
      refusal = { problem: oneLine(messageOf(error)), inForce: system.topology.settings };
      logger.error({ err: error }, REFUSED);
    }
  };
}

export async function run(
  file: string,
  { instance }: { readonly instance?: string },
): Promise<void> {
  // V8 counts each buffer that a socket reads against the room of a heap that is tiny here, and
  // would collect all of it ten times a second. This is the most room that it ever gives by itself.
  setFlagsFromString('--heap-growing-percent=300');
  const interrupted = interruption(STOP_SIGNALS);
  const stopped = once(interrupted, 'abort');
  const starting = start(file, { instance, logger });
  // A start that fails is reported below.
  const reloader = starting.then(reloaderOf, () => undefined);
  process.on('SIGHUP', () => void reloader.then((reload) => reload?.()));
  const givenUp = stopped.then(() => delay(START_GRACE_MS, undefined, { ref: false }));
  const spillway = await Promise.race([starting, givenUp]);
  if (!spillway) {
    logger.info({ signal: interrupted.reason as string }, 'The start was given up.');
    return process.exit(0);
  }
  logger.info(describe(spillway), 'Serving.');

  const keepAlive = setInterval(() => undefined, MAX_TIMER_MS);
  await stopped;
  clearInterval(keepAlive);
  logger.info({ signal: interrupted.reason as string }, 'Closing.');
  await spillway.close();
  logger.info({}, 'Closed.');
}
