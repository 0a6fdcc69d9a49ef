/** What it costs to look inside. */

import assert from 'node:assert/strict';
import { formatDump } from '../library.js';
import { median } from '../harness/median.js';
import { scaled, type Trial } from '../harness/row.js';
import { startSpillway } from '../queues/spillway.js';

const DUMPS = 5;

/** Takes a dump and draws it, a few times. Each actor is a queue that holds a message. */
export function dumpActors(count: number): Trial {
  return {
    warmUpShare: 0,
    async measure(run) {
      const idleQueues = scaled(count, run, 1);
      await using spillway = await startSpillway(run.directory, { idleQueues });
      const timesMs = Array.from({ length: DUMPS }, () => {
        const startMs = performance.now();
        formatDump(spillway.dump());
        return performance.now() - startMs;
      });
      const shard = spillway.dump().root.children.find(({ kind }) => kind === 'Shard');
      assert.equal(shard?.children.length, idleQueues + 1);
      return { dumpMs: median(timesMs) };
    },
  };
}
