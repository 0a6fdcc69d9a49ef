import assert from 'node:assert/strict';
import { z } from 'zod';
import { HostActor } from '../support/host-actor.js';
import { ManualClock } from '../support/manual-clock.js';
import { items, KiB, MiB, range, startQueue } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';

const SECRET = 'top-secret';

describe('publishing', () => {
  const sandbox = useSandbox();

  it('stores every field, and leaves out those that were not given', async () => {
    const clock = new ManualClock();
    const { queue, restart } = await startQueue(sandbox(), {}, {}, { clock });
    const fields = {
      routingKey: 'ключ\0',
      shardingKey: 'test',
      deduplicationKey: '',
      metadata: JSON.parse('{ "__proto__": "own", "trace": "🙂" }'),
    };
    const result = await queue.publish({ payload: 'full', ...fields });
    await queue.publish({ payload: 'bare' });

    assert.deepEqual(result, { id: 1, shard: 'core-1', duplicate: false });
    const common = { shard: 'core-1', timestamp: clock.now() };
    assert.deepEqual(await readAll((await restart()).queue), [
      { id: 1, bucket: 1216, payload: 'full', ...common, ...fields },
      { id: 2, bucket: 1, payload: 'bare', ...common },
    ]);
  });

  it('answers a batch with one result for each message', async () => {
    const { queue } = await startQueue(sandbox());
    const results = await queue.publishBatch(items(range(3000)), { shardingKey: 'k' });
    assert.deepEqual(
      results.map(({ id }) => id),
      range(3000, 1),
    );
    assert.deepEqual(await queue.publishBatch([]), []);
    assert.deepEqual(await readPayloads(queue, { shardingKey: 'k' }), range(3000));
  });

  it('gives back bytes, strings and values as they were', async () => {
    const { queue, restart } = await startQueue(sandbox());
    const payloads = [
      ...[Buffer.alloc(0), Buffer.from([0, 255]), Buffer.alloc(0), Buffer.alloc(MiB, 7)],
      ...['', '\ufeffтекст🙂', 'é'.repeat(100 * KiB), 0, 1.5, NaN, null, false, 2n ** 80n],
      { at: new Date(5), map: new Map([[1, [2]]]), bytes: Buffer.from('x'), set: new Set(['a']) },
    ];
    await queue.publishBatch(items([...payloads, new Uint8Array([1, 2, 3]).subarray(1)]));
    const expected = [...payloads, Buffer.from([2, 3])];
    assert.deepEqual(await readPayloads(queue), expected);
    assert.deepEqual(await readPayloads((await restart()).queue), expected);
  });

  it('captures a message at the call', async () => {
    const { queue } = await startQueue(sandbox());
    const [bytes, value, metadata] = [Buffer.from('abc'), { list: [1] }, { a: 'b' }];
    const batch = [{ payload: value }];
    Object.defineProperty(metadata, 'toJSON', { value: () => ({ other: 5 }) });
    const sent = [queue.publish({ payload: bytes, metadata }), queue.publishBatch(batch)];
    bytes.fill(0);
    value.list.push(2);
    metadata.a = 'c';
    batch.push({ payload: 'late' });
    await Promise.all(sent);
    assert.deepEqual(await readPayloads(queue), [Buffer.from('abc'), { list: [1] }]);
    assert.deepEqual((await readAll(queue))[0].metadata, { a: 'b' });
  });

  it('keeps very large payloads apart, whether they follow each other or go together', async () => {
    const queue = (await sandbox().start({ queues: ['large'] })).queue('large');
    const payloads = [4, 3, 3, 5].map((sizeMiB, index) => Buffer.alloc(sizeMiB << 20, index));
    await queue.publish({ payload: payloads[0] });
    await Promise.all(payloads.slice(1).map((payload) => queue.publish({ payload })));
    const subscription = queue.subscribe({ maxBatch: 1 });
    for (const payload of payloads) {
      assert(payload.equals((await subscription.poll()).messages[0].payload));
    }
  });

  it('keeps what one reader changes from other messages and other readers', async () => {
    const { queue } = await startQueue(sandbox());
    const payloads = [Buffer.from('one'), Buffer.from('two'), { bytes: Buffer.from('three') }];
    await queue.publishBatch(items(payloads));
    const changed = await readPayloads(queue);
    changed[0].fill(0);
    changed[2].bytes.fill(0);
    assert.deepEqual(changed[1], payloads[1]);
    assert.deepEqual(await readPayloads(queue), payloads);
  });

  for (const validation of [true, false]) {
    it(`refuses what would harm the store, with validation ${validation}`, async () => {
      const features = { validation_enabled: validation };
      const { queue } = await startQueue(sandbox(), { max_message_size: MiB }, { features });
      const cycle = { [SECRET]: SECRET };
      cycle.self = cycle;
      const refusals = {
        INVALID_REQUEST: [
          ...[undefined, null, SECRET, {}],
          ...items([
            cycle,
            () => SECRET,
            Symbol(SECRET),
            new URL(`x:${SECRET}`),
            `${SECRET}\ud800`,
          ]),
          ...['routingKey', 'shardingKey', 'deduplicationKey'].flatMap((field) =>
            [1, null, '\ud800'].map((key) => ({ payload: SECRET, [field]: key })),
          ),
          ...[{ a: 1 }, null, 'a', new Map()].map((metadata) => ({ payload: SECRET, metadata })),
        ],
        TOO_LARGE: [
          ...items([Buffer.alloc(MiB + 1, SECRET), 'é'.repeat(MiB), [SECRET.repeat(MiB)]]),
          { payload: Buffer.alloc(MiB), routingKey: 'k' },
          { payload: SECRET, routingKey: 'k'.repeat(8 * KiB + 1) },
          { payload: SECRET, metadata: { a: 'k'.repeat(256 * KiB) } },
        ],
      };
      for (const [code, messages] of Object.entries(refusals)) {
        const refused = (error) => failure(code)(error) && !error.message.includes(SECRET);
        for (const message of messages) {
          await assert.rejects(queue.publish(message), refused);
          await assert.rejects(queue.publishBatch([{ payload: 'good' }, message]), refused);
        }
      }
      const invalid = failure('INVALID_REQUEST');
      await assert.rejects(queue.publishBatch({ payload: 1 }), invalid);
      await assert.rejects(queue.publishBatch(new Array(2)), invalid);
      await assert.rejects(queue.publishBatch([{ payload: 1, shardingKey: 'k' }]), invalid);
      await assert.rejects(queue.publishBatch(items([1]), { routingKey: 'k' }), invalid);
      await assert.rejects(queue.publishBatch(items(range(100_001))), failure('TOO_LARGE'));

      await queue.publish({ payload: Buffer.alloc(MiB) });
      assert.deepEqual(await queue.stats(), { messages: 1, bytes: MiB, groups: {} });
    });
  }

  it('refuses an unknown key unless validation is off', async () => {
    const { system, queue } = await startQueue(sandbox());
    const message = { payload: 1, routing_key: 'k' };
    await assert.rejects(queue.publish(message), failure('INVALID_REQUEST', /routing_key/));
    await system.reload(
      sandbox().config({ queues: ['q'], features: { validation_enabled: false } }),
    );
    assert.equal((await queue.publish(message)).id, 1);
  });

  it('takes 100,000 publishes at once, in order', async () => {
    const { queue } = await startQueue(sandbox(), { poll_max_batch: 10_000 });
    const numbers = range(100_000);
    const results = await Promise.all(numbers.map((payload) => queue.publish({ payload })));
    assert(results.every(({ id }, index) => id === index + 1));
    assert.deepEqual(await readPayloads(queue), numbers);
  });

  it('answers a flood with OVERLOADED, stores what came before it, and goes on', async () => {
    const { queue } = await startQueue(sandbox(), {}, { memory: { limit: '8MiB' } });
    const large = Buffer.alloc(MiB);
    const flood = [...range(40).map(() => large), 'small'];
    const outcomes = await Promise.allSettled(flood.map((payload) => queue.publish({ payload })));
    assert.deepEqual(
      outcomes.map(({ value, reason }) => value?.id ?? reason.code),
      [...range(32, 1), ...range(9).map(() => 'OVERLOADED')],
    );
    assert.equal((await queue.publish({ payload: large })).id, 33);
  });

  it('keeps queues apart whatever their names', async () => {
    const names = ['заказы', 'a/b:c', 'a_b_c', 'Q', 'q', 'q0', '..', '__proto__', 'x'.repeat(255)];
    const config = { queues: names.map((name) => ({ name, poll_batch_timeout: 0 })) };
    const first = await sandbox().start(config);
    for (const name of names) await first.queue(name).publish({ payload: name });
    await first.close();
    const second = await sandbox().start(config);
    for (const name of names) assert.deepEqual(await readPayloads(second.queue(name)), [name]);
    assert.throws(() => second.queue('constructor'), failure('UNKNOWN_QUEUE'));
  });

  it('checks typed payloads both ways, and transforms them once', async () => {
    const { system, queue } = await startQueue(sandbox());
    const schema = z.object({ cents: z.number().transform((cents) => cents + 1) });
    const typed = system.queue('q', { schema });
    await typed.publish({ payload: { cents: 1 } });
    await assert.rejects(
      typed.publishBatch(items([{ cents: 2 }, { cents: 'x' }])),
      failure('INVALID_REQUEST', /index 1.*cents/),
    );
    assert.deepEqual(await readPayloads(typed), [{ cents: 2 }]);
    await queue.publish({ payload: 'untyped' });
    await assert.rejects(readAll(typed), failure('INVALID_REQUEST', /message 2/));
    assert.deepEqual(await readPayloads(queue), [{ cents: 1 }, 'untyped']);
  });

  it('serves raw events, and fails malformed ones', async () => {
    const { system } = await startQueue(sandbox());
    const host = new HostActor();
    const ask = (event) => host.ask(system.refs.router, { queue: 'q', ...event });
    const messages = [{ payload: 'a', routingKey: 'r' }, { payload: 'b' }];
    assert.deepEqual(await ask({ type: 'publish', messages, shardingKey: 's' }), {
      type: 'published',
      requestId: 1,
      results: [1, 2].map((id) => ({ id, shard: 'core-1', duplicate: false })),
    });
    const polled = await ask({ type: 'poll', routingKey: 'r', shardingKey: 's' });
    assert.deepEqual([polled.type, ...polled.messages.map(({ id }) => id)], ['polled', 1]);
    assert.deepEqual((await ask({ type: 'poll', from: polled.cursor })).messages, []);

    for (const [code, event] of [
      ['UNKNOWN_QUEUE', { type: 'publish', queue: 'other', messages }],
      ['UNKNOWN_QUEUE', { type: 'poll', queue: 'other' }],
      ['CURSOR_INVALID', { type: 'poll', from: 'middle' }],
      ['INVALID_REQUEST', { type: 'publish', messages: [{}] }],
      ['INVALID_REQUEST', { type: 'publish' }],
      ['INVALID_REQUEST', { type: 'purge' }],
    ]) {
      failure(code)((await ask(event)).error);
    }
    host.stop();
  });
});
