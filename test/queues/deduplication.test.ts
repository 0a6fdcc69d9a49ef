import assert from 'node:assert/strict';
import { MAX_BATCH_MESSAGES } from '../../protocols/limits.js';
import { ManualClock } from '../support/manual-clock.js';
import { DEDUPLICATION_MODES, KiB, MiB, numbered, numbersOf, range } from '../support/queues.js';
import { removeIndex, segmentsOf, startQueue, totalSize } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, filesUnder, useSandbox } from '../support/sandbox.js';

const keyed = (deduplicationKey, payload = 'same') => ({ payload, deduplicationKey });

/** `new 1`, `duplicate 1` or an error's code. */
function outcomeOf(reply) {
  const show = ({ id, duplicate }) => `${duplicate ? 'duplicate' : 'new'} ${id}`;
  return reply.then(
    (results) => [results].flat().map(show).join(', '),
    ({ code }) => code,
  );
}

/** What follows `first`: an equal message, then a different one. */
const EXPECTED = {
  basic: { outcomes: ['DUPLICATE', 'DUPLICATE'], kept: 'same', batch: 'DUPLICATE' },
  extended: {
    outcomes: ['duplicate 1', 'PAYLOAD_MISMATCH'],
    kept: 'same',
    batch: 'PAYLOAD_MISMATCH',
  },
  keep_first: {
    outcomes: ['duplicate 1', 'duplicate 1'],
    kept: 'same',
    batch: 'new 1, duplicate 1, new 2, duplicate 1',
  },
  keep_latest: {
    outcomes: ['duplicate 2', 'duplicate 3'],
    kept: 'changed',
    batch: 'new 1, duplicate 2, new 3, duplicate 4',
  },
};

describe('deduplication', () => {
  const sandbox = useSandbox();
  const withoutIndex = { between: () => removeIndex(sandbox()) };

  it('tells the keys of the largest batch apart, also after a refusal of it', async () => {
    const { queue } = await startQueue(sandbox());
    const batch = range(MAX_BATCH_MESSAGES - 1).map((number) => keyed(`k${number}`));
    const refused = outcomeOf(queue.publishBatch([...batch, batch[0]]));
    const results = await queue.publishBatch(batch);
    assert.equal(await refused, 'DUPLICATE');
    assert.equal(results.filter(({ duplicate }) => !duplicate).length, batch.length);
  });

  for (const mode of DEDUPLICATION_MODES) {
    describe(mode, () => {
      const { outcomes, kept, batch } = EXPECTED[mode];
      const messages = [keyed('k'), keyed('k'), keyed('k', 'changed')];
      const startMode = (options, ...rest) =>
        startQueue(sandbox(), { deduplication_mode: mode, ...options }, ...rest);

      for (const [when, next] of Object.entries({
        'one after another': (running) => running,
        'across restarts': (running) => running.restart({ storage: 'disk' }),
        'across restarts without the index': (running) => running.restart(withoutIndex),
      })) {
        it(`judges publishes ${when}`, async () => {
          let running = await startMode();
          const seen = [];
          for (const message of messages) {
            seen.push(await outcomeOf(running.queue.publish(message)));
            running = await next(running);
          }
          assert.deepEqual(seen, ['new 1', ...outcomes]);
          assert.deepEqual(await readPayloads(running.queue), [kept]);
        });
      }

      it('judges publishes that are in flight together', async () => {
        const { queue } = await startMode();
        const seen = await Promise.all(messages.map((one) => outcomeOf(queue.publish(one))));
        assert.deepEqual(seen, ['new 1', ...outcomes]);
        assert.deepEqual(await readPayloads(queue), [kept]);
      });

      it('judges a batch in order, and keeps no key of one that it refuses', async () => {
        const { queue } = await startMode();
        const [first, second] = await Promise.all([
          outcomeOf(queue.publishBatch(messages.toSpliced(2, 0, keyed('other')))),
          outcomeOf(queue.publish(keyed('other'))),
        ]);
        assert.equal(first, batch);
        assert.match(second, batch.startsWith('new') ? /^duplicate/ : /^new 1$/);
      });

      it('frees a key with its message, and not with an older one', async () => {
        const clock = new ManualClock();
        let running = await startMode({ retention: { max_age: 10 } }, {}, { clock });
        await running.queue.publish(keyed('k', 'old'));
        clock.block(10_000);
        assert.equal(await outcomeOf(running.queue.publish(keyed('k'))), 'new 2');
        for (const restart of [{}, withoutIndex, {}]) {
          assert.doesNotMatch(await outcomeOf(running.queue.publish(keyed('k'))), /new|MISMATCH/);
          assert.deepEqual(await readPayloads(running.queue), ['same']);
          running = await running.restart(restart);
        }
      });
    });
  }

  it('compares all content in extended mode, but not the order of keys', async () => {
    const { queue } = await startQueue(sandbox(), { deduplication_mode: 'extended' });
    const first = { ...keyed('k', { a: 1, b: [2] }), metadata: { x: '1', y: '2' } };
    await queue.publish(first);
    const reordered = { ...keyed('k', { b: [2], a: 1 }), metadata: { y: '2', x: '1' } };
    assert.equal(await outcomeOf(queue.publish(reordered)), 'duplicate 1');
    for (const change of [
      ...[{ payload: { a: 1, b: ['2'] } }, { metadata: undefined }],
      ...[{ routingKey: '' }, { shardingKey: 's' }],
    ]) {
      await assert.rejects(
        queue.publish({ ...first, ...change }),
        failure('PAYLOAD_MISMATCH', /payload may be corrupted/),
      );
    }
    await queue.publish(keyed('kind', 'text'));
    const asBytes = keyed('kind', Buffer.from('text'));
    await assert.rejects(queue.publish(asBytes), failure('PAYLOAD_MISMATCH'));
  });

  for (const [mode, walMode] of [
    ['extended', 'write'],
    ['keep_latest', 'write'],
    ['keep_first', 'none'],
  ]) {
    it(`holds many times the keys that fit in RAM: ${mode}, wal.mode ${walMode}`, async () => {
      const [batches, size] = [40, 1000];
      const options = { deduplication_mode: mode, wal: { mode: walMode } };
      let running = await startQueue(sandbox(), options, { memory: { limit: '4MiB' } });
      const publishAll = async (duplicate) => {
        for (const batch of range(batches)) {
          const numbers = range(size, batch * size);
          const results = await running.queue.publishBatch(numbers.map((n) => keyed(`k${n}`, n)));
          assert(results.every((result) => result.duplicate === duplicate));
          if (mode !== 'keep_latest') assert(results.every(({ id }, at) => id === numbers[at] + 1));
        }
        assert.equal((await running.queue.stats()).messages, batches * size);
      };
      await publishAll(false);
      if (walMode !== 'none')
        running = await running.restart(mode === 'extended' ? {} : withoutIndex);
      await publishAll(true);
      assert.deepEqual(sandbox().logs, []);
    });
  }

  it('leaves a small directory after many updates in keep_latest mode', async () => {
    const [keys, rounds] = [1000, 100];
    const options = { deduplication_mode: 'keep_latest', poll_max_batch: keys };
    const first = await startQueue(sandbox(), options);
    await first.queue.publish(keyed('cold', numbered(0, 4)));
    for (const round of range(rounds)) {
      const update = (key) => keyed(`k${key}`, numbered(round * keys + key, KiB / 2));
      await first.queue.publishBatch(range(keys).map(update));
    }
    const second = await first.restart();
    assert(totalSize(filesUnder(sandbox().dataDir)) < 8 * MiB);
    assert(segmentsOf(sandbox()).length <= 5);
    const latest = [0, ...range(keys, (rounds - 1) * keys)];
    assert.deepEqual(numbersOf(await readAll(second.queue)), latest);
    assert.deepEqual(numbersOf(await readAll((await second.restart(withoutIndex)).queue)), latest);
  });
});
