import assert from 'node:assert/strict';
import { cpSync, renameSync, rmSync } from 'node:fs';
import { MIN_PRODUCERS, PRODUCER_MEMORY_MS, PRODUCER_WINDOW } from '../../protocols/limits.js';
import { assignment, gate, lagOf, nextBatch, publishNumbers, range } from '../groups/support.js';
import { groupDetails, sorted } from '../groups/support.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { items, removeIndex, THREE_SHARDS, watch } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until } from '../support/sandbox.js';
import { useNetwork } from './support.js';

describe('a client that loses its connection', () => {
  const net = useNetwork();
  let sw, proxy, client, jobs;
  const begin = async (config, options, serverOptions) => {
    sw = await net.serve(config, serverOptions);
    proxy = await net.proxy(sw.url);
    client = await net.connect(proxy.url, options);
    jobs = client.queue('jobs');
  };
  const stored = (count) => until(async () => (await sw.queue('jobs').stats()).messages === count);
  /** The client finds the new server only once this has returned. */
  const restart = async (config, between, options) => {
    proxy.refusing = true;
    proxy.cut();
    await sw.close();
    await between?.();
    sw = await net.serve(config, options);
    Object.assign(proxy, { target: sw.url, refusing: false });
  };

  describe('after a publish', () => {
    const mixed = () => [
      ...range(7).map((payload) => jobs.publish({ payload })),
      jobs.publish({ payload: 7, deduplicationKey: 'once' }),
      jobs.publishBatch(items([8, 9]), { shardingKey: 'test' }),
      jobs.publish({ payload: 'again', deduplicationKey: 'once' }).catch(({ code }) => code),
    ];

    for (const [how, interrupt] of Object.entries({
      'on the same server': () => proxy.cut(),
      'after a restart': () => restart({ sharding: THREE_SHARDS }),
      'after a restart without the index': () =>
        restart({ sharding: THREE_SHARDS }, () => removeIndex(net.sandbox())),
    })) {
      it(`gets the first ids and refusals ${how}, and nothing is stored twice`, async () => {
        await begin({ sharding: THREE_SHARDS });
        proxy.holding.replies = true;
        const publishing = mixed();
        await stored(10);
        await interrupt();
        const results = (await Promise.all(publishing)).flat();
        assert.equal(results.pop(), 'DUPLICATE');
        const messages = await readAll(sw.queue('jobs'));
        assert.deepEqual(
          results,
          messages
            .sort((left, right) => left.payload - right.payload)
            .map(({ id, shard }) => ({ id, shard, duplicate: false })),
        );
      });
    }

    it('is told to publish again what was refused, once later ones are stored', async () => {
      await begin();
      const repeat = () => jobs.publish({ payload: 'once', deduplicationKey: 'once' });
      await repeat();
      proxy.holding.replies = true;
      const refused = assert.rejects(repeat(), failure('UNAVAILABLE', /Publish it again/));
      const between = jobs.stats();
      const later = jobs.publish({ payload: 'later' });
      await stored(2);
      proxy.cut();
      await Promise.all([refused, between, later]);
      await assert.rejects(repeat(), failure('DUPLICATE'));
      assert.deepEqual(await readPayloads(jobs), ['once', 'later']);
    });

    it('stores what never arrived, in order, before what comes later', async () => {
      await begin();
      proxy.holding.requests = true;
      const publishing = [];
      for (const payload of range(PRODUCER_WINDOW + 50)) {
        publishing.push(jobs.publish({ payload }));
        await new Promise(process.nextTick);
      }
      proxy.cut();
      await Promise.all([...publishing, jobs.publish({ payload: 'last' })]);
      assert.deepEqual(await readPayloads(jobs), [...range(PRODUCER_WINDOW + 50), 'last']);
    });

    it('keeps its receipt through new segments and a compaction', async () => {
      await begin({ queue: { deduplication_mode: 'keep_latest' } });
      proxy.holding.replies = true;
      const publishing = jobs.publish({ payload: 'mine' });
      await stored(1);
      const filler = { payload: Buffer.alloc(400_000), deduplicationKey: 'filler' };
      for (let round = 0; round < 12; round++) await sw.queue('jobs').publish(filler);
      await restart({}, () => removeIndex(net.sandbox()));
      assert.equal((await publishing).id, 1);
      await stored(2);
    });

    it('gives up with OUTCOME_UNKNOWN for what it had sent, and UNAVAILABLE for the rest', async () => {
      const clock = new ManualClock();
      await begin({}, { clock, retryTimeout: 2000 });
      proxy.holding.replies = true;
      const sent = watch(jobs.publish({ payload: 'sent' }));
      await stored(1);
      proxy.refusing = true;
      proxy.cut();
      await until(() => !client.link.connected);
      const unsent = watch(jobs.publish({ payload: 'unsent' }));
      await clock.advance(1999);
      assert.deepEqual([sent.state, unsent.state], ['pending', 'pending']);
      await clock.advance(2);
      await until(() => unsent.state !== 'pending');
      assert.deepEqual([sent.value.code, unsent.value.code], ['OUTCOME_UNKNOWN', 'UNAVAILABLE']);
      proxy.refusing = false;
      await until(() => clock.skipPause(500).then(() => client.link.connected));
      assert.deepEqual(await readPayloads(jobs), ['sent']);
    });

    it('is OUTCOME_UNKNOWN where the next server refuses it, or has forgotten the client', async () => {
      const clock = new ManualClock();
      await begin({}, { clock }, { ports: { clock } });
      const reconnected = async () => {
        proxy.refusing = false;
        await until(() => clock.skipPause(500).then(() => client.link.connected));
      };
      proxy.holding.replies = true;
      const forgotten = watch(jobs.publish({ payload: 0 }));
      await stored(1);
      proxy.refusing = true;
      proxy.cut();
      clock.step(PRODUCER_MEMORY_MS);
      for (const payload of range(MIN_PRODUCERS)) {
        await using other = await net.connect(sw.url);
        await other.queue('jobs').publish({ payload });
      }
      await reconnected();
      await until(() => forgotten.state !== 'pending');
      failure('OUTCOME_UNKNOWN', /too many publishers/)(forgotten.value);

      proxy.holding.replies = true;
      const refused = watch(jobs.publish({ payload: 1 }));
      await stored(MIN_PRODUCERS + 2);
      await restart({ queues: ['dead'] });
      await reconnected();
      await until(() => refused.state !== 'pending');
      failure('OUTCOME_UNKNOWN', /no queue "jobs".* may have been stored/)(refused.value);
    });
  });

  it('goes on with a subscription where it was, for however long the server is away', async () => {
    const clock = new ManualClock();
    await begin({}, { clock, retryTimeout: 50 });
    const seen = [];
    const reading = (async () => {
      for await (const { messages } of jobs.subscribe())
        if (seen.push(...messages.map(({ payload }) => payload)) === 3) return;
    })();
    await sw.queue('jobs').publish({ payload: 0 });
    await until(() => seen.length === 1);
    proxy.holding.replies = true;
    await sw.queue('jobs').publish({ payload: 1 });
    await restart({}, () => clock.advance(2000));
    await sw.queue('jobs').publish({ payload: 2 });
    await until(() => clock.skipPause(500).then(() => seen.length === 3));
    await reading;
    assert.deepEqual(seen, [0, 1, 2]);
  });

  it("has its readers' ends fixed once a later stats() has returned", async () => {
    await begin({ sharding: THREE_SHARDS });
    await sw.queue('jobs').publish({ payload: 'before' });
    proxy.refusing = true;
    proxy.cut();
    await until(() => !client.link.connected);
    await using subscription = jobs.subscribe({ from: 'end' });
    await using member = jobs.joinGroup('g', { from: 'end' });
    proxy.refusing = false;
    await jobs.stats();
    await sw.queue('jobs').publish({ payload: 'after' });
    for (const reader of [subscription, member]) {
      const { messages } = await nextBatch(reader);
      assert.deepEqual(
        messages.map(({ payload }) => payload),
        ['after'],
      );
    }
  });

  it('closes its readers and itself at once while there is no server', async () => {
    await begin({}, { clock: new ManualClock() });
    const subscription = jobs.subscribe({ from: 'end' });
    const member = jobs.joinGroup('g');
    const loops = [subscription, member].map((reader) => reader[Symbol.asyncIterator]().next());
    const worker = jobs.consume('w', () => {});
    await jobs.stats();
    proxy.refusing = true;
    proxy.cut();
    await until(() => !client.link.connected);
    const late = jobs.joinGroup('late', { from: 'end' });
    await Promise.all([subscription, member, worker, late].map((reader) => reader.close()));
    assert((await Promise.all(loops)).every(({ done }) => done));
    await client.close();
  });

  it("ends a read until 'end' where a restart has left the queue shorter", async () => {
    const config = { wal: { mode: 'none' } };
    await begin(config);
    await jobs.publishBatch(items(range(20)));
    const subscription = jobs.subscribe({ until: 'end', maxBatch: 5 });
    assert.equal((await subscription.poll()).messages.length, 5);
    await restart(config);
    assert.deepEqual((await subscription.poll()).messages, []);
  });

  describe('as a member', () => {
    const holding = async () => {
      await publishNumbers(sw.queue('jobs'), 20);
      const reasons = [];
      const member = jobs.joinGroup('g', { onRevoked: (_, reason) => reasons.push(reason) });
      return { member, reasons, batch: await nextBatch(member) };
    };

    for (const [how, interrupt] of Object.entries({
      'a cut': () => proxy.cut(),
      'a cut that the server does not notice': () => proxy.cutClients(),
      'a restart': () => restart(),
    })) {
      it(`joins again, and commits the batch that it has, after ${how}`, async () => {
        await begin();
        const { member, reasons, batch } = await holding();
        await interrupt();
        await until(() => reasons.length > 0 && member.partitions.length === 4);
        await batch.commit();
        await sw.queue('jobs').publish({ payload: 'next' });
        assert.deepEqual((await nextBatch(member)).messages[0].payload, 'next');
        assert.deepEqual([reasons, assignment(sw)], [['disconnected'], [range(4)]]);
      });
    }

    it('learns that a commit whose reply was lost is stored', async () => {
      await begin();
      const { batch } = await holding();
      proxy.holding.replies = true;
      const committing = batch.commit();
      await until(async () => (await lagOf(sw.queue('jobs'))) === 0);
      proxy.cut();
      await committing;
    });

    for (const [what, meanwhile] of Object.entries({
      async 'another member has had its partitions'() {
        await using other = sw.queue('jobs').joinGroup('g');
        await nextBatch(other);
      },
      'its group was sought': () => sw.queue('jobs').group('g').seek('start'),
      async 'the server has other data'() {
        await restart({}, () => rmSync(net.sandbox().dataDir, { recursive: true }));
        proxy.refusing = true;
        await publishNumbers(sw.queue('jobs'), 20);
      },
    })) {
      it(`is FENCED if ${what} meanwhile`, async () => {
        await begin();
        const { batch } = await holding();
        proxy.refusing = true;
        proxy.cut();
        await until(() => assignment(sw).length === 0);
        await meanwhile();
        proxy.refusing = false;
        await assert.rejects(batch.commit(), failure('FENCED', /connection was lost/));
        assert.equal(await lagOf(sw.queue('jobs')), 20);
      });
    }

    for (const count of [5, 50]) {
      it(`is FENCED if the server comes back from an older copy, with ${count} new messages`, async () => {
        const { dataDir } = net.sandbox();
        await begin();
        const member = jobs.joinGroup('g');
        await until(() => member.partitions.length === 4);
        await restart({}, () => cpSync(dataDir, `${dataDir}.copy`, { recursive: true }));
        await publishNumbers(jobs, 20);
        const batch = await nextBatch(member);
        await restart({}, () => {
          rmSync(dataDir, { recursive: true });
          renameSync(`${dataDir}.copy`, dataDir);
        });
        await publishNumbers(sw.queue('jobs'), count);
        await assert.rejects(batch.commit(), failure('FENCED', /restored from a copy/));
        assert.equal(await lagOf(sw.queue('jobs')), count);
      });
    }

    it('keeps its partitions for sync_timeout while it is silent, and no longer', async () => {
      const clock = new ManualClock();
      await begin({ orchestrator: { sync_timeout: 5 } }, {}, { ports: { clock } });
      const member = jobs.joinGroup('g');
      await until(() => clock.advance(0).then(() => member.partitions.length === 4));
      proxy.holding.requests = true;
      await clock.advance(4500);
      assert.equal(assignment(sw).length, 1);
      await clock.advance(1500);
      assert.equal(assignment(sw).length, 0);
      proxy.cut();
    });
  });

  it('lets an aborted handler end before its partition goes on, and before close() resolves', async () => {
    await begin();
    await sw.queue('jobs').publishBatch(items(['A', 'B']), { shardingKey: 'one' });
    const calls = [];
    const handler = ({ payload }, { signal }) =>
      new Promise((end) => calls.push({ payload, signal, end }));
    const worker = jobs.consume('g', handler);
    await until(() => calls.length === 1);
    proxy.cut();
    await until(() => calls[0].signal.aborted && groupDetails(sw).members[0]?.uncommitted === 2);
    await jobs.stats();
    assert.equal(calls.length, 1);
    calls[0].end();
    await until(() => calls.length === 2);
    assert.equal(calls[1].payload, 'A');

    const closing = watch(worker.close());
    proxy.cut();
    await until(() => calls[1].signal.aborted && client.link.connected);
    await jobs.stats();
    assert.equal(closing.state, 'pending');
    calls[1].end();
    await until(() => closing.state === 'resolved');
  });

  it("does not trouble a worker's user with a commit whose reply was lost", async () => {
    await begin();
    const [errors, handled] = [[], []];
    const handler = ({ payload }) => {
      proxy.holding.replies = payload === 'first';
      handled.push(payload);
    };
    const worker = jobs.consume('g', handler, { onError: (error) => errors.push(error) });
    await sw.queue('jobs').publish({ payload: 'first' });
    await until(async () => handled.length === 1 && (await lagOf(sw.queue('jobs'))) === 0);
    proxy.cut();
    await sw.queue('jobs').publish({ payload: 'second' });
    await until(() => handled.length === 2);
    await worker.close();
    assert.deepEqual({ errors, handled }, { errors: [], handled: ['first', 'second'] });
  });

  it("keeps a worker from 'end' going when the server comes back with other data", async () => {
    await begin();
    const handled = [];
    const worker = jobs.consume('g', ({ payload }) => handled.push(payload), { from: 'end' });
    await until(() => worker.partitions.length === 4);
    proxy.refusing = true;
    proxy.cut();
    await sw.deleteQueue('jobs');
    await sw.close();
    sw = await net.serve();
    await sw.queue('jobs').publish({ payload: 'before it is back' });
    Object.assign(proxy, { target: sw.url, refusing: false });
    await Promise.race([worker.done, until(() => handled.length > 0)]);
    assert.deepEqual(handled, ['before it is back']);
  });

  it('sends a join again that a closing server has cut short', async () => {
    const faulty = new FaultyDisk();
    await begin({ wal: { mode: 'fsync' } }, {}, { ports: { disk: faulty.disk } });
    const held = faulty.hold('sync', /jobs/);
    const worker = jobs.consume('g', () => {});
    await held.reached;
    const closing = sw.close();
    await until(() => nodesOf(sw, 'Gateway')[0].handled > 1);
    held.release();
    await closing;
    await restart();
    await Promise.race([worker.done, until(() => worker.partitions.length === 4)]);
  });

  it('is not taken for silent while a long upload keeps its syncs back', async () => {
    const clock = new ManualClock();
    sw = await net.serve({}, { ports: { clock } });
    const peer = await net.raw(sw.url);
    await peer.ask('orchestrator', { type: 'join', queue: 'jobs', group: 'g' });
    for (let seconds = 0; seconds < 25; seconds++) {
      await new Promise((sent) => peer.socket.send(Buffer.alloc(2000), { fin: false }, sent));
      await clock.advance(1000);
    }
    assert.equal(assignment(sw).length, 1);
    await clock.advance(15_000);
    assert.equal(assignment(sw).length, 0);
  });

  it('connects anew when the server falls silent, and tries the next URL', async () => {
    const clock = new ManualClock();
    sw = await net.serve();
    proxy = await net.proxy(sw.url);
    const logs = [];
    const log = (_, message) => logs.push(message);
    const logger = { info: log, warn: log, error: log };
    client = await net.connect([proxy.url, sw.url], { clock, logger });
    proxy.holding.requests = proxy.holding.replies = true;
    const publishing = client.queue('jobs').publish({ payload: 1 });
    await until(() => clock.advance(500).then(() => logs.length > 0));
    await until(() => clock.skipPause(500).then(() => logs.length > 1));
    assert.equal((await publishing).id, 1);
    assert.match(logs.join('\n'), /fallen silent\. Connecting again\.\nConnected again\./);
    assert.equal(proxy.connections, 1);
  });

  it("has its workers' handlers waited for by a server that closes, and handles nothing twice", async () => {
    await begin();
    await publishNumbers(sw.queue('jobs'), 40);
    const { opened, open } = gate();
    const handled = [];
    jobs.consume('g', async ({ payload }, { signal }) => {
      handled.push(payload);
      await opened;
      assert(!signal.aborted);
    });
    await until(() => handled.length === 4);
    const closing = watch(sw.close());
    await jobs.publish({ payload: 40 });
    assert.equal(closing.state, 'pending');
    open();
    await until(() => closing.state === 'resolved');
    await restart();
    await until(async () => (await lagOf(sw.queue('jobs'))) === 0);
    assert.deepEqual(sorted(handled), range(41));
  });
});
