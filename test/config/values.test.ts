import assert from 'node:assert/strict';
import { dirname, join, resolve } from 'node:path';
import fc from 'fast-check';
import { readSettings } from '../../config/index.js';
import { readFile, readYaml, refusal, save } from './files.js';

const MiB = 2 ** 20;

async function queueWith(options) {
  return (await readSettings({ queues: [{ name: 'q', ...options }] })).queues.get('q');
}

describe('configuration: values', () => {
  it('has a default for everything', async () => {
    assert.deepEqual(await readSettings(undefined), {
      dataDir: resolve('spillway-data'),
      memory: { limitBytes: 256 * MiB, spillingPercent: 80 },
      features: { validation: true, routerMetrics: true, storageMetrics: true },
      queues: new Map(),
      layout: {
        bucketCount: 3000,
        shards: [{ name: 'core-1', buckets: [[1, 3000]] }],
        partitions: 10,
      },
      spilling: {
        enabled: true,
        root: '',
        maxTotalBytes: 20 * 1024 * MiB,
        maxClientBytes: Infinity,
        maxPartBytes: 100 * MiB,
        workersCount: 2,
        inline: true,
        queueSize: 1000,
      },
      orchestrator: { rebalanceTimeoutMs: 100, syncTimeoutMs: 10_000 },
      ignored: [],
      warnings: [],
    });
  });

  it('takes a bare name as a queue with defaults', async () => {
    assert.deepEqual((await readSettings({ queues: ['q'] })).queues.get('q'), {
      name: 'q',
      storage: 'memory',
      walMode: 'write',
      deduplicationMode: 'basic',
      latencyMs: 1,
      pollMaxBatch: 100,
      pollMinBatch: 10,
      consumeMinBatch: 1,
      pollBatchTimeoutMs: 500,
      pollYieldEvery: 512,
      disabledFilters: [],
      maxMessageBytes: 16 * MiB,
      retention: {
        maxAgeMs: Infinity,
        maxBytes: Infinity,
        overflow: 'reject',
        consumed: false,
        minAgeMs: 600_000,
      },
    });
  });

  it('reads sizes, with MB as a million bytes', async () => {
    const sizes = {
      '4096': 4096,
      '1_000': 1000,
      '1e3': 1000,
      '2 kib': 2048,
      '1.5MiB': 1.5 * MiB,
      ' 2 MB ': 2e6,
      '3mb': 3e6,
      '1Mi': MiB,
      '0.1KiB': 102,
      '7 bytes': 7,
    };
    for (const [typed, bytes] of Object.entries(sizes)) {
      assert.equal((await queueWith({ max_message_size: typed })).maxMessageBytes, bytes, typed);
    }
  });

  it('reads durations, with a bare number in the unit of its key', async () => {
    const durations = {
      '1.1': 1100,
      '0.050': 50,
      '500ms': 500,
      '2 S': 2000,
      '5m': 300_000,
      '90 Minutes': 5.4e6,
      '1.5h': 5.4e6,
      '7d': 6.048e8,
      '52w': 52 * 6.048e8,
    };
    for (const [typed, milliseconds] of Object.entries(durations)) {
      assert.equal(
        (await queueWith({ retention: { max_age: typed } })).retention.maxAgeMs,
        milliseconds,
        typed,
      );
    }
    assert.equal((await queueWith({ latency: 2 })).latencyMs, 2);
    assert.equal((await queueWith({ latency: '2s' })).latencyMs, 2000);
  });

  for (const [key, values] of Object.entries({
    max_message_size: ['64M', '1,5MiB', '1,000', 1.5, 0, -1, '257MiB', '5s', '', true, NaN],
    poll_batch_timeout: ['1M', '1h30m', '0,5', -1, '25d', '1MiB', Infinity],
    poll_max_batch: [0, 100_001, 1.5, 'ten', [1]],
    storage: ['ram', 1],
  })) {
    it(`refuses an ambiguous or impossible ${key}`, async () => {
      for (const value of values) {
        assert.match(
          await refusal({ queues: [{ name: 'q', [key]: value }] }),
          new RegExp(`queues\\[0\\]\\.${key}: must be`),
        );
      }
    });
  }

  it('holds the fixed limits', async () => {
    assert.match(await refusal({ memory: { limit: 256 } }), /a size of 1 MiB or more.*it is 256/);
    assert.match(await refusal({ spilling: { io_thread_pool: { workers_count: 65 } } }), /1 to 64/);
    assert.match(await refusal({ sharding: { bucket_count: 2 ** 24 } }), /1 to 16777215/);
    const queues = Array.from({ length: 20_001 }, (_, index) => `q${index}`);
    assert.match(await refusal({ queues }), /20001 × 1.*20000/);
  });

  it('takes 0 as no limit on spilling', async () => {
    const { spilling } = await readSettings({
      spilling: { max_total_size: '0', max_file_size: '1MiB' },
    });
    assert.deepEqual([spilling.maxTotalBytes, spilling.maxClientBytes], [Infinity, MiB]);
  });

  it('lets the default poll_min_batch give way, but not one that is set', async () => {
    assert.equal((await queueWith({ poll_max_batch: 3 })).pollMinBatch, 3);
    assert.equal((await queueWith({ poll_min_batch: 7 })).consumeMinBatch, 7);
    assert.match(
      await refusal({ queues: [{ name: 'q', poll_min_batch: 101 }] }),
      /101 is above poll_max_batch, which is 100/,
    );
  });

  it('lets a queue override the global wal.mode', async () => {
    const { queues } = await readYaml(
      'wal: {mode: fsync}\nqueues: [a, {name: b, wal: {mode: none}}]',
    );
    assert.deepEqual(
      [...queues.values()].map(({ walMode }) => walMode),
      ['fsync', 'none'],
    );
  });

  it('sorts disabled filters and keeps each once', async () => {
    const queue = await queueWith({
      disabled_filters_by: ['sharding_key', 'ROUTING_KEY', 'sharding_key'],
    });
    assert.deepEqual(queue.disabledFilters, ['routing_key', 'sharding_key']);
  });

  it('keeps a queue name as it was typed', async () => {
    const { queues } = await readYaml(
      'queues: [заказы, "a/b:c", __proto__, 007, 1.10, no, True, A, a]',
    );
    assert.deepEqual(
      [...queues.keys()],
      ['заказы', 'a/b:c', '__proto__', '007', '1.10', 'no', 'True', 'A', 'a'],
    );
  });

  it('refuses names that are empty, too long, ill-formed or repeated', async () => {
    for (const name of ['', 'x'.repeat(256), '\ud800', 7, null]) {
      assert.match(await refusal({ queues: [name] }), /queues\[0\]: must be a name/);
    }
    assert.match(await refusal({ queues: [{ storage: 'disk' }] }), /needs "name"/);
    assert.match(
      await refusal({ queues: ['a', { name: 'a' }] }),
      /queues\[1\]: the queue "a" is already at queues\[0\]/,
    );
  });

  it('resolves paths against the file, or in code the working directory', async () => {
    const path = save('data_dir: ../data\nspilling: {root: spill}');
    const { dataDir, spilling } = await readFile(path);
    assert.equal(dataDir, join(dirname(path), '../data'));
    assert.equal(spilling.root, join(dirname(path), 'spill'));
    assert.equal((await readSettings({ data_dir: 'data' })).dataDir, resolve('data'));
    assert.match(await refusal({ data_dir: '~/data' }), /"~" and shell variables written out/);
  });

  it("neither changes the caller's object nor sees later changes to it", async () => {
    const config = {
      data_dir: 'data',
      queues: [{ name: 'q', disabled_filters_by: ['sharding_key', 'routing_key'] }],
    };
    const before = structuredClone(config);
    await readSettings(config);
    assert.deepEqual(config, before);
    const pending = readSettings(config);
    config.queues[0].disabled_filters_by.length = 0;
    assert.equal((await pending).queues.get('q').disabledFilters.length, 2);
  });

  it('carries any name and any whole duration through a file and loadConfig', async () => {
    const names = fc
      .string({ unit: 'binary', minLength: 1 })
      .filter((name) => !name.includes('{{'));
    await fc.assert(
      fc.asyncProperty(
        names,
        fc.integer({ min: 1, max: 2 ** 31 - 1 }),
        async (name, milliseconds) => {
          const { queues } = await readYaml(
            JSON.stringify({ queues: [{ name, poll_batch_timeout: `${milliseconds}ms` }] }),
          );
          assert.equal(queues.get(name).pollBatchTimeoutMs, milliseconds);
        },
      ),
      { seed: 1, numRuns: 60 },
    );
  });
});
