import type { Socket } from 'node:net';
import { fileManager } from '../actors/files/file-manager.js';
import { ioWorker } from '../actors/files/io-worker.js';
import { Access } from '../actors/gateway/access.js';
import { gateway } from '../actors/gateway/gateway.js';
import { Ledger } from '../actors/memory/ledger.js';
import { memoryController } from '../actors/memory/memory-controller.js';
import { orchestrator } from '../actors/orchestrator/orchestrator.js';
import { PublishGate } from '../actors/router/publish-gate.js';
import { router } from '../actors/router/router.js';
import { Runtime } from '../actors/runtime/runtime.js';
import { spillingService } from '../actors/spilling/spilling-service.js';
import type { Settings } from '../config/settings.js';
import type { Topology } from '../config/topology.js';
import { bucketOfKey } from '../protocols/buckets.js';
import { closedError } from '../protocols/errors.js';
import type { NactRef, Ref } from '../protocols/exchange.js';
import type { DiskSpace, FilesProtocol } from '../protocols/files.js';
import type { GatewayProtocol } from '../protocols/gateway.js';
import type { OrchestratorProtocol } from '../protocols/groups.js';
import type { IoProtocol } from '../protocols/io.js';
import type { MemoryProtocol } from '../protocols/memory.js';
import type { Clock, Logger, Ports } from '../protocols/ports.js';
import type { RouterProtocol } from '../protocols/router.js';
import type { SpillingProtocol } from '../protocols/spilling.js';
import type { RunningWorker } from './api/link.js';
import { Turns } from './api/turns.js';
import type { Cluster } from './cluster/cluster.js';
import { Meters } from './inspect/meters.js';
import { Refusals } from './inspect/refusals.js';
import { QueueSet } from './queue-set.js';
import { checkReloadable } from './reload-rules.js';

export interface SystemOptions {
  readonly ports: Ports;
  readonly logger: Logger;
  readonly parent: NactRef | undefined;
  /** Makes the system a node. It is given from outside, so that an embedded one loads none of that. */
  readonly joinCluster?: ((system: ActorSystem) => Cluster) | undefined;
}

/** The tree of actors, wired together: what starts it, changes it and stops it in order. */
export class ActorSystem {
  readonly ports: Ports;
  readonly runtime: Runtime;
  readonly cluster: Cluster | undefined;
  readonly ledger: Ledger;
  readonly gate: PublishGate;
  readonly access: Access;
  readonly meters: Meters;
  readonly refusals: Refusals;
  readonly logger: Logger;
  readonly clock: Clock;
  readonly router: Ref<RouterProtocol>;
  readonly orchestrator: Ref<OrchestratorProtocol>;
  readonly memory: Ref<MemoryProtocol>;
  readonly spilling: Ref<SpillingProtocol>;
  readonly files: Ref<FilesProtocol>;
  readonly space: DiskSpace = { full: false };
  /** They close first. Their handlers finish, and can still use the whole API. */
  readonly workers = new Set<RunningWorker>();
  /** No more requests are taken from the handles. */
  closed = false;
  /** Run in order when closing begins, while the actors still take requests. */
  readonly beforeClose = new Set<() => void | Promise<void>>();
  /** A closing node is about to fail the requests that still wait for an owner. */
  readonly beforeGivingUp = new Set<() => void>();
  readonly afterClose = new Set<() => void>();
  /** Sentences for the dump's diagnosis, about what is not an actor. */
  readonly remarks = new Set<() => string[]>();
  /** Each may refuse new settings, and otherwise gives what puts its part of them in force. */
  readonly beforeChange = new Set<(settings: Settings) => Promise<() => void>>();
  /** The settings or the queues have changed. */
  readonly afterChange = new Set<() => void>();
  /** Set as the actors begin to stop. */
  stopping = false;
  /** A command runs it, for as long as the command lasts. */
  standIn = false;
  /** Takes whoever connects to the data directory's socket. */
  onCaller = (socket: Socket): void => void socket.destroy();
  readonly #queues: QueueSet;
  /** Reloading, deleting a queue, backing up and closing take turns. */
  readonly #changes = new Turns();
  #gateway: Ref<GatewayProtocol> | undefined;
  #closing: Promise<void> | undefined;

  constructor(settings: Settings, { ports, logger, parent, joinCluster }: SystemOptions) {
    const { clock, disk } = ports;
    const onOrphaned = (): void => this.#closeOrphaned();
    const runtime = (this.runtime = new Runtime({ clock, logger, parent, onOrphaned }));
    const { root } = runtime;
    const topology = (): Topology => this.topology;
    this.ports = ports;
    this.logger = logger;
    this.clock = clock;
    this.refusals = new Refusals(clock);
    this.#queues = new QueueSet(this, settings);
    this.meters = new Meters(() => topology().settings.features, this.refusals);
    this.ledger = new Ledger(() => topology().settings.memory, clock);
    this.access = new Access(topology, clock, logger);
    this.gate = this.openGate('publishes in flight', () => topology().settings.features.validation);

    const { workersCount, root: spillRoot } = settings.spilling;
    const workers: Ref<IoProtocol>[] = [];
    const dataDir = (): string => this.#queues.lock!.path;
    const filesOptions = { disk, dataDir, spillRoot, space: this.space, workers };
    this.router = runtime.spawn(
      root,
      router({ topology, gate: this.gate, observer: this.meters.router }),
    );
    this.cluster = joinCluster?.(this);
    this.orchestrator = this.cluster?.front ?? this.spawnOrchestrator();
    this.memory = runtime.spawn(root, {
      ...memoryController(this.ledger),
      observer: this.meters.memory,
    });
    this.files = runtime.spawn(root, fileManager(filesOptions));
    for (let number = 1; number <= workersCount; number++) {
      workers.push(runtime.spawn(this.files, ioWorker(number, settings.spilling, disk)));
    }
    this.spilling = runtime.spawn(
      root,
      spillingService({
        settings: () => topology().settings.spilling,
        files: this.files,
        allocator: this.ledger,
        observer: this.meters.spilling,
      }),
    );
  }

  get topology(): Topology {
    return this.#queues.topology;
  }

  /** Why the data directory takes no changes, if so. */
  get directoryLoss(): string | undefined {
    return this.#queues.lock?.lost?.message;
  }

  get closing(): boolean {
    return this.#closing !== undefined;
  }

  /** It starts with its first visitor. */
  get gateway(): Ref<GatewayProtocol> {
    const { runtime, access, router } = this;
    return (this.#gateway ??= runtime.spawn(runtime.root, gateway({ access, router })));
  }

  spawnOrchestrator(): Ref<OrchestratorProtocol> {
    const { runtime, meters } = this;
    const spec = orchestrator({
      topology: () => this.topology,
      router: this.router,
      random: () => this.ports.random(),
      storedCount: (queue) => meters.queues.get(queue)?.stored ?? 0,
      observer: meters.orchestrator,
      spawn: (child) => runtime.spawn(ref, child),
      stop: (child) => runtime.stop(child),
    });
    const ref = runtime.spawn(runtime.root, spec);
    return ref;
  }

  /** `holder` names its publishes in flight to the allocator. */
  openGate(holder: string, validates: () => boolean, lightBytes?: number): PublishGate {
    const { ledger } = this;
    const bucketOf = (key: string): number => this.bucketOf(key);
    return new PublishGate(
      { validates, limitBytes: () => ledger.limitBytes, bucketOf, lightBytes },
      ledger.open(holder),
    );
  }

  bucketOf(shardingKey: string): number {
    return bucketOfKey(shardingKey, this.topology.settings.layout.bucketCount);
  }

  /** Puts settings in force, all or nothing, and resolves when their queues have recovered. */
  configure(read: () => Promise<Settings>): Promise<void> {
    return this.#change(async () => {
      const settings = await read();
      const before = this.topology.settings;
      checkReloadable(before, settings);
      const steps = await Promise.all([...this.beforeChange].map((prepare) => prepare(settings)));
      await this.#queues.apply(settings).finally(() => this.#announceChange());
      for (const step of steps) step();
      this.runtime.tell(this.memory, { type: 'usageChanged' });
      // Answered once the service has started, and so has swept up after dead processes.
      await this.runtime.request(this.spilling, { type: 'close', client: Symbol('start') });
      for (const warning of settings.warnings) this.logger.warn({}, warning);
    });
  }

  deleteQueue(name: string): Promise<void> {
    return this.#change(() => this.#queues.delete(name).finally(() => this.#announceChange()));
  }

  backUp(target: string): Promise<void> {
    return this.#change(() => this.#queues.backUp(target));
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    const drained = [...this.workers].map((worker) => worker.close());
    this.closed = drained.length === 0;
    return (this.#closing = this.#change(() => this.#stop(drained)));
  }

  #announceChange(): void {
    if (this.#gateway) this.runtime.tell(this.#gateway, { type: 'reviewSessions' });
    for (const hook of this.afterChange) hook();
  }

  #change(change: () => Promise<void>): Promise<void> {
    if (this.closing) return Promise.reject(closedError());
    this.runtime.liveness.hold();
    return this.#changes.take(change).finally(() => this.runtime.liveness.release());
  }

  /** Each actor stops before those that it depends on. All stop, whatever fails. */
  async #stop(drained: readonly Promise<void>[]): Promise<void> {
    const { runtime } = this;
    if (drained.length > 0) await Promise.allSettled(drained);
    this.closed = true;
    const steps = [
      () => Promise.all([...this.beforeClose].map(async (hook) => hook())),
      () => Promise.all(drained),
      () => runtime.stop(this.orchestrator),
      () => this.#stopGateway(),
      async () => this.cluster?.stopOrchestrator(),
      () => runtime.stop(this.router),
      () => this.#queues.stopShards(),
      () => runtime.stop(this.memory),
      () => runtime.stop(this.spilling),
      () => runtime.stop(runtime.root),
      () => this.#queues.closeDirectory(),
    ];
    const failures: unknown[] = [];
    for (const step of steps) await step().catch((error: unknown) => failures.push(error));
    this.ledger.close();
    for (const hook of this.afterClose) hook();
    // What was acknowledged is where the directory went, and a test may well delete it first.
    const lost = this.#queues.lock?.lost;
    if (lost) this.logger.warn({}, lost.message);
    for (const failure of failures) if (failure !== lost) throw failure;
  }

  async #stopGateway(): Promise<void> {
    this.stopping = true;
    if (this.#gateway) await this.runtime.stop(this.#gateway);
  }

  #closeOrphaned(): void {
    if (this.closing) return;
    this.logger.warn({}, "The host has stopped Spillway's actors or their parent, so it closes.");
    this.close().catch((error: unknown) => this.logger.error({ err: error }, 'Closing failed.'));
  }
}
