import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { mock } from 'node:test';
import { Etcd3 } from 'etcd3';
import { WebSocket } from 'ws';
import { SizeLimit } from '../../actors/shard/upkeep/size-limit.js';
import { startEtcd } from '../../scripts/servers/etcd.js';
import { connect, formatDump } from '../../system/index.js';
import { SUBPROTOCOL } from '../../system/net/wire/frame.js';
import { assignment, drain, groupConfig, lagOf, nextBatch } from '../groups/support.js';
import { publishNumbers, range, sorted } from '../groups/support.js';
import { Proxy } from '../net/proxy.js';
import { HostActor } from '../support/host-actor.js';
import {
  fill,
  items,
  KEY_ON,
  KiB,
  MiB,
  numbersOf,
  oneQueue,
  THREE_SHARDS,
  watch,
} from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { usePostgres } from './postgres.js';

describe('the nodes of a cluster', () => {
  const sandbox = useSandbox();
  const rig = usePostgres(sandbox);
  let nodes, configs;
  const detailsOf = (node) => nodesOf(node, 'Cluster')[0].details;
  const runs = (node) => [...nodesOf(node, 'Shard'), ...nodesOf(node, 'Orchestrator')].length;
  const withGroups = () => nodes.find((node) => nodesOf(node, 'Orchestrator').length > 0);
  const withoutGroups = () => nodes.find((node) => node !== withGroups());

  /** Two nodes, which start at once, and have two of the four roles each. */
  async function begin(more = {}) {
    configs = range(2).map(() => rig.config(groupConfig({ sharding: THREE_SHARDS, ...more })));
    nodes = await Promise.all(
      configs.map((config, index) => sandbox().start(config, { instance: `n${index}` })),
    );
    await until(() =>
      nodes.every((node) => runs(node) === 2 && detailsOf(node).unowned.length === 0),
    );
    return nodes.map((node) => node.queue('jobs'));
  }

  it('give the same queue, with every kind of payload, from any of them', async () => {
    const [one, other] = await begin({ queue: { deduplication_mode: 'keep_first' } });
    const payloads = [Buffer.of(1), 'tëxt', { at: new Date(5), big: 2n ** 70n }, new Map([[1, 2]])];
    const sent = [];
    for (const shardingKey of Object.values(KEY_ON)) {
      for (const [index, payload] of payloads.entries()) {
        const keys = { shardingKey, routingKey: 'r', deduplicationKey: `${index}` };
        const message = { payload, ...keys, metadata: { a: 'b' } };
        const { id, shard } = await one.publish(message);
        assert.deepEqual(await other.publish(message), { id, shard, duplicate: true });
        sent.push({ ...message, id, shard });
      }
    }
    await using client = await connect(nodes[0].url);
    for (const queue of [one, other, client.queue('jobs')]) {
      const read = (await readAll(queue)).sort((left, right) =>
        left.shard.localeCompare(right.shard),
      );
      assert.deepEqual(
        read,
        sent.map((message, index) => ({ ...read[index], ...message })),
      );
      assert.equal((await queue.stats()).messages, 12);
    }
    const { cursor } = await one.subscribe({ maxBatch: 5 }).poll();
    assert.equal((await readAll(other, { from: cursor })).length, 7);
    await other.purge();
    assert.equal((await one.stats()).messages, 0);
  });

  it('wake a waiting subscriber, also after its shard has moved', async () => {
    const queues = await begin({ queue: { poll_batch_timeout: 3600 } });
    const batches = queues[0].subscribe()[Symbol.asyncIterator]();
    for (const leaving of [undefined, nodes[1]]) {
      for (const shardingKey of Object.values(KEY_ON)) {
        const next = batches.next();
        await until(() => nodesOf(nodes[0], 'Router')[0].details.polls === 1);
        await leaving?.close();
        await queues[0].publish({ payload: shardingKey, shardingKey });
        assert.equal((await next).value.messages[0].payload, shardingKey);
      }
    }
  });

  it('wake each of many subscribers for its own key, also after its shard has moved', async () => {
    const queues = await begin({ queue: { poll_batch_timeout: 3600 } });
    const readers = range(8).map((key) => queues[0].subscribe({ routingKey: `k${key}` }));
    const polls = readers.map((reader) => reader.poll());
    await until(() => nodesOf(nodes[0], 'Router')[0].details.polls === 8);
    for (const leaving of [undefined, nodes[1]]) {
      await leaving?.close();
      for (const [key, shardingKey] of Object.values(KEY_ON).entries()) {
        const publisher = queues[leaving ? 0 : 1];
        await publisher.publish({ payload: shardingKey, shardingKey, routingKey: `k${key}` });
        assert.equal((await polls[key]).messages[0].payload, shardingKey);
        polls[key] = readers[key].poll();
      }
    }
    await Promise.all(readers.map((reader) => reader.close()));
    assert((await Promise.all(polls)).every(({ messages }) => messages.length === 0));
  });

  it('share a group, bury and redrive', async () => {
    const queues = await begin();
    const handled = [];
    let failing = true;
    const handler = ({ payload }) => {
      if (failing && payload % 10 === 0) throw new Error('not yet');
      handled.push(payload);
    };
    const workers = queues.map((queue) =>
      queue.consume('g', handler, { retries: 0, deadLetter: 'dead' }),
    );
    await until(() => workers.every(({ partitions }) => partitions.length === 2));
    await publishNumbers(queues[0], 100);
    await until(async () => (await lagOf(queues[1])) === 0);
    failing = false;
    assert.equal(await withoutGroups().queue('jobs').group('g').redrive('dead'), 10);
    await until(() => handled.length === 100);
    assert.deepEqual(sorted(handled), range(100));
    await Promise.all(workers.map((worker) => worker.close()));
    await drain(queues[0], {}, 'other');
    await withoutGroups().queue('jobs').group('other').seek('start');
    assert.equal(await lagOf(queues[0], 'other'), 100);
  });

  it('take raw events where the Orchestrator is not', async () => {
    await begin();
    const host = new HostActor();
    const { refs } = withoutGroups();
    await host.ask(refs.router, { type: 'publish', queue: 'jobs', messages: items(['raw']) });
    const { member } = await host.ask(refs.orchestrator, {
      type: 'join',
      queue: 'jobs',
      group: 'g',
    });
    await until(() => assignment(withGroups())[0]?.length === 4);
    const { messages, offsets } = await host.ask(refs.orchestrator, { type: 'poll', member });
    assert.equal(messages[0].payload, 'raw');
    assert.equal(
      (await host.ask(refs.orchestrator, { type: 'commit', member, offsets })).type,
      'committed',
    );
  });

  it('keep a batch committable, and know the stored groups, when the Orchestrator moves', async () => {
    await begin();
    const [leaving, staying] = [withGroups(), withoutGroups()];
    const jobs = staying.queue('jobs');
    await jobs.publishBatch(items(range(5)), { shardingKey: 'one' });
    await drain(jobs, {}, 'idle');
    const member = jobs.joinGroup('g');
    const batch = await nextBatch(member);
    await leaving.close();
    await jobs.group('idle').seek('start');
    await batch.commit();
    assert.deepEqual([await lagOf(jobs), await lagOf(jobs, 'idle')], [0, 5]);
  });

  it("do not trouble a worker's user with a commit whose reply was lost between them", async () => {
    const proxy = await Proxy.to();
    try {
      const config = rig.config(groupConfig());
      config.cluster.advertise = proxy.url;
      const owner = await sandbox().start(config);
      proxy.target = owner.url;
      await owner.queue('jobs').publish({ payload: 'first' });
      await until(() => runs(owner) === 2);
      const other = await rig.start(groupConfig());
      await until(() => runs(other) === 1 && detailsOf(other).unowned.length === 0);
      assert.equal(nodesOf(owner, 'Orchestrator').length, 1);
      const [errors, handled] = [[], []];
      const handler = ({ payload }) => {
        proxy.holding.replies = payload === 'first';
        handled.push(payload);
      };
      const onError = (error) => errors.push(error);
      const worker = other.queue('jobs').consume('g', handler, { onError });
      await until(async () => handled.length === 1 && (await lagOf(owner.queue('jobs'))) === 0);
      proxy.cut();
      await owner.queue('jobs').publish({ payload: 'second' });
      await until(() => handled.length === 2);
      await worker.close();
      assert.deepEqual({ errors, handled }, { errors: [], handled: ['first', 'second'] });
      await Promise.all([other.close(), owner.close()]);
    } finally {
      proxy.close();
    }
  });

  it('refuse the commit of an Orchestrator whose term has passed', async () => {
    await begin();
    const note = { type: 'groupDeleted', name: 'g' };
    const record = (node) =>
      node.system.runtime.request(node.system.topology.queues.get('jobs').shards[0], {
        type: 'record',
        note,
      });
    await record(withGroups());
    await assert.rejects(
      record(withoutGroups()),
      failure('FENCED', /Another node runs the groups/),
    );
  });

  it('hold a queue to max_bytes together', async () => {
    const [jobs] = await begin({
      queue: { retention: { max_bytes: 10_000, overflow: 'drop_oldest' } },
    });
    const payload = Buffer.alloc(1000);
    await jobs.publishBatch(items(Array(9).fill(payload)), { shardingKey: KEY_ON.a });
    const onShard = async (name) =>
      (await readAll(jobs)).filter(({ shard }) => shard === name).length;
    // Of b and c, at least one is on another node than a.
    await until(async () => {
      for (const shardingKey of [KEY_ON.b, KEY_ON.c]) await jobs.publish({ payload, shardingKey });
      return (await onShard('a')) === 0 && (await jobs.stats()).bytes <= 10_000;
    });
    assert((await jobs.stats()).bytes > 8000);
  });

  it('drop an excess that no publish has seen, and no more', async () => {
    const [jobs] = await begin({
      queue: { retention: { max_bytes: 10_000, overflow: 'drop_oldest' } },
    });
    const batch = items(Array(9).fill(Buffer.alloc(1000)));
    await Promise.all(
      Object.values(KEY_ON).map((shardingKey) => jobs.publishBatch(batch, { shardingKey })),
    );
    await until(async () => (await jobs.stats()).bytes <= 10_000);
    assert.equal((await jobs.stats()).messages, 9);
  });

  it("take a publish while a reload has raised only the other node's max_bytes", async () => {
    const limited = (max_bytes) => ({ retention: { max_bytes, overflow: 'drop_oldest' } });
    const [jobs] = await begin({ queue: limited(10_000) });
    const { queues } = groupConfig({ queue: limited('1MB') });
    await nodes[1].reload(sandbox().config({ ...configs[1], queues }));
    const [low, high] = nodes.map((node) => KEY_ON[nodesOf(node, 'Shard')[0].path.at(-1)]);
    const dropOldest = mock.method(SizeLimit.prototype, 'dropOldest');
    await jobs.publishBatch(items(Array(20).fill(Buffer.alloc(1000))), { shardingKey: high });
    await until(async () => {
      await jobs.publish({ payload: 'new', shardingKey: low });
      return dropOldest.mock.callCount() > 1;
    });
    assert.equal((await readAll(jobs, { shardingKey: high })).length, 20);
  });

  for (const [who, leaver] of Object.entries({
    'the groups': withGroups,
    'only shards': withoutGroups,
  })) {
    it(`keep the groups of a queue with no journal when the node with ${who} leaves`, async () => {
      await begin({ queue: { wal: { mode: 'none' } } });
      const leaving = leaver();
      const jobs = nodes.find((node) => node !== leaving).queue('jobs');
      const failing = jobs.consume('g', () => assert.fail(), { retries: 0, deadLetter: 'dead' });
      await publishNumbers(jobs, 30);
      await until(async () => (await lagOf(jobs)) === 0);
      await failing.close();
      assert.equal(await jobs.group('g').redrive('dead'), 30);

      await leaving.close();
      await jobs.purge();
      await publishNumbers(jobs, 60);
      await until(async () => (await lagOf(jobs)) === 60, { pauseMs: 10 });
      assert.equal(await jobs.group('g').redrive('dead'), 0);
    });
  }

  it('read cold messages from their own disk, and from PostgreSQL where that has none', async () => {
    const spilling = { max_total_size: '16MiB' };
    const node = await rig.start(oneQueue({ storage: 'disk' }, { spilling }));
    const queue = node.queue('q');
    const spilled = () => nodesOf(node, 'QueueShard')[0].details.spilledBytes;
    await fill(queue, range(100), 64 * KiB, 2);
    const { cursor: from } = await queue.subscribe({ from: 'end' }).poll();
    // The last 4 MiB stay in RAM, and the copies of the 4 MiB before them push older ones out.
    await fill(queue, range(100, 100), 64 * KiB, 2);
    assert(spilled() > 3 * MiB && spilled() <= 4 * MiB, `${spilled()} bytes are spilled`);
    await rig.server.query('alter table spillway.frames rename to hidden');
    assert.deepEqual(numbersOf(await readAll(queue, { from, maxBatch: 1 })), range(100, 100));
    await assert.rejects(readAll(queue), failure('IO_ERROR'));
    await rig.server.query('alter table spillway.hidden rename to frames');
    assert.deepEqual(numbersOf(await readAll(queue)), range(200));
    await queue.purge();
    await until(() => spilled() === 0 && nodesOf(node, 'SpillingService')[0].details.blobs === 0);
  });

  it('take a new queue by a reload of each, and delete one', async () => {
    await begin();
    const reload = (queues) =>
      Promise.all(
        nodes.map((node, index) => node.reload(sandbox().config({ ...configs[index], queues }))),
      );
    const added = { name: 'added', poll_batch_timeout: 0 };
    await reload([added]);
    await publishNumbers(nodes[0].queue('added'), 20);
    assert.deepEqual(sorted(await readPayloads(nodes[1].queue('added'))), range(20));
    await assert.rejects(
      nodes[0].deleteQueue('added'),
      failure('INVALID_REQUEST', /another node runs/),
    );
    await reload([]);
    await nodes[0].deleteQueue('added');
    await reload([added]);
    assert.deepEqual(await readPayloads(nodes[1].queue('added')), []);
    for (const node of nodes)
      assert.doesNotMatch(await node.metrics(), /published_total\{queue="added"\} [1-9]/);
    const resharded = sandbox().config({ ...configs[0], sharding: {} });
    await assert.rejects(nodes[0].reload(resharded), failure('LAYOUT_CHANGED'));
  });

  it('show who has what in the dump, the page and the metrics, and no token', async () => {
    await begin();
    const text = formatDump(nodes[0].dump());
    assert.match(text, /cluster \[Cluster\] this is n0, nodes 2/);
    assert.match(text, new RegExp(`node n1: ${nodes[1].url}, (orchestrator|shard .), shard .`));
    assert.match(await (await fetch(`${nodes[0].url}/view.json`)).text(), /node n1/);
    const metrics = await nodes[1].metrics();
    assert.equal(metrics.match(/^spillway_cluster_owner\{role=".*",node="n."\} 1$/gm).length, 4);
    assert.match(metrics, /cluster_nodes 2\n[^]*cluster_unowned_roles 0\n[^]*cluster_etcd_up 1/);
    const rules = readFileSync(new URL('../../config/alerts.yml', import.meta.url), 'utf8');
    for (const name of rules.match(/spillway_cluster_\w+/g)) assert(metrics.includes(`\n${name} `));
    assert.deepEqual(nodes[0].dump().diagnosis, []);
    assert.doesNotMatch(JSON.stringify(detailsOf(nodes[0])), /token/);
  });

  it('work with credentials and without listen, and let nobody pass for a node', async () => {
    const credentials = { users: { admin: { password: 'p', roles: ['super'] } } };
    const [jobs] = await begin({ credentials, listen: undefined });
    await publishNumbers(jobs, 20);
    assert.deepEqual(sorted(await drain(withoutGroups().queue('jobs'))), range(20));
    const [{ url }] = detailsOf(nodes[0]).nodes;
    assert.equal(nodes[0].url, undefined);
    await assert.rejects(connect(url, { user: 'admin', password: 'p' }), failure('FORBIDDEN'));
    const headers = { authorization: 'Bearer guess' };
    await assert.rejects(
      once(new WebSocket(url, SUBPROTOCOL, { headers }), 'open'),
      /response: \d+/,
    );
  });

  it('let a worker wait for a queue that the other nodes have yet to get', async () => {
    await begin();
    const [early, late] = [withoutGroups(), withGroups()];
    const add = (node) =>
      node.reload(sandbox().config({ ...configs[nodes.indexOf(node)], queues: ['added'] }));
    await add(early);
    const codes = [];
    const worker = early
      .queue('added')
      .consume('g', () => {}, { onError: ({ code }) => codes.push(code) });
    await until(() => codes.length > 0);
    await add(late);
    await Promise.race([worker.done, until(() => worker.partitions.length === 4)]);
    assert.equal(codes[0], 'UNAVAILABLE');
  });

  it('tell of a node with other queues, which acknowledges nothing that it would lose', async () => {
    const config = (queue) => rig.config(groupConfig({ sharding: THREE_SHARDS, queue }));
    const durable = await sandbox().start(config(), { instance: 'durable' });
    const odd = await sandbox().start(config({ wal: { mode: 'none' } }), { instance: 'odd' });
    await until(() => runs(odd) === 2 && detailsOf(durable).unowned.length === 0);
    assert.match(durable.dump().diagnosis.join(), /configured otherwise on "odd"/);
    const acknowledged = [];
    for (const shardingKey of Object.values(KEY_ON)) {
      await durable
        .queue('jobs')
        .publish({ payload: shardingKey, shardingKey })
        .then(
          () => acknowledged.push(shardingKey),
          failure('UNAVAILABLE', /wal\.mode: none.*"odd"/),
        );
    }
    assert(acknowledged.length > 0 && acknowledged.length < 3);
    await odd.close();
    assert.deepEqual((await readPayloads(durable.queue('jobs'))).sort(), acknowledged.sort());
  });

  it('tell of other retention until every node has been reloaded', async () => {
    await begin();
    const { queues } = groupConfig({ queue: { retention: { max_age: 3600 } } });
    const reload = (index) => nodes[index].reload(sandbox().config({ ...configs[index], queues }));
    await reload(0);
    await until(() => /configured otherwise on "n0"/.test(nodes[1].dump().diagnosis));
    await reload(1);
    await until(() => nodes.every((node) => node.dump().diagnosis.length === 0));
  });

  it('leave the publishes of a client to the next node, when one stops while PostgreSQL is down', async () => {
    await begin();
    let lost = false;
    const logger = { info() {}, warn: () => (lost = true), error() {} };
    await using client = await connect([nodes[0].url, nodes[1].url], { logger });
    await publishNumbers(client.queue('jobs'), 20);
    await rig.server.kill();
    const publishing = watch(publishNumbers(client.queue('jobs'), 20, { first: 20 }));
    await until(() => nodes.every((node) => !detailsOf(node).postgres), { pauseMs: 2 });
    const closing = nodes[0].close().catch(() => {});
    await until(() => lost || publishing.state !== 'pending', { pauseMs: 2 });
    await rig.server.restart();
    await until(() => publishing.state !== 'pending', { pauseMs: 2 });
    assert.equal(publishing.state, 'resolved', publishing.value.message);
    assert.deepEqual(sorted(await readPayloads(client.queue('jobs'))), range(40));
    await closing;
  });

  it('go on with their groups after etcd has come back empty', async () => {
    const [old, empty] = await Promise.all([startEtcd(), startEtcd()]);
    const proxy = await Proxy.to(old.endpoints[0]);
    try {
      // So many revisions that the new etcd cannot catch up by itself.
      const admin = new Etcd3({ hosts: old.endpoints });
      await Promise.all(range(3000).map((number) => admin.put('other').value(number)));
      admin.close();
      const config = rig.config(groupConfig());
      config.cluster.etcd.endpoints = [proxy.url];
      const node = await sandbox().start(config);
      await publishNumbers(node.queue('jobs'), 10);
      assert.equal((await drain(node.queue('jobs'))).length, 10);
      const taken = () =>
        sandbox().logs.filter(({ message }) => /taken a role/.test(message)).length;
      proxy.target = empty.endpoints[0];
      proxy.cut();
      await until(() => taken() >= 4, { pauseMs: 2 });
      const handled = [];
      await using worker = node.queue('jobs').consume('g', ({ payload }) => handled.push(payload));
      await publishNumbers(node.queue('jobs'), 10, { first: 10 });
      await Promise.race([worker.done, until(() => handled.length >= 10, { pauseMs: 2 })]);
      assert(taken() < 20, `${taken()} roles taken`);
      await node.close();
    } finally {
      proxy.close();
      await Promise.all([old.stop(), empty.stop()]);
    }
  });

  it('go on through one that is cut off from etcd', async () => {
    const config = () => rig.config(groupConfig({ sharding: THREE_SHARDS }));
    const [connected, apart] = [config(), config()];
    const proxy = await Proxy.to(apart.cluster.etcd.endpoints[0]);
    Object.assign(apart.cluster, {
      lease_ttl: 2,
      etcd: { ...apart.cluster.etcd, endpoints: [proxy.url] },
    });
    try {
      const cutOff = await sandbox().start(apart);
      await until(() => runs(cutOff) === 4);
      const other = await sandbox().start(connected);
      const handled = [];
      cutOff.queue('jobs').consume('g', ({ payload }) => handled.push(payload));
      await until(() => runs(other) === 2 && detailsOf(cutOff).unowned.length === 0);
      proxy.refusing = true;
      proxy.cut();
      await until(() => runs(other) === 4 && !detailsOf(cutOff).etcd, { pauseMs: 2 });
      await other.queue('jobs').stats();
      await publishNumbers(cutOff.queue('jobs'), 40);
      await until(() => new Set(handled).size === 40 && runs(cutOff) === 0);
      proxy.refusing = false;
      await cutOff.close();
    } finally {
      proxy.close();
    }
  });

  it('say that PostgreSQL is down', async () => {
    const node = await rig.start();
    await node.queue('q').publish({ payload: 0 });
    await rig.server.kill();
    const publishing = node.queue('q').publish({ payload: 1 });
    await until(() => /PostgreSQL has answered no request/.test(node.dump().diagnosis), {
      pauseMs: 2,
    });
    assert.match(await node.metrics(), /cluster_postgres_up 0/);
    await rig.server.restart();
    await publishing;
    assert.deepEqual(node.dump().diagnosis, []);
  });

  it('say which node cannot be reached', async () => {
    const first = await sandbox().start(rig.config(groupConfig({ sharding: THREE_SHARDS })));
    const config = rig.config(groupConfig({ sharding: THREE_SHARDS }));
    // It names the first node's port, whose token is another.
    config.cluster.advertise = first.url;
    const second = await sandbox().start(config, { instance: 'hidden' });
    await until(() => runs(second) === 2);
    const publishing = publishNumbers(first.queue('jobs'), 20);
    await until(() => /Could not connect to the node "hidden"/.test(first.dump().diagnosis));
    assert(sandbox().logs.some(({ message }) => /"hidden".*cluster\.advertise/.test(message)));
    await second.close();
    await publishing;
  });
});
