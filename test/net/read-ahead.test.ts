import assert from 'node:assert/strict';
import fc from 'fast-check';
import { SpillwayError } from '../../protocols/errors.js';
import { READ_AHEAD_MS } from '../../protocols/limits.js';
import { assignment, groupDetails, lagOf, nextBatch, publishNumbers } from '../groups/support.js';
import { range, sorted, TWO_SHARDS } from '../groups/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { payloadsOf } from '../support/reading.js';
import { failure, until } from '../support/sandbox.js';
import { useNetwork } from './support.js';

const BATCH = 10;
/** By this many polls, a reader has batches that it has not asked for. */
const AHEAD = 24;

describe('a reader with a backlog', () => {
  const net = useNetwork();
  let sw, clock, client, jobs;
  const begin = async (count, { queue, ...config } = {}) => {
    sw = await net.serve({ queue: { poll_max_batch: BATCH, ...queue }, ...config });
    clock = new ManualClock();
    client = await net.connect(sw.url, { clock });
    jobs = client.queue('jobs');
    await publishNumbers(jobs, count);
  };
  const delivered = () => sw.system.meters.queues.get('jobs').delivered;
  const polls = async (reader, count, each = () => {}) => {
    const batches = [];
    while (batches.length < count) {
      batches.push(await nextBatch(reader));
      await each(batches.at(-1));
    }
    return batches;
  };
  const committing = (batch) => batch.commit();
  const uncommitted = () => groupDetails(sw).members[0].uncommitted;

  describe('as a subscriber', () => {
    it('gets the batches that single polls would, from far fewer requests', async () => {
      await begin(1005);
      const remote = await polls(jobs.subscribe(), 101);
      const { calls } = sw.system.meters.methods.find(({ method }) => method === 'poll');
      assert(calls.reduce((sum, count) => sum + count) < 30);
      let from;
      for (const batch of remote) {
        assert.deepEqual(batch, await sw.queue('jobs').subscribe({ from }).poll());
        from = batch.cursor;
      }
    });

    it('is still sent several where they stop at the limit of bytes', async () => {
      await begin(0);
      for (let count = 0; count < 10; count++)
        await jobs.publishBatch(range(100).map(() => ({ payload: Buffer.alloc(100_000) })));
      await polls(jobs.subscribe(), 90);
      const { calls } = sw.system.meters.methods.find(({ method }) => method === 'poll');
      assert(calls.reduce((sum, count) => sum + count) < 40);
    });

    it('can go on from the cursor of any batch, over several shards', async () => {
      await begin(400, { sharding: TWO_SHARDS });
      const seen = [];
      for (const batch of await polls(jobs.subscribe(), 39)) {
        seen.push(...payloadsOf(batch));
        const rest = sw.queue('jobs').subscribe({ from: batch.cursor });
        const others = (await polls(rest, 40 - seen.length / BATCH)).flatMap(payloadsOf);
        assert.deepEqual(sorted([...seen, ...others]), range(400));
      }
    });

    it('waits for poll_min_batch at the end of the backlog', async () => {
      await begin(193, { queue: { poll_min_batch: 5, poll_batch_timeout: 600 } });
      const subscription = jobs.subscribe();
      await polls(subscription, 19);
      const last = subscription.poll();
      await publishNumbers(jobs, 2, { first: 193 });
      assert.deepEqual(payloadsOf(await last), range(5, 190));
    });

    for (const [whose, purge] of Object.entries({
      'its own purge at once': () => jobs.purge(),
      "another's purge soon": () =>
        sw
          .queue('jobs')
          .purge()
          .then(() => clock.advance(READ_AHEAD_MS)),
    })) {
      it(`sees ${whose}`, async () => {
        await begin(1000);
        const subscription = jobs.subscribe();
        await polls(subscription, AHEAD);
        assert(delivered() > AHEAD * BATCH);
        await purge();
        await assert.rejects(subscription.poll(), failure('CURSOR_EXPIRED'));
      });
    }

    it('is sent nothing ahead while it is slow', async () => {
      await begin(1000);
      await polls(jobs.subscribe(), 30, () => clock.advance(READ_AHEAD_MS / 2));
      assert.equal(delivered(), 30 * BATCH);
    });

    it('is sent nothing ahead that a later publish may delete', async () => {
      await begin(1000, { queue: { deduplication_mode: 'keep_latest' } });
      await polls(jobs.subscribe(), 30);
      assert.equal(delivered(), 30 * BATCH);
    });
  });

  describe('as a member', () => {
    it('commits only the batches that it was handed', async () => {
      await begin(1000);
      const member = jobs.joinGroup('g');
      let left = 1000;
      await polls(member, AHEAD, async (batch) => {
        await batch.commit();
        assert.equal(groupDetails(sw).lag, (left -= BATCH));
      });
      assert(uncommitted() > 0);
      assert.equal(await lagOf(jobs), 1000 - AHEAD * BATCH);
      await member.close();
      assert.deepEqual(
        payloadsOf(await nextBatch(jobs.joinGroup('g'))),
        range(BATCH, AHEAD * BATCH),
      );
    });

    it('holds nothing once it has committed and paused', async () => {
      await begin(1000);
      const member = jobs.joinGroup('g');
      await polls(member, AHEAD, committing);
      await clock.advance(READ_AHEAD_MS);
      await until(() => uncommitted() === 0);
      assert.equal(groupDetails(sw).members[0].processingMs, undefined);
      assert.deepEqual(payloadsOf(await member.poll()), range(BATCH, AHEAD * BATCH));
    });

    it('skips nothing if the group refuses to take batches back', async () => {
      await begin(1000);
      const member = jobs.joinGroup('g');
      await polls(member, AHEAD, committing);
      const { link } = client;
      const send = link.send.bind(link);
      const refusal = { type: 'failed', error: new SpillwayError('OVERLOADED', 'Too many.') };
      link.send = (addressed, onReply) =>
        addressed.request.type === 'unread' ? onReply(refusal) : send(addressed, onReply);
      clock.block(2 * READ_AHEAD_MS);
      assert.deepEqual(payloadsOf(await nextBatch(member)), range(BATCH, AHEAD * BATCH));
    });

    it('lets a revoked partition go when its own batch is committed, and no sooner', async () => {
      await begin(0);
      for (const shardingKey of ['other', '1']) {
        const count = shardingKey === 'other' ? 245 : 500;
        await jobs.publishBatch(
          range(count).map((payload) => ({ payload })),
          { shardingKey },
        );
      }
      const member = jobs.joinGroup('g');
      const last = (await polls(member, AHEAD)).at(-1);
      const [{ partition }] = last.messages;
      const other = sw.queue('jobs').joinGroup('g');
      await until(() => !member.partitions.includes(partition));
      await client.dump();
      assert.deepEqual(groupDetails(sw).members[0].handingOver, [partition]);
      await last.commit();
      await until(() => assignment(sw)[1].includes(partition));
      assert.deepEqual(payloadsOf(await nextBatch(other)), range(5, 240));
    });

    it('is handed each message once and each key in order, as members come, pause and go', async () => {
      const step = fc.tuple(
        fc.constantFrom('read', 'read', 'read', 'pause', 'leave'),
        fc.nat(2),
        fc.integer({ min: 1, max: 40 }),
      );
      await begin(3000, { sharding: TWO_SHARDS });
      let groups = 0;
      const property = fc.asyncProperty(fc.array(step, { minLength: 8 }), async (steps) => {
        const group = `g${groups++}`;
        const members = [];
        const byKey = range(16).map(() => []);
        const read = async (member) => {
          const batch = await member.poll();
          for (const payload of payloadsOf(batch)) byKey[payload % 16].push(payload);
          await batch.commit();
        };
        for (const [action, who, count] of steps) {
          const member = (members[who] ??= jobs.joinGroup(group));
          if (action === 'read') for (let left = count; left > 0; left--) await read(member);
          else if (action === 'pause') await clock.advance(READ_AHEAD_MS);
          else await member.close().then(() => delete members[who]);
        }
        members[0] ??= jobs.joinGroup(group);
        do for (const member of members.flat()) await read(member);
        while ((await lagOf(jobs, group)) > 0);
        await Promise.all(members.flat().map((member) => member.close()));
        assert.deepEqual(
          byKey,
          range(16).map((key) => range(3000).filter((n) => n % 16 === key)),
        );
      });
      await fc.assert(property, { seed: 8, numRuns: 8 });
    });
  });
});

describe('many callers in another process', () => {
  const net = useNetwork();
  const storesOf = async (queue) => {
    const sw = await net.serve({ queue });
    const jobs = (await net.connect(sw.url)).queue('jobs');
    await publishNumbers(jobs, 200);
    let stores = 0;
    sw.system.runtime.tracer.listen(({ type }) => (stores += type === 'store' ? 1 : 0));
    const results = await publishNumbers(jobs, 200);
    assert.deepEqual(
      results.map(({ id }) => id - results[0].id),
      range(200),
    );
    return stores;
  };

  it('publish in two halves that keep their order', async () => {
    assert.equal(await storesOf({}), 2);
  });

  it('share one sync where each publish waits for it', async () => {
    assert.equal(await storesOf({ wal: { mode: 'fsync' } }), 1);
  });
});
