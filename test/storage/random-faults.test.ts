import assert from 'node:assert/strict';
import fc from 'fast-check';
import { FaultyDisk, systemError } from '../support/faulty-disk.js';
import { KiB, numbered, numbersOf, range, removeIndex, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { inSandbox } from '../support/sandbox.js';

const RUNS = Number(process.env.FAULT_RUNS ?? 8);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const OPERATIONS = [
  'open',
  'write',
  'read',
  'sync',
  'truncate',
  'create',
  'rename',
  'remove',
  'syncDirectory',
];
const PUBLISHERS = 4;
const MESSAGES = 600;

/** Fails some operations of every kind, before or after they take effect. Returns the mending. */
function inject(faulty, dice) {
  const mends = OPERATIONS.map((operation) =>
    faulty.on(operation, /queues/, async (real, ...args) => {
      const roll = dice.next().value;
      if (roll >= 4) return real(...args);
      if (roll >= 2 && operation !== 'open') await real(...args);
      throw systemError(roll % 2 ? 'EIO' : 'ENOSPC');
    }),
  );
  return () => mends.forEach((mend) => mend());
}

/** One message in eight keeps its key to itself. The others share 12 keys, so segments thin out. */
const keyOf = (number) => (number % 8 === 0 ? `own${number}` : `shared${number % 12}`);

async function publishThroughFaults(sandbox, { mode, withIndex, dice }) {
  const faulty = new FaultyDisk();
  const options = { deduplication_mode: 'keep_latest', wal: { mode }, storage: 'disk' };
  const config = { memory: { limit: '2MiB' } };
  const { system, queue, restart } = await startQueue(sandbox, options, config, {
    disk: faulty.disk,
  });
  const mend = inject(faulty, dice);
  /** By key: the last acknowledged number, and those after it whose outcome is unknown. */
  const candidates = new Map();
  const publish = async (first) => {
    for (let number = first; number < MESSAGES; number += PUBLISHERS) {
      const key = keyOf(number);
      try {
        await queue.publish({ payload: numbered(number, 20 * KiB), deduplicationKey: key });
        candidates.set(key, [number]);
      } catch ({ code }) {
        assert(['IO_ERROR', 'NO_SPACE', 'OUTCOME_UNKNOWN'].includes(code), code);
        if (code === 'OUTCOME_UNKNOWN')
          candidates.set(key, [...(candidates.get(key) ?? [undefined]), number]);
      }
    }
  };
  const check = async (handle) => {
    const numbers = numbersOf(await readAll(handle));
    const stored = new Map(numbers.map((number) => [keyOf(number), number]));
    assert.equal(stored.size, numbers.length);
    assert.equal((await handle.stats()).messages, numbers.length);
    for (const key of new Set([...stored.keys(), ...candidates.keys()])) {
      assert(candidates.get(key)?.includes(stored.get(key)), `${key} has ${stored.get(key)}`);
    }
  };

  await Promise.all(range(PUBLISHERS).map(publish));
  mend();
  await check(queue);
  await system.close();
  await check((await restart({ between: () => withIndex || removeIndex(sandbox) })).queue);
  assert.deepEqual(
    sandbox.logs.filter(({ level }) => level === 'error'),
    [],
  );
}

describe('a disk that fails at random', () => {
  it('costs no acknowledged message, and stores no refused one', async function () {
    this.timeout(10_000 * RUNS);
    const setup = fc.record({
      mode: fc.constantFrom('write', 'fsync'),
      withIndex: fc.boolean(),
      dice: fc.infiniteStream(fc.noBias(fc.nat(99))),
    });
    await fc.assert(
      fc.asyncProperty(setup, (one) => inSandbox((sandbox) => publishThroughFaults(sandbox, one))),
      { seed: SEED, numRuns: RUNS, endOnFailure: true },
    );
  });
});
