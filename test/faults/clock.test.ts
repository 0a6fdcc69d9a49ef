import assert from 'node:assert/strict';
import { SystemClock } from '../../system/adapters/clock.js';
import { items, startQueue } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { useSandbox } from '../support/sandbox.js';

const DAY_MS = 86_400_000;

/** The real clock, but for its wall time. */
class SteppingClock extends SystemClock {
  offsetMs = 0;

  now() {
    return super.now() + this.offsetMs;
  }
}

describe('a wall clock that steps', () => {
  const sandbox = useSandbox();

  it('back holds up no poll, and makes no timestamp fall, even across a restart', async () => {
    const clock = new SteppingClock();
    const options = { poll_batch_timeout: 0.01, retention: { max_age: 3600 } };
    const first = await startQueue(sandbox(), options, {}, { clock });
    await first.queue.publish({ payload: 1 });
    clock.offsetMs = -DAY_MS;
    await first.queue.publish({ payload: 2 });
    assert.deepEqual(await readPayloads(first.queue), [1, 2]);
    const { queue } = await first.restart();
    await queue.publish({ payload: 3 });
    const times = (await readAll(queue)).map(({ timestamp }) => timestamp);
    assert.deepEqual(times, [times[0], times[0], times[0]]);
  });

  it('forward evicts no member, and drops only what max_age then covers', async () => {
    const clock = new SteppingClock();
    const { queue } = await startQueue(sandbox(), { retention: { max_age: 3600 } }, {}, { clock });
    await queue.publishBatch(items([1, 2]));
    const member = queue.joinGroup('group');
    const { value: batch } = await member[Symbol.asyncIterator]().next();
    clock.offsetMs = DAY_MS;
    await queue.publish({ payload: 3 });
    await batch.commit();
    assert.deepEqual(await readPayloads(queue), [3]);
  });
});
