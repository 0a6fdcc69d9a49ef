import assert from 'node:assert/strict';
import fc from 'fast-check';
import { ManualClock } from '../support/manual-clock.js';
import { DEDUPLICATION_MODES, KiB, numbered, numbersOf } from '../support/queues.js';
import { removeIndex, startQueue, THREE_SHARDS } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, inSandbox } from '../support/sandbox.js';
import { Model } from './model.js';

// A longer search: MODEL_RUNS=500 MODEL_SEED=7 npx mocha --grep 'in-memory model'
const RUNS = Number(process.env.MODEL_RUNS ?? 4);
const SEED = Number(process.env.MODEL_SEED ?? 1);
const MAX_AGE_MS = 60_000;

const optional = (...values) => fc.constantFrom(undefined, ...values);
const item = fc.record({
  number: fc.nat(1),
  sizeBytes: fc.constantFrom(4, 300, 60 * KiB, 300 * KiB),
  routingKey: optional('red', 'green'),
  deduplicationKey: fc.option(fc.nat(11).map(String), { nil: undefined, freq: 6 }),
});
const publication = fc.record({
  batch: fc.array(item, { minLength: 1, maxLength: 4 }),
  shardingKey: optional('1', 'test', 'other'),
});
const filter = fc.record({
  routingKey: optional(undefined, 'red', ['red', 'green'], 'blue'),
  shardingKey: optional(undefined, '1', ['test', 'other']),
  maxBatch: optional(1, 3),
});
const step = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }),
});
const steps = fc.array(
  fc.oneof(
    step(14, 'publish', { together: fc.array(publication, { minLength: 1, maxLength: 4 }) }),
    step(3, 'read', { filter }),
    step(3, 'mark'),
    step(4, 'resume', { mark: fc.nat(), filter }),
    step(5, 'wait', { delayMs: fc.constantFrom(1, 1500, 25_000) }),
    step(1, 'purge'),
    step(3, 'restart', { withIndex: fc.boolean(), storage: fc.constantFrom('memory', 'disk') }),
  ),
  { minLength: 30, maxLength: 70 },
);

function matches(message, filter) {
  return ['routingKey', 'shardingKey'].every(
    (field) => filter[field] === undefined || [filter[field]].flat().includes(message[field]),
  );
}

/** Comparable, and short enough to print. Order counts within a shard only. */
function outline(messages) {
  const numbers = numbersOf(messages);
  return messages
    .map(({ shard, id, timestamp, payload, routingKey, shardingKey, deduplicationKey }, index) => ({
      ...{ shard, id, timestamp, routingKey, shardingKey, deduplicationKey },
      payload: `${numbers[index]} in ${payload.length} bytes`,
    }))
    .sort((left, right) => left.shard.localeCompare(right.shard));
}

/** Takes each step on the queue and on the model. */
class Comparison {
  clock = new ManualClock();
  marks = [];

  async start(sandbox, { mode, sharded, walMode, limit }) {
    const options = { deduplication_mode: mode, retention: { max_age: MAX_AGE_MS / 1000 } };
    const config = { wal: { mode: walMode }, memory: { limit } };
    if (sharded) config.sharding = THREE_SHARDS;
    this.sandbox = sandbox;
    this.volatile = walMode === 'none';
    this.model = new Model(mode, sharded ? ['a', 'b', 'c'] : ['core-1']);
    this.running = await startQueue(sandbox, options, config, { clock: this.clock });
  }

  async publish({ together }) {
    const sent = together.map(({ batch: drafts, shardingKey }) => {
      const batch = drafts.map(({ number, sizeBytes, ...keys }) => ({
        payload: numbered(number, sizeBytes),
        ...keys,
      }));
      return { batch, shardingKey, reply: this.running.queue.publishBatch(batch, { shardingKey }) };
    });
    await Promise.allSettled(sent.map(({ reply }) => reply));
    for (const { batch, shardingKey, reply } of sent) {
      const code = this.model.refusal(batch, shardingKey);
      if (code) await assert.rejects(reply, failure(code));
      else this.#store(batch, shardingKey, await reply);
    }
  }

  async read({ filter }) {
    const wanted = this.model.messages.filter((message) => matches(message, filter));
    assert.deepEqual(outline(await readAll(this.running.queue, filter)), outline(wanted));
  }

  async mark() {
    const { cursor } = await this.running.queue.subscribe({ from: 'end' }).poll();
    this.marks.push({ cursor, end: this.model.end() });
  }

  async resume({ mark, filter }) {
    if (this.marks.length === 0) return;
    const { cursor, end } = this.marks[mark % this.marks.length];
    const reading = readAll(this.running.queue, { ...filter, from: cursor });
    if ([...this.model.shards].some(([name, { droppedId }]) => droppedId > end.get(name))) {
      return assert.rejects(reading, failure('CURSOR_EXPIRED'));
    }
    const wanted = this.model.messages.filter(
      (message) => message.id > end.get(message.shard) && matches(message, filter),
    );
    assert.deepEqual(outline(await reading), outline(wanted));
  }

  async wait({ delayMs }) {
    await this.clock.advance(delayMs);
    this.model.drop(({ timestamp }) => this.clock.now() - timestamp >= MAX_AGE_MS);
  }

  async purge() {
    await this.running.queue.purge();
    this.model.drop(() => true);
  }

  async restart({ withIndex, storage }) {
    if (this.volatile) return;
    const between = () => withIndex || removeIndex(this.sandbox);
    this.running = await this.running.restart({ between, storage });
  }

  async checkStats() {
    const { messages, bytes } = this.model;
    const expected = { messages: messages.length, bytes, groups: {} };
    assert.deepEqual(await this.running.queue.stats(), expected);
  }

  #store(batch, shardingKey, results) {
    const placed = shardingKey !== undefined || batch.some((one) => one.deduplicationKey);
    const shard = placed ? this.model.shardOf(shardingKey) : results[0].shard;
    const common = { shard, shardingKey, timestamp: this.clock.now() };
    const expected = batch.map((one, index) =>
      this.model.store({ ...one, ...common, id: results[index].id }),
    );
    assert.deepEqual(results, expected);
  }
}

async function compare(sandbox, setup, plan) {
  const comparison = new Comparison();
  await comparison.start(sandbox, setup);
  for (const one of plan) {
    await comparison[one.type](one);
    await comparison.checkStats();
  }
  await comparison.read({ filter: {} });
  await comparison.running.system.close();
  assert.deepEqual(
    sandbox.logs.filter(({ level }) => level !== 'info'),
    [],
  );
}

describe('a queue beside an in-memory model', function () {
  this.timeout(15_000 * RUNS);

  for (const [index, mode] of DEDUPLICATION_MODES.entries()) {
    for (const sharded of [false, true]) {
      it(`agrees in ${mode} mode on ${sharded ? 'three shards' : 'one shard'}`, () => {
        const setup = fc.record({
          walMode: fc.constantFrom('write', 'write', 'fsync', 'none'),
          limit: fc.constantFrom('2MiB', '256MiB'),
        });
        const property = fc.asyncProperty(setup, steps, (chosen, plan) =>
          inSandbox((sandbox) => compare(sandbox, { mode, sharded, ...chosen }, plan)),
        );
        const seed = 8 * SEED + 2 * index + Number(sharded);
        return fc.assert(property, { seed, numRuns: RUNS, endOnFailure: true });
      });
    }
  }
});
