import { Readable } from 'node:stream';
import { z } from 'zod';
import { check } from '../../protocols/check.js';
import type { TraceEvent } from '../../protocols/dump.js';
import { closedError } from '../../protocols/errors.js';
import type { ActorSystem } from '../actor-system.js';

/** Events that wait for a slow reader. Later ones are counted and left out. */
const BUFFERED_EVENTS = 10_000;

export interface TraceOptions {
  /** Only events from or to the actor at this path, or one below it. */
  readonly path?: string | undefined;
}

export interface Trace extends Readable {
  [Symbol.asyncIterator](): NodeJS.AsyncIterator<TraceEvent>;
}

const optionsSchema = z.strictObject({ path: z.string().optional() });

/** Ends when the system closes. Destroying it, or leaving a loop over it, turns it off. */
export function openTrace(system: ActorSystem, options: TraceOptions): Trace {
  const { path } = check(optionsSchema, options, 'options');
  if (system.closed) throw closedError();
  const within = (actor: string): boolean => actor === path || actor.startsWith(`${path}/`);
  const stream = new Readable({ objectMode: true, read: () => undefined });
  let waiting: TraceEvent[] = [];
  let dropped = 0;
  // The reader's code must not run in an actor's turn.
  const flush = (): void => {
    for (const event of waiting.splice(0)) stream.push(event);
  };
  const stop = system.runtime.tracer.listen((event) => {
    if (path !== undefined && !within(event.from) && !within(event.to)) return;
    if (waiting.length + stream.readableLength >= BUFFERED_EVENTS) return void dropped++;
    if (waiting.push(dropped > 0 ? { ...event, dropped } : event) === 1) process.nextTick(flush);
    dropped = 0;
  });
  const end = (): void => {
    flush();
    stream.push(null);
  };
  system.afterClose.add(end);
  return stream.once('close', () => {
    stop();
    waiting = [];
    system.afterClose.delete(end);
  });
}
