import { once } from 'node:events';
import type { TraceEvent } from '../protocols/dump.js';
import { closedError, invalidRequest, kindOfError, SpillwayError } from '../protocols/errors.js';
import { DONE, type Event, type Failed } from '../protocols/exchange.js';
import {
  type Addressed,
  isChange,
  type Principal,
  type Session,
  type Call,
} from '../protocols/gateway.js';
import type { SystemRequests } from '../protocols/gateway.js';
import type { ActorSystem } from './actor-system.js';
import { takeDump } from './inspect/dump.js';
import { openTrace, type Trace } from './inspect/trace.js';

let sessions = 0;

/**
 * One caller's stay, however it came in: by `sw.as`, a WebSocket, HTTP or the local socket. Its
 * requests do not keep the process alive.
 */
export class Visit {
  readonly #session: Session;
  readonly #ended = new AbortController();
  #trace: Trace | undefined;
  #open = 0;
  #onQuiet: (() => void) | undefined;
  #ending: Promise<void> | undefined;
  #called = false;

  constructor(
    private readonly system: ActorSystem,
    principal: Principal,
    {
      outlet,
      orchestrator = system.orchestrator,
    }: Partial<Pick<Session, 'outlet' | 'orchestrator'>> = {},
  ) {
    this.#session = { id: ++sessions, principal, outlet, orchestrator };
  }

  /** Calls `onReply` once, maybe in an actor's turn. */
  send(addressed: Addressed, onReply: (reply: Event) => void): void {
    const { system } = this;
    const answer = (reply: Event): void => {
      onReply(reply);
      if (--this.#open === 0) this.#onQuiet?.();
    };
    const fail = (error: unknown): void => answer(this.#failure(error));
    this.#open += 1;
    if (addressed.to === 'system') return void this.#inspect(addressed.request).then(answer, fail);
    if (this.#ending || system.stopping) return fail(closedError());
    const type = isChange(addressed.request) ? 'change' : 'call';
    const { to, request } = addressed;
    this.#called = true;
    system.runtime.post(
      system.gateway,
      { type, session: this.#session, to, request } as Call,
      answer,
    );
  }

  /** Counts as a sync of each of its members. */
  vouch(): void {
    const { system } = this;
    if (this.#called)
      system.runtime.tell(system.gateway, { type: 'vouch', session: this.#session });
  }

  /** Ends its polls, memberships and trace, and resolves once every request has its reply. */
  end(orderly = false): Promise<void> {
    return (this.#ending ??= new Promise((resolve) => {
      const { system } = this;
      this.#ended.abort();
      this.#trace?.destroy();
      this.#onQuiet = resolve;
      this.#open += 1;
      const ended = (): void => void (--this.#open === 0 && resolve());
      if (!this.#called) return ended();
      const request = { type: 'endSession', session: this.#session, orderly } as const;
      system.runtime.send(system.gateway, request, ended);
    }));
  }

  async #inspect(request: SystemRequests['event']): Promise<SystemRequests['reply']> {
    const { system } = this;
    const { principal } = this.#session;
    system.access.check(principal, 'inspect');
    switch (request.type) {
      case 'dump':
        return { type: 'dumped', dump: takeDump(system) };
      case 'trace':
        if (this.#ending) throw closedError();
        this.#trace?.destroy();
        this.#trace = openTrace(system, { path: request.path });
        return DONE;
      case 'readTrace': {
        const events = await this.#readTrace();
        system.access.check(principal, 'inspect');
        return { type: 'traced', events };
      }
      case 'backup':
        system.access.checkOwner(principal, 'A backup cannot be made');
        await system.backUp(request.directory);
        return DONE;
      case 'deleteQueue':
        system.access.checkOwner(principal, 'A queue cannot be deleted');
        await system.deleteQueue(request.queue);
        system.access.noteChange(principal, request);
        return DONE;
    }
  }

  async #readTrace(): Promise<TraceEvent[]> {
    const trace = this.#trace;
    const { signal } = this.#ended;
    if (!trace) throw invalidRequest('event', 'readTrace needs a trace before it');
    if (trace.listenerCount('readable') > 0) throw invalidRequest('event', 'readTrace is open');
    const events: TraceEvent[] = [];
    for (;;) {
      for (let event; (event = trace.read() as TraceEvent | null);) events.push(event);
      if (events.length > 0) return events;
      if (this.system.closed || signal.aborted) throw closedError();
      await once(trace, 'readable', { signal }).catch(() => undefined);
    }
  }

  #failure(error: unknown): Failed {
    if (error instanceof SpillwayError) return { type: 'failed', error };
    const message = `The request ran into ${kindOfError(error)}. The server's log has more.`;
    this.system.logger.error({ err: error }, 'A request could not be answered.');
    return { type: 'failed', error: new SpillwayError('UNAVAILABLE', message) };
  }
}
