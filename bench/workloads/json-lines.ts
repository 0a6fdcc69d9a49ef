/** Sort, group-by and join over files of JSON Lines. The rate counts the records that are read. */

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { anonymousMemoryMiB, timed, withPeakMemory } from '../harness/probes.js';
import { type Measurement, type Run, scaled, type Seed, type Trial } from '../harness/row.js';
import { MiB } from '../harness/units.js';
import { loadContender, type OperatorEngine, type Task } from '../operators/contender.js';
import { readBatches, writeBatches } from '../operators/json-lines.js';
import { CENTS_PER_ORDER, CREDIT_PER_USER, filesIn } from '../operators/records.js';
import { type Order, orders, users } from '../operators/records.js';

/** A tenth of the 3 million records that each row reads. */
const MEMORY_LIMIT_BYTES = 32 * MiB;
const RECORDS = 3_000_000;
const USERS = 1_000_000;

function seedOf(orderCount: number, withUsers: boolean): Seed {
  return {
    killed: false,
    async fill(run) {
      const files = filesIn(run.directory);
      const userCount = scaled(USERS, run, 1);
      await writeBatches(files.orders, [orders(scaled(orderCount, run, 1), userCount)]);
      if (withUsers) await writeBatches(files.users, [users(userCount)]);
    },
  };
}

const ordersAlone = seedOf(RECORDS, false);
const ordersAndUsers = seedOf(RECORDS - USERS, true);

function measured(run: Run, work: (task: Task) => Promise<unknown>): Promise<Measurement> {
  const { directory } = run;
  const task = { ...filesIn(directory), directory, memoryLimitBytes: MEMORY_LIMIT_BYTES };
  return withPeakMemory(anonymousMemoryMiB(), () =>
    timed(scaled(RECORDS, run, 1), async () => void (await work(task))),
  );
}

async function checkSorted(path: string, count: number): Promise<void> {
  let [previous, idSum] = ['', 0];
  for await (const batch of readBatches<Order>(path)) {
    for (const { id, user } of batch) {
      if (user < previous) assert.fail(`order ${id} is out of place`);
      previous = user;
      idSum += id + 1;
    }
  }
  assert.equal(idSum, (count * (count + 1)) / 2);
}

export function sortFile(engine: OperatorEngine): Trial {
  return {
    seed: ordersAlone,
    warmUpShare: 0,
    async measure(run) {
      const contender = await loadContender(engine);
      const output = join(run.directory, 'sorted.jsonl');
      const measurement = await measured(run, async (task) => contender.sort?.(task, output));
      await checkSorted(output, scaled(RECORDS, run, 1));
      return measurement;
    },
  };
}

export function groupFile(engine: OperatorEngine): Trial {
  return {
    seed: ordersAlone,
    warmUpShare: 0,
    async measure(run) {
      const contender = await loadContender(engine);
      const cents = scaled(RECORDS, run, 1) * CENTS_PER_ORDER;
      const expected = { count: scaled(USERS, run, 1), cents };
      return measured(run, async (task) =>
        assert.deepEqual(await contender.groupBy?.(task), expected),
      );
    },
  };
}

export function joinFiles(engine: OperatorEngine): Trial {
  return {
    seed: ordersAndUsers,
    warmUpShare: 0,
    async measure(run) {
      const contender = await loadContender(engine);
      const count = scaled(RECORDS - USERS, run, 1);
      const expected = { count, cents: count * (CENTS_PER_ORDER + CREDIT_PER_USER) };
      return measured(run, async (task) =>
        assert.deepEqual(await contender.join?.(task), expected),
      );
    },
  };
}
