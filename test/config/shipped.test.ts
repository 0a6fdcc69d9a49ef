import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SCHEMA_FILE, schemaText } from '../../scripts/write-schema.js';
import { readFile } from './files.js';

const EXAMPLES = fileURLToPath(new URL('../../config/examples', import.meta.url));

const EXPECTATIONS = {
  'minimal.yml'({ queues }) {
    assert.deepEqual([...queues.keys()], ['orders', 'emails']);
  },
  'full.yml'({ dataDir, queues, layout }) {
    assert.equal(dataDir, join(EXAMPLES, 'data'));
    assert.equal(queues.get('payments').walMode, 'fsync');
    assert.equal(queues.get('audit').retention.maxAgeMs, 30 * 86_400_000);
    assert.deepEqual(layout.shards[0].buckets, [
      [1, 499],
      [1000, 1000],
    ]);
  },
  'tqe.yml'({ layout, memory, features, ignored }) {
    assert.deepEqual(
      layout.shards.map(({ name }) => name),
      ['back-1', 'back-2'],
    );
    assert.deepEqual(
      [layout.partitions, memory.limitBytes, features.routerMetrics],
      [8, 2 ** 29, false],
    );
    assert.deepEqual(ignored, ['iproto']);
  },
  'ydb.yml'({ spilling, ignored }) {
    assert.deepEqual([spilling.maxTotalBytes, spilling.queueSize], [10 * 2 ** 30, 500]);
    assert.deepEqual(ignored, ['log_config']);
  },
};

describe('configuration: shipped files', () => {
  for (const name of readdirSync(EXAMPLES).filter((file) => file.endsWith('.yml'))) {
    it(`loads ${name}`, async () => EXPECTATIONS[name](await readFile(join(EXAMPLES, name))));
  }

  it('has a JSON Schema that matches the keys and the reference table', () => {
    assert.ok(
      readFileSync(SCHEMA_FILE, 'utf8') === schemaText(),
      'It is stale. Run: node --import tsx scripts/write-schema.ts',
    );
  });
});
