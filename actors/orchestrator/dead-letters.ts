/** A dead letter is a copy of its message, with where it came from and why in its metadata. */
import { findQueue } from '../../config/topology.js';
import { expected, hasCode, SpillwayError } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type { Buried, Bury } from '../../protocols/groups.js';
import { MAX_POLL_BYTES } from '../../protocols/limits.js';
import { type GroupMessage, type Message, NO_FILTER } from '../../protocols/messages.js';
import type { Scanned, Selection, ShardPosition, ShardProtocol } from '../../protocols/shard.js';
import { START } from '../../protocols/shard.js';
import { quote } from '../../protocols/text.js';
import type { Task } from '../runtime/task.js';
import { type GroupTools, queueOf } from './group-tools.js';
import type { Holding } from './holding.js';
import type { StoredGroup } from './stored-group.js';

const PREFIX = 'spillway.';
/** Stands for `PREFIX` in the keys that a message had of its own, as one that is a letter does. */
const OWN_PREFIX = `${PREFIX}own.`;
const REDRIVE_BATCH = 100;

function scan(
  { scope }: GroupTools,
  shard: Ref<ShardProtocol>,
  selection: Selection,
  identity: number,
  maxCount: number,
  encoded = false,
): Task<Scanned> {
  const limits = { minCount: 1, maxCount, maxBytes: MAX_POLL_BYTES, emptyHanded: true };
  return scope.ask(shard, {
    type: 'scan',
    selection,
    identity,
    stampMs: 0,
    encoded,
    ...limits,
    watcher: ignore,
  });
}

function ignore(): void {}

/** A message as it was published, unless retention or `keep_latest` has deleted it meanwhile. */
export function* readOne(
  tools: GroupTools,
  { partition }: Holding,
  id: number,
  encoded = false,
): Task<{ message: GroupMessage | undefined; identity: number }> {
  const only = { name: tools.group, positions: [[partition.id, id] as const] };
  const selection = { filter: NO_FILTER, position: id, group: only };
  const shard = queueOf(tools).shards[partition.shard]!;
  const { messages, identity } = yield* scan(tools, shard, selection, 0, 1, encoded);
  return { message: (messages as GroupMessage[]).find((message) => message.id === id), identity };
}

/** The stored message is copied, not the member's, which its handler may have changed. */
export function* bury(tools: GroupTools, holding: Holding, request: Bury): Task<Buried> {
  const { scope, router, queue, group } = tools;
  const { id, deadLetter, attempts, error } = request;
  const { message, identity } = yield* readOne(tools, holding, id);
  if (!message) return { type: 'buried', dropped: true };
  const { shard, payload, routingKey, shardingKey, deduplicationKey } = message;
  const origin = Object.entries({ queue, group, shard, id, attempts, error, deduplicationKey })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [PREFIX + key, String(value)] as const);
  const letter = {
    payload,
    routingKey,
    // The identity tells a queue from an earlier one of its name, whose ids it repeats.
    deduplicationKey: JSON.stringify([queue, shard, identity, id, group]),
    metadata: Object.fromEntries([...setAside(message), ...origin]),
  };
  try {
    yield* scope.ask(router, {
      type: 'publish',
      queue: deadLetter,
      messages: [letter],
      shardingKey,
      urgent: true,
    });
  } catch (failure) {
    // It was buried before a crash or a hand-over that came ahead of the commit.
    if (!['DUPLICATE', 'PAYLOAD_MISMATCH'].includes(expected(failure).code)) throw failure;
  }
  return { type: 'buried', dropped: false };
}

function setAside({ metadata = {} }: Message): [string, string][] {
  return Object.entries(metadata).map(([key, value]) => [swap(key, PREFIX, OWN_PREFIX), value]);
}

/** That of the letter's message. */
function ownMetadata({ metadata = {} }: Message): Record<string, string> | undefined {
  const own = Object.entries(metadata)
    .filter(([key]) => !key.startsWith(PREFIX) || key.startsWith(OWN_PREFIX))
    .map(([key, value]) => [swap(key, OWN_PREFIX, PREFIX), value] as const);
  return own.length > 0 ? Object.fromEntries(own) : undefined;
}

function swap(key: string, prefix: string, other: string): string {
  return key.startsWith(prefix) ? other + key.slice(prefix.length) : key;
}

/** Hands the group's dead letters back to it: those that are there now and have not been before. */
export class Redriver {
  count = 0;
  readonly #marks: ShardPosition[];

  constructor(
    private readonly tools: GroupTools,
    private readonly stored: StoredGroup,
    private readonly deadLetter: string,
  ) {
    const before = stored.redriven.find(({ queue }) => queue === deadLetter)?.shards;
    const { shards } = findQueue(tools.topology(), deadLetter);
    this.#marks = shards.map((_, shard) => before?.[shard] ?? { identity: 0, position: START });
  }

  *run(): Task {
    try {
      yield* this.#readAll();
    } catch (error) {
      // A queue that is deleted meanwhile answers as one that has closed.
      if (hasCode(error, 'CLOSED')) findQueue(this.tools.topology(), this.deadLetter);
      throw error;
    }
  }

  *#readAll(): Task {
    const { scope, topology } = this.tools;
    const { shards } = findQueue(topology(), this.deadLetter);
    // A letter that fails again comes back behind these ends.
    const locate = { type: 'locate', notBeforeMs: Infinity } as const;
    const ends = yield* scope.all(shards.map((shard) => scope.ask(shard, locate)));
    for (const [index, end] of ends.entries()) {
      if (this.#marks[index]!.identity !== end.identity) {
        this.#marks[index] = { identity: end.identity, position: START };
      }
      while (this.#marks[index]!.position < end.position)
        yield* this.#step(shards[index]!, index, end);
    }
  }

  *#step(
    shard: Ref<ShardProtocol>,
    index: number,
    { identity, position: endId }: ShardPosition,
  ): Task {
    const { tools } = this;
    const { position } = this.#marks[index]!;
    // Read as a group with all partitions, which moves on where retention has overtaken it.
    const positions = tools.topology().partitions.map(({ id }) => [id, position] as const);
    const selection = { filter: NO_FILTER, position, group: { name: '', positions } };
    const scanned = yield* scan(tools, shard, selection, identity, REDRIVE_BATCH);
    try {
      for (const message of scanned.messages.filter(({ id }) => id < endId)) {
        yield* this.#handBack(message);
        this.#marks[index] = { identity, position: message.id + 1 };
      }
      this.#marks[index] = { identity, position: Math.min(endId, scanned.position) };
    } finally {
      yield* this.stored.markRedriven({ queue: this.deadLetter, shards: [...this.#marks] });
    }
  }

  *#handBack(letter: Message): Task {
    const { scope, router, queue, group } = this.tools;
    const { payload, routingKey, shardingKey, metadata = {} } = letter;
    if (metadata[`${PREFIX}queue`] !== queue || metadata[`${PREFIX}group`] !== group) return;
    const deduplicationKey = metadata[`${PREFIX}deduplicationKey`];
    const messages = [{ payload, routingKey, deduplicationKey, metadata: ownMetadata(letter) }];
    try {
      yield* scope.ask(router, { type: 'publish', queue, messages, shardingKey, audience: group });
    } catch (error) {
      const { code, message } = expected(error);
      const place = `${letter.shard}:${letter.id} of ${quote(this.deadLetter)}`;
      const problem = `The redrive stopped at the letter ${place}, after ${this.count}.`;
      throw new SpillwayError(code, `${problem} ${message}`);
    }
    this.count += 1;
  }
}
