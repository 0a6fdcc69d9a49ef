import assert from 'node:assert/strict';
import { Pacer } from '../../actors/orchestrator/pacer.js';
import { ManualClock } from '../support/manual-clock.js';
import { until, useSandbox } from '../support/sandbox.js';
import { groupConfig, range, sorted } from './support.js';

describe('pacing a worker', () => {
  const sandbox = useSandbox();

  it('spares it a poll for each message of a busy publisher (in one process)', async () => {
    const clock = new ManualClock();
    const queue = { latency: 50, poll_batch_timeout: 3600 };
    const config = groupConfig({ queue, orchestrator: { sync_timeout: 3600 } });
    const sw = await sandbox().start(config, { ports: { clock } });
    const jobs = sw.queue('jobs');
    const handled = [];
    const worker = jobs.consume('g', ({ payload }) => void handled.push(payload));
    await until(async () => (await clock.advance(0), worker.partitions.length > 0));
    // Appends run inline after these, which is what lets a worker keep in step.
    for (const payload of range(20)) await sw.queue('dead').publish({ payload });
    for (const payload of range(500)) await jobs.publish({ payload });
    await clock.advance(50);
    await until(() => handled.length >= 500);
    assert.deepEqual(sorted(handled), range(500));
    const polls = /requests_total\{role="orchestrator",method="poll"\} (\d+)/;
    assert(polls.exec(await sw.metrics())[1] < 20);
  });

  /** The numbers of the polls, out of `count`, that a pause comes before. */
  function pausesOf(count, messagesOf, trickled = true) {
    const pacer = new Pacer();
    return range(count).filter(() => {
      const { pauses } = pacer;
      pacer.note(messagesOf(pauses), trickled);
      return pauses;
    });
  }

  it('goes on for as long as its pauses gather messages', () => {
    const busy = (paused) => (paused ? 100 : 1);
    assert.deepEqual(pausesOf(10, busy), [2, 5, 8]);
  });

  it('is tried ever more rarely where the publisher waits for the worker', () => {
    const pauses = pausesOf(7000, () => 1);
    assert.deepEqual(pauses, [2, 21, 56, 123, 254, 513, 1028, 2055, 4106, 6157]);
  });

  it('leaves alone a worker that waits, has a backlog, or gets batches', () => {
    assert.deepEqual([pausesOf(100, () => 1, false), pausesOf(100, () => 5)], [[], []]);
  });
});
