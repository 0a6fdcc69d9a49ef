import type { DumpNode } from '../../protocols/dump.js';
import type { SpillwayError } from '../../protocols/errors.js';
import { invalidRequest } from '../../protocols/errors.js';
import type { Exchange, Failed, NactRef, Ref, ReplyTo } from '../../protocols/exchange.js';
import { HOST_PROBE_MS } from '../../protocols/limits.js';
import type { Cancel, Clock, Logger } from '../../protocols/ports.js';
import { type ActorSpec, supervisor } from './actor.js';
import { Cell, type Environment } from './cell.js';
import { Liveness } from './liveness.js';
import { startSystem, stop } from './nact.js';
import { cellOf, refOf } from './references.js';
import { Scheduler } from './scheduler.js';
import { Tracer } from './tracer.js';

/** Probes that may go unanswered before the host counts as gone. One can be late by chance. */
const MISSED_PROBES = 3;

export interface RuntimeOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  /** The host's nact actor or system. Default: a system of our own. */
  readonly parent?: NactRef | undefined;
  /** The host has stopped our actors. They can still be stopped in order, and should be. */
  readonly onOrphaned: () => void;
}

/** The tree of actors, as code outside any actor sees it. */
export class Runtime {
  readonly root: Ref<never>;
  readonly liveness: Liveness;
  readonly tracer: Tracer;
  readonly #environment: Environment;
  readonly #stops = new WeakMap<Cell, Promise<void>>();
  /** The tops of the nact trees that we have started or left behind, to be stopped at the end. */
  readonly #trees: NactRef[] = [];
  #cancelProbe: Cancel | undefined;

  constructor(private readonly options: RuntimeOptions) {
    const { clock, logger, parent } = options;
    const scheduler = new Scheduler(clock);
    this.liveness = new Liveness(clock);
    this.tracer = new Tracer(clock, scheduler);
    this.#environment = {
      clock,
      logger,
      liveness: this.liveness,
      scheduler,
      tracer: this.tracer,
      orphaned: () => this.#rehome(),
    };
    const spec = supervisor('Spillway', 'spillway') as unknown as ActorSpec<Exchange>;
    try {
      const seat = parent ?? this.#startSystem();
      this.root = refOf(new Cell(this.#environment, undefined, spec, seat));
    } catch {
      throw invalidRequest('parent', 'it has stopped, or comes from another copy of nact');
    }
    if (parent) this.#probeHost(0);
  }

  spawn<Parent extends Exchange, Protocol extends Exchange>(
    parent: Ref<Parent>,
    spec: ActorSpec<Protocol>,
  ): Ref<Protocol> {
    const parentCell = cellOf(parent);
    const anySpec = spec as unknown as ActorSpec<Exchange>;
    const create = (): Cell =>
      new Cell(this.#environment, parentCell, anySpec, parentCell.seat.nursery);
    try {
      return refOf(create());
    } catch {
      // nact refuses once the host has stopped an ancestor, which the probe may not have seen yet.
      this.#rehome();
      return refOf(create());
    }
  }

  nactRef<Protocol extends Exchange>(ref: Ref<Protocol>): NactRef {
    return cellOf(ref).seat.ref;
  }

  tell<Protocol extends Exchange>(to: Ref<Protocol>, event: Protocol['event']): void {
    cellOf(to).post(event, undefined);
  }

  /** Sends a request from outside any actor. `onReply` runs in the answerer's turn: keep it short. */
  send<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
    onReply: (reply: ReplyTo<Protocol, Request> | Failed) => void,
  ): void {
    this.liveness.hold();
    this.post(to, request, (reply) => {
      onReply(reply);
      this.liveness.release();
    });
  }

  /** As `send`, for a request of another process's, which must not keep this one alive. */
  post<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
    onReply: (reply: ReplyTo<Protocol, Request> | Failed) => void,
  ): void {
    cellOf(to).post(request, onReply);
  }

  /** Calls `receive`, from a socket's callback. What it posts may be served before this returns. */
  takeInFromSocket(receive: () => void): void {
    this.#environment.scheduler.takeInFromSocket(receive);
  }

  /** Calls `send`, from the end of a tick. What it sends may be answered before this returns. */
  takeInAtTick(send: () => void): void {
    this.liveness.defer(() => this.#environment.scheduler.takeInAtTick(send));
  }

  request<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
  ): Promise<ReplyTo<Protocol, Request>> {
    return new Promise((resolve, reject) =>
      this.send(to, request, (reply) =>
        reply.type === 'failed' ? reject((reply as Failed).error) : resolve(reply),
      ),
    );
  }

  /**
   * Stops an actor, then its children. Everything stops whatever fails, and the first failure is
   * thrown afterwards.
   */
  stop<Protocol extends Exchange>(ref: Ref<Protocol>): Promise<void> {
    const cell = cellOf(ref);
    const stopping = this.#stops.get(cell) ?? this.#stopTree(cell);
    this.#stops.set(cell, stopping);
    return stopping;
  }

  describe(): DumpNode {
    return cellOf(this.root).describe();
  }

  async #stopTree(cell: Cell): Promise<void> {
    this.liveness.hold();
    const failure = await new Promise<SpillwayError | undefined>((resolve) =>
      cell.seat.mark(() => cell.stop(resolve)),
    );
    const children = [...cell.children].map((child) => this.stop(refOf(child)));
    await Promise.allSettled(children);
    const released = cell.spec.release?.();
    if (released) await Promise.allSettled([released]);
    cell.parent?.children.delete(cell);
    cell.seat.leave();
    if (!cell.parent) {
      this.#cancelProbe?.();
      for (const tree of this.#trees) stop(tree);
    }
    this.liveness.release();
    if (failure) throw failure;
    await Promise.all([...children, released]);
  }

  #startSystem(): NactRef {
    const system = startSystem();
    this.#trees.push(system);
    return system;
  }

  /** nact tells nobody when an ancestor stops: dispatches to its descendants just vanish. */
  #probeHost(missed: number): void {
    if (missed === MISSED_PROBES) return this.#rehome();
    let answered = false;
    cellOf(this.root).seat.mark(() => (answered = true));
    this.#cancelProbe = this.options.clock.after(HOST_PROBE_MS, () =>
      this.#probeHost(answered ? 0 : missed + 1),
    );
  }

  /** Moves the whole tree to a system of our own, where it can still finish its work. */
  #rehome(): void {
    this.#cancelProbe?.();
    const { seat } = cellOf(this.root);
    this.#trees.push(seat.ref);
    seat.move(this.#startSystem());
    this.#environment.scheduler.rewake();
    this.options.onOrphaned();
  }
}
