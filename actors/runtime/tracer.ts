import type { TraceEvent } from '../../protocols/dump.js';
import type { Event, Failed } from '../../protocols/exchange.js';
import type { Clock } from '../../protocols/ports.js';
import type { Envelope } from './envelope.js';
import type { Scheduler } from './scheduler.js';

const HOST = 'host';

/** Tells listeners of every event and reply. With none, the cells do not call it. */
export class Tracer {
  active = false;
  readonly #listeners = new Set<(event: TraceEvent) => void>();
  readonly #senders = new WeakMap<Envelope, string>();

  constructor(
    private readonly clock: Clock,
    private readonly scheduler: Scheduler,
  ) {}

  /** The listener runs in the sender's turn, and must not throw. Returns its removal. */
  listen(listener: (event: TraceEvent) => void): () => void {
    this.#listeners.add(listener);
    this.active = true;
    return () => {
      this.#listeners.delete(listener);
      this.active = this.#listeners.size > 0;
    };
  }

  sent(envelope: Envelope, to: string): void {
    const from = this.scheduler.current?.path ?? HOST;
    this.#senders.set(envelope, from);
    this.#emit({ time: this.clock.now(), from, to, type: envelope.type });
  }

  /** The reply to a request that was sent before the trace began is left out. */
  answered(envelope: Envelope, from: string, reply: Event, elapsedMs: number): void {
    const to = this.#senders.get(envelope);
    if (to === undefined) return;
    const failure = reply.type === 'failed' && { code: (reply as Failed).error.code };
    const { type } = reply;
    this.#emit({
      time: this.clock.now(),
      from,
      to,
      type,
      replyTo: envelope.type,
      elapsedMs,
      ...failure,
    });
  }

  #emit(event: TraceEvent): void {
    for (const listener of this.#listeners) listener(event);
  }
}
