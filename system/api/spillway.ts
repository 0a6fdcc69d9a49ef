import { resolve } from 'node:path';
import { z } from 'zod';
import type { ReadonlyConfig } from '../../config/index.js';
import { check } from '../../protocols/check.js';
import type { Dump } from '../../protocols/dump.js';
import { closedError } from '../../protocols/errors.js';
import type { NactRef } from '../../protocols/exchange.js';
import type { Login } from '../../protocols/gateway.js';
import type { ActorSystem } from '../actor-system.js';
import type { ConfigSource } from '../config-source.js';
import { takeDump } from '../inspect/dump.js';
import { scrape } from '../inspect/metrics.js';
import { openTrace, type Trace, type TraceOptions } from '../inspect/trace.js';
import { type PageHandler, pageHandler } from '../net/page/handler.js';
import { Client } from './client.js';
import { GuestLink } from './guest-link.js';
import { LocalLink } from './local-link.js';
import { Memory } from './memory.js';
import { openQueue, type Queue, type QueueOptions } from './queue.js';
import { Spill } from './spill.js';

const directorySchema = z.string().min(1);
const loginSchema = z.strictObject({ user: z.string(), password: z.string() });

/** Plain nact references, for the host's own actors to `dispatch` to. */
export interface Refs {
  readonly router: NactRef;
  readonly orchestrator: NactRef;
  readonly spilling: NactRef;
  readonly memory: NactRef;
}

/** A running system. */
export class Spillway {
  readonly refs: Refs;
  readonly spill: Spill;
  readonly memory: Memory;
  /** Where `connect`, the HTTP API and the live page are, such as `http://127.0.0.1:3301`. Unset without `listen`. */
  readonly url: string | undefined;
  /** The live page, for the host's own server, under any prefix. With `credentials`, it asks for a login. */
  readonly handler: PageHandler;
  readonly #link: LocalLink;
  #source: ConfigSource;

  /** @internal */
  constructor(system: ActorSystem, source: ConfigSource, url: string | undefined) {
    const { runtime } = system;
    this.#link = new LocalLink(system);
    this.url = url;
    this.handler = pageHandler(system);
    this.#source = source;
    this.spill = new Spill(this.#link);
    this.memory = new Memory(this.#link);
    this.refs = {
      router: runtime.nactRef(system.router),
      orchestrator: runtime.nactRef(system.orchestrator),
      spilling: runtime.nactRef(system.spilling),
      memory: runtime.nactRef(system.memory),
    };
  }

  /** @internal */
  get system(): ActorSystem {
    return this.#link.system;
  }

  /** A handle on a configured queue. Throws `UNKNOWN_QUEUE` for any other name. */
  queue<Output = unknown, Input = Output>(
    name: string,
    options: QueueOptions<Output, Input> = {},
  ): Queue<Output, Input> {
    return openQueue(this.#link, name, options);
  }

  /** The queues with the rights of one of the users in `credentials`. Close it when it is done with. */
  async as(login: Login): Promise<Client> {
    const { system } = this.#link;
    const { liveness } = system.runtime;
    const checked = check(loginSchema, login, 'login');
    liveness.hold();
    const principal = await system.access.logIn(checked, '').finally(() => liveness.release());
    if (system.closing) throw closedError();
    return new Client(new GuestLink(system, principal));
  }

  /** Deletes a queue's data for good, whether or not it is configured, and stops the queue. */
  async deleteQueue(name: string): Promise<void> {
    this.#link.outbox.flush();
    await this.#link.purging(this.#link.system.deleteQueue(name));
  }

  /**
   * Copies all queues, as of one moment, to a directory that is empty or missing. The copy is a
   * `data_dir`, and is durable once this resolves. Publishing and reading go on meanwhile.
   */
  async backup(directory: string): Promise<void> {
    await this.#link.system.backUp(resolve(check(directorySchema, directory, 'directory')));
  }

  /** Checks a configuration and applies all of it or none. Default: the last one, read again. */
  async reload(config?: string | ReadonlyConfig): Promise<void> {
    const source = this.#source.or(config);
    this.#link.outbox.flush();
    await this.#link.system.configure(() => source.read());
    this.#source = source;
  }

  /** The actor tree as plain JSON. It is read past the mailboxes, so it works when one is stuck. */
  dump(): Dump {
    return takeDump(this.#link.system);
  }

  /** A stream of who sends which event to whom, with no content. It costs nothing while there is none. */
  trace(options: TraceOptions = {}): Trace {
    return openTrace(this.#link.system, options);
  }

  /** In Prometheus' text format. */
  metrics(): Promise<string> {
    return scrape(this.#link.system);
  }

  /** Settles all requests, syncs, and frees everything. It rejects if the last sync fails. */
  close(): Promise<void> {
    return this.#link.system.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
