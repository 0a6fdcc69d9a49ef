import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { items, KEY_ON, oneQueue, range, THREE_SHARDS } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';

const lost = failure('CURSOR_INVALID', /copy that was restored/);

describe('a cursor and a restored copy (in one process)', () => {
  const sandbox = useSandbox();
  const at = (name) => join(sandbox().directory, name);
  const copy = (from, to) => cpSync(at(from), at(to), { recursive: true });
  let clock;
  beforeEach(() => void (clock = new ManualClock()));

  /** One run of a program, a second after the last. */
  async function run(name, work, options = {}, config = {}) {
    clock.step(1000);
    const queues = [{ name: 'q', poll_batch_timeout: 0, ...options }];
    const ports = { clock };
    const system = await sandbox().start({ data_dir: at(name), queues, ...config }, { ports });
    const result = await work(system.queue('q'), system);
    await system.close();
    return result;
  }

  const publishAndRead = (count) => async (queue) => {
    await queue.publishBatch(items(range(count)));
    return (await queue.subscribe().poll()).cursor;
  };

  const copiers = {
    'a plain copy': async () => copy('source', 'kept'),
    'a backup': () => run('source', (_, system) => system.backup(at('kept'))),
  };
  for (const [kind, keep] of Object.entries(copiers)) {
    for (const count of [0, 2, 3, 20]) {
      it(`refuses one from an earlier restore of ${kind}, after ${count} new messages`, async () => {
        const older = await run('source', publishAndRead(5));
        await keep();
        copy('kept', 'first');
        const from = await run('first', publishAndRead(3));
        copy('kept', 'second');
        if (count > 0) await run('second', publishAndRead(count));

        await run('second', async (queue) => {
          await assert.rejects(queue.subscribe({ from }).poll(), lost);
          await assert.rejects(queue.joinGroup('new', { from }).poll(), lost);
          assert.deepEqual((await queue.stats()).groups, {});
          assert.deepEqual(await readPayloads(queue, { from: older }), range(count));
        });
      });
    }
  }

  it('refuses one while the publishes that would pass it are being written', async () => {
    await run('source', publishAndRead(1));
    copy('source', 'restored');
    const from = await run('source', publishAndRead(3));
    const faulty = new FaultyDisk();
    clock.step(1000);
    const ports = { clock, disk: faulty.disk };
    const config = oneQueue({}, { data_dir: at('restored') });
    const queue = (await sandbox().start(config, { ports })).queue('q');
    const write = faulty.hold('write', /\.seg$/);
    const publishing = queue.publishBatch(items(range(9)));
    await write.reached;
    await assert.rejects(queue.subscribe({ from }).poll(), lost).finally(() => write.release());
    await publishing;
  });

  it('does not move a group to one from a lost history', async () => {
    await run('source', publishAndRead(1));
    copy('source', 'restored');
    const from = await run('source', publishAndRead(3));
    await run('restored', async (queue) => {
      await queue.publishBatch(items(range(9)));
      const member = queue.joinGroup('g');
      await until(async () => (await queue.stats()).groups.g);
      await member.close();
      await assert.rejects(queue.group('g').seek(from), lost);
      assert.equal((await queue.stats()).groups.g.lag, 10);
    });
  });

  for (const stepMs of [3_600_000, -3_600_000, 2 ** 48]) {
    it(`takes its own over restarts, between which the clock moves by ${stepMs} ms`, async () => {
      const cursors = [];
      for (const round of range(4)) {
        await run('source', async (queue) => {
          await queue.publish({ payload: round });
          clock.step(stepMs);
          cursors.push((await queue.subscribe().poll()).cursor);
          for (const [index, from] of cursors.entries())
            assert.deepEqual(
              await readPayloads(queue, { from }),
              range(round + 1).slice(index + 1),
            );
        });
      }
    });
  }

  it('takes one that was moved past other keys while its reader slept', async () => {
    const waiting = { poll_batch_timeout: 60, poll_min_batch: 1, latency: 0 };
    const shardingKeys = Object.values(KEY_ON);
    const sleepAndWake = async (queue, system) => {
      const asleep = async () => {
        await until(() => nodesOf(system, 'Router')[0].details.polls === 20);
        await clock.advance(0);
      };
      const polls = range(20).map((key) =>
        queue.subscribe({ routingKey: `k${key}`, maxBatch: 1 }).poll(),
      );
      await asleep();
      clock.step(1000);
      for (const shardingKey of shardingKeys) await queue.publish({ payload: 0, shardingKey });
      await asleep();
      for (const key of range(20))
        await queue.publish({ payload: 1, routingKey: `k${key}`, shardingKey: shardingKeys[0] });
      return (await Promise.all(polls)).map(({ cursor }) => cursor);
    };
    const cursors = await run('source', sleepAndWake, waiting, { sharding: THREE_SHARDS });

    const readOn = async (queue) => {
      await queue.publish({ payload: 'next', routingKey: 'next' });
      for (const from of cursors)
        assert.deepEqual(await readPayloads(queue, { from, routingKey: 'next' }), ['next']);
    };
    await run('source', readOn, {}, { sharding: THREE_SHARDS });
  });
});
