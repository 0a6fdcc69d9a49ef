import type { Details } from '../../protocols/dump.js';
import { unknownGroup } from '../../protocols/errors.js';
import { CLOCK_SLACK_MS } from '../../protocols/limits.js';
import type { GroupLag, Locate, Located, Measure, Measured } from '../../protocols/shard.js';
import type { Scan, Scanned, ShardProtocol, Sifted, SiftIds } from '../../protocols/shard.js';
import { type GroupState, START, type Survey, type Surveyed } from '../../protocols/shard.js';
import { newClientKey } from '../../protocols/spilling.js';
import type { ActorSpec, Behaviour, Letter } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { afterOthers, done, type Task } from '../runtime/task.js';
import { Head } from './journal/head.js';
import { holdFiles } from './journal/hold.js';
import { Journal } from './journal/journal.js';
import type { GroupCursors } from './log/group-cursors.js';
import { Log } from './log/log.js';
import { BlockLoader } from './reading/block-loader.js';
import { LagCounter } from './reading/lag.js';
import { Provenance } from './reading/provenance.js';
import { scanLog } from './reading/scan.js';
import { surveyLog } from './reading/survey.js';
import { everything, findFirst, isRetained, type Source } from './reading/walk.js';
import { Recovery } from './recovery.js';
import type { ShardOptions, ShardTools } from './shard-tools.js';
import { Upkeep } from './upkeep/upkeep.js';
import { Appender } from './writing/appender.js';
import type { RecordLetter } from './writing/round.js';
import { Writer } from './writing/writer.js';

/** What one incarnation leaves for the next. */
interface Legacy {
  readonly spillClient: symbol;
  readonly watchers: Set<() => void>;
  trustIndex: boolean;
  /** Under `wal.mode: none` no journal has them, and the groups go on committing to them. */
  groups?: GroupCursors;
}

/** The single writer of one queue on one shard. */
class QueueShard implements Behaviour<ShardProtocol> {
  readonly #source: Source;
  readonly #journal: Journal;
  readonly #lags: LagCounter;
  readonly #provenance: Provenance;
  readonly #upkeep: Upkeep;
  readonly #writer: Writer;

  constructor(
    private readonly context: Context<ShardProtocol>,
    options: ShardOptions,
    private readonly legacy: Legacy,
  ) {
    const { name, walMode } = options.settings();
    const tools: ShardTools = {
      scope: context,
      ...options,
      account: options.allocator.open(`${options.shardName}/${name}`, (bytes) =>
        context.tell(context.self, { type: 'pressure', bytes }),
      ),
      volatile: walMode === 'none',
      spillClient: legacy.spillClient,
      indexDamaged: (key) => {
        legacy.trustIndex = false;
        throw new Error(`the index is damaged at ${key}, and will be rebuilt from the journal`);
      },
    };
    const log = new Log(tools);
    const journal = (this.#journal = new Journal(tools, new Head(tools), () => log.firstId));
    const source = (this.#source = {
      tools,
      log,
      loader: new BlockLoader(tools, log.cache, journal),
    });
    this.#lags = new LagCounter(source);
    this.#provenance = new Provenance(source, () => this.#writer.nextId);
    this.#upkeep = new Upkeep(source, journal, () => this.#writer);
    const appender = new Appender(tools, log, journal, () => this.#upkeep.afterSeal());
    this.#writer = new Writer(source, appender, this.#upkeep, () => this.#tellWatchers());
  }

  *start(): Task {
    const { tools, log } = this.#source;
    yield* this.#deleteSpilled();
    const recovery = new Recovery(tools, log, this.#journal, this.#upkeep);
    this.#writer.nextId = yield* recovery.run(this.legacy.trustIndex);
    this.#provenance.firstNewId = this.#writer.nextId;
    this.legacy.trustIndex = true;
    if (tools.volatile) {
      log.groups.restore((this.legacy.groups ?? log.groups).all);
      this.legacy.groups = log.groups;
    }
    this.#upkeep.begin();
    this.#tellWatchers();
  }

  receive(letter: Letter<ShardProtocol>): void {
    const { context } = this;
    const { log } = this.#source;
    const { sizeLimit } = this.#upkeep;
    switch (letter.type) {
      case 'append':
        return this.#writer.add(letter);
      case 'record':
        return this.#record(letter);
      case 'scan':
        return context.serve(letter, this.#scan(letter.event));
      case 'survey':
        return context.serve(letter, this.#survey(letter.event));
      case 'locate':
        return context.serve(letter, this.#locate(letter.event));
      case 'sift':
        return context.serve(letter, this.#sift(letter.event));
      case 'listGroups':
        return letter.reply({ type: 'groupsListed', groups: log.groups.named(letter.event.group) });
      case 'measure':
        return context.serve(letter, this.#measure(letter.event));
      case 'purge':
        return context.serve(letter, done(this.#purge()));
      case 'shed':
        return context.serve(letter, done(sizeLimit.shed(letter.event)));
      case 'holdFiles':
        return letter.reply(holdFiles(log, this.#journal, this.#writer.nextId));
      case 'releaseFiles':
        return context.serve(letter, done(this.#journal.release()));
      case 'pressure':
        return this.#upkeep.relieve(letter.event.bytes);
      case 'overflowed':
        return sizeLimit.enforce();
      case 'reconfigured':
        return this.#upkeep.begin();
    }
  }

  *stop(): Task {
    yield* this.#writer.finish();
    yield* this.#upkeep.finish();
    yield* this.#deleteSpilled();
    yield* this.#journal.close(this.#writer.nextId);
  }

  dispose(): void {
    this.#writer.abandon();
    this.#source.log.cache.cold?.dispose();
    this.#source.tools.account.close();
    this.#source.tools.readSlots.leave(this.context);
  }

  describe(): Details {
    const { tools, log, loader } = this.#source;
    const damage = loader.damageFrom(log.firstId);
    const aheadMs = log.lastTimestamp - tools.scope.clock.now();
    // A journal on another machine has no syncs to wait for.
    const unsyncedMs = tools.coldSpace ? 0 : Math.round(this.#journal.lag.unsyncedMs);
    const stored = log.segments.filter((segment) => segment.file);
    return {
      storage: tools.settings().storage,
      walMode: tools.settings().walMode,
      messages: log.messages,
      bytes: log.bytes,
      firstId: log.firstId,
      nextId: this.#writer.nextId,
      ramBytes: tools.account.bytes,
      diskBytes: stored.reduce((sum, segment) => sum + segment.sizeBytes, 0),
      spilledBytes: log.cache.spilledBytes + (log.cache.cold?.bytes ?? 0),
      ...(unsyncedMs > 0 && { unsyncedMs }),
      ...(damage && { damage }),
      ...(aheadMs > CLOCK_SLACK_MS && { aheadMs }),
    };
  }

  #record(letter: RecordLetter): void {
    const { tools, log } = this.#source;
    const { note } = letter.event;
    if (note.type === 'commit' && !log.groups.has(note.name))
      letter.fail(unknownGroup(tools.settings().name, note.name));
    else this.#writer.add(letter);
  }

  #tellWatchers(): void {
    const { watchers } = this.legacy;
    if (watchers.size === 0) return;
    for (const watcher of watchers) watcher();
    watchers.clear();
  }

  *#deleteSpilled(): Task {
    const { scope, spilling, spillClient, volatile, coldSpace } = this.#source.tools;
    if (!volatile && !coldSpace) return;
    yield* scope.tolerate(scope.ask(spilling, { type: 'close', client: spillClient }));
  }

  *#scan(scan: Scan): Task<Scanned> {
    const { retention } = this.#upkeep;
    if (retention.due) yield* this.context.tolerate(retention.catchUp());
    const scanned = yield* scanLog(this.#source, scan, this.#provenance);
    if (!scanned.more) this.legacy.watchers.add(scan.watcher);
    return scanned;
  }

  *#survey(survey: Survey): Task<Surveyed> {
    const surveyed = yield* surveyLog(this.#source, survey, this.#provenance);
    if (!surveyed.more) this.legacy.watchers.add(survey.watcher);
    return surveyed;
  }

  *#locate({ notBeforeMs, from }: Locate): Task<Located> {
    if (from) yield* this.#provenance.check(from);
    const { identity, endId } = this.#source.log;
    const first = yield* findFirst(this.#source, everything(0, notBeforeMs), endId);
    const position = Math.max(first?.id ?? endId, from?.position ?? START);
    return { type: 'located', identity, position, stampMs: this.#provenance.stampMs };
  }

  *#sift({ ids }: SiftIds): Task<Sifted> {
    const { retention } = this.#upkeep;
    if (retention.due) yield* this.context.tolerate(retention.catchUp());
    const dropped: number[] = [];
    for (const [index, id] of ids.entries())
      if (!(yield* isRetained(this.#source, id))) dropped.push(index);
    return { type: 'sifted', dropped };
  }

  *#measure({ group: wanted }: Measure): Task<Measured> {
    const { log } = this.#source;
    const { retention } = this.#upkeep;
    // To trim what is consumed takes a look at every group, and changes the lag of none.
    yield* this.context.tolerate(wanted === undefined ? retention.enforce() : retention.catchUp());
    const { messages, bytes, endId } = log;
    const chosen = log.groups.named(wanted);
    const groups = yield* this.context.all(chosen.map((group) => this.#lagOf(group, endId)));
    return { type: 'measured', messages, bytes, groups };
  }

  *#lagOf(group: GroupState, endId: number): Task<GroupLag> {
    const { partitions } = this.#source.tools;
    const counts = yield* this.#lags.count(group, 0, endId);
    const lags = counts.map((lag, index) => [partitions[index]!.id, lag] as const);
    return { name: group.name, missed: group.missed, lags };
  }

  *#purge(): Task {
    yield* this.#writer.between(this.#upkeep.retention.trimAll());
    // The last segment can go too, also if an earlier purge has emptied it.
    this.#writer.retireSegment();
    yield* this.#writer.between(afterOthers());
    yield* this.#journal.sync();
    yield* this.#journal.head.write({}, true);
    yield* this.#upkeep.reclaim();
  }
}

export function queueShard(options: ShardOptions): ActorSpec<ShardProtocol> {
  const { name } = options.settings();
  const spillClient = newClientKey('queue', `${options.shardName}/${name}`);
  const legacy: Legacy = { spillClient, watchers: new Set(), trustIndex: true };
  return {
    kind: 'QueueShard',
    name,
    create: (context) => new QueueShard(context, options, legacy),
    writes: ['purge'],
    redeliver: true,
    observer: options.observer,
  };
}
