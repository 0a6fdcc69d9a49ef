/** Each operator on many times its budget, from generated rows. The rate counts those. */

import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { Spillway } from '../../dist/system/index.js';
import { anonymousMemoryMiB, timed, withPeakMemory } from '../harness/probes.js';
import { scaled, type Trial } from '../harness/row.js';
import { MiB } from '../harness/units.js';
import { passThrough } from './channel.js';
import { noiseBuffers } from './noise.js';

export const MEMORY_LIMIT_BYTES = 64 * MiB;
/** At least: the text alone has this many. */
const ROW_BYTES = 256;
const QUEUE_BATCH_MESSAGES = 100;
const TEXTS = noiseBuffers(1021, ROW_BYTES / 2).map((bytes) => bytes.toString('hex'));

interface Row {
  readonly id: number;
  readonly key: number;
  readonly text: string;
}

const keyOf = ({ key }: Row): number => key;
const textOf = (id: number): string => TEXTS[id % TEXTS.length] as string;

/** The keys look random, and take turns. */
function* rows(count: number, keyCount: number): Generator<Row> {
  for (let id = 0; id < count; id++) {
    yield { id, key: Math.imul(id % keyCount, 0x9e3779b1), text: textOf(id) };
  }
}

function checkRow({ id, text }: Row): void {
  if (text !== textOf(id)) assert.fail(`row ${id} is wrong`);
}

const operators = {
  channel(sw: Spillway, count: number): Promise<void> {
    const channel = sw.spill.channel();
    return passThrough({ writable: channel, openReadable: () => channel }, ROW_BYTES, count);
  },

  async sort(sw: Spillway, count: number): Promise<void> {
    let [seen, previous] = [0, -Infinity];
    for await (const row of sw.spill.sort(rows(count, count), { key: keyOf })) {
      if (row.key <= previous) assert.fail(`row ${row.id} is out of place`);
      checkRow(row);
      previous = row.key;
      seen += 1;
    }
    assert.equal(seen, count);
  },

  /** The accumulators keep every row, so nothing is saved by aggregating. */
  async 'group-by'(sw: Spillway, count: number): Promise<void> {
    const groups = sw.spill.groupBy(rows(count, count / 4), {
      key: keyOf,
      init: (): Row[] => [],
      add: (list, row) => (list.push(row), list),
      merge: (earlier, later) => earlier.concat(later),
    });
    let seen = 0;
    for await (const [key, list] of groups) {
      if (list.length !== 4) assert.fail(`group ${key} is wrong`);
      list.forEach(checkRow);
      seen += list.length;
    }
    assert.equal(seen, count);
  },

  async join(sw: Spillway, count: number): Promise<void> {
    const side = (): Iterable<Row> => rows(count / 2, count);
    let seen = 0;
    for await (const pair of sw.spill.join(side(), side(), { leftKey: keyOf, rightKey: keyOf })) {
      if (pair[0].id !== pair[1].id) assert.fail(`row ${pair[0].id} has the wrong match`);
      pair.forEach(checkRow);
      seen += 2;
    }
    assert.equal(seen, count);
  },
};

export type Operator = keyof typeof operators;

/** Publishes a batch and reads it, again and again, until `isOver`. */
async function keepQueueBusy(sw: Spillway, isOver: () => boolean): Promise<void> {
  const queue = sw.queue('busy');
  const batch = noiseBuffers(QUEUE_BATCH_MESSAGES, ROW_BYTES).map((payload) => ({ payload }));
  await using subscription = queue.subscribe();
  while (!isOver()) {
    await queue.publishBatch(batch);
    assert.equal((await subscription.poll()).messages.length, batch.length);
  }
}

/** Several operators run at once, beside a busy queue. Each gets `sizeBytes`. */
export function operateOn(sizeBytes: number, ...names: readonly Operator[]): Trial {
  return {
    warmUpShare: 0,
    async measure(run) {
      const { start } = await import('../library.js');
      const count = scaled(sizeBytes / ROW_BYTES, run, 4);
      const withQueue = names.length > 1;
      await using sw = await start({
        data_dir: join(run.directory, 'data'),
        queues: withQueue ? ['busy'] : [],
        memory: { limit: MEMORY_LIMIT_BYTES },
        spilling: { root: run.directory },
      });
      const work = async (): Promise<void> => {
        let over = false;
        const operating = Promise.all(names.map((name) => operators[name](sw, count)));
        const queueing = withQueue && keepQueueBusy(sw, () => over);
        await Promise.all([operating.finally(() => (over = true)), queueing]);
      };
      return await withPeakMemory(anonymousMemoryMiB(), () => timed(count * names.length, work));
    },
  };
}
