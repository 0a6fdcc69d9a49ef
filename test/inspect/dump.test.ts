import assert from 'node:assert/strict';
import stringWidth from 'string-width';
import { formatDump } from '../../system/index.js';
import { groupConfig, nextBatch, range } from '../groups/support.js';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { shards } from './support.js';

describe('the dump', () => {
  const sandbox = useSandbox();

  it('is plain JSON, with no payload, key, metadata or password', async () => {
    const credentials = { users: { ann: { password: 'secret-password' } } };
    const sw = await sandbox().start(groupConfig({ credentials }));
    const keys = { routingKey: 'secret-r', shardingKey: 'secret-s', deduplicationKey: 'secret-d' };
    const message = { payload: 'secret-payload', metadata: { secret: 'secret' }, ...keys };
    await sw.queue('jobs').publish(message);
    await assert.rejects(sw.queue('jobs').publish(message), failure('DUPLICATE'));
    await nextBatch(sw.queue('jobs').joinGroup('g', { routingKey: 'secret-r' }));
    await sw.spill.open('s').put('secret-id', Buffer.from('secret-blob'));
    const dump = sw.dump();
    assert.deepEqual(JSON.parse(JSON.stringify(dump)), dump);
    assert.doesNotMatch(JSON.stringify(dump) + formatDump(dump), /secret/);
    assert.match(formatDump(dump), /^Nothing is stuck\.\nMemory: .* of 256 MiB \(green\)/);
    assert.match(formatDump(dump), /member \S+: partitions 0-3, uncommitted 1\n/);
    assert.match(formatDump(dump), /jobs \[QueueShard\] messages 1, ids 1-1, RAM .*, disk /);
  });

  it('shows the mailbox of an actor that takes no letters', async () => {
    const [clock, faulty] = [new ManualClock(), new FaultyDisk()];
    const sw = await sandbox().start({ queues: ['q'] }, { ports: { clock, disk: faulty.disk } });
    await sw.queue('q').publish({ payload: 0 });
    const hold = faulty.hold('list', /q/);
    crashActor(sw, 'spillway/core-1/q');
    await clock.advance(10);
    await hold.reached;
    const published = sw.queue('q').publish({ payload: 1 });
    await clock.advance(3000);
    const [[shard], text] = [nodesOf(sw, 'QueueShard'), formatDump(sw.dump())];
    hold.release();
    await published;
    assert.deepEqual(
      [shard.status, shard.mailbox, shard.mailboxAgeMs, shard.restarts, shard.waiting.actor],
      ['starting', 1, 3000, 1, 'spillway/files'],
    );
    assert.match(text, /^! The disk does not answer: spillway\/files has waited 3 s/);
    assert.match(text, /q \[QueueShard\] STARTING, .*mailbox 1 \(3 s\), restarts 1,/);
  });

  it('fits 100 columns and steers no terminal, whatever the names', async () => {
    const names = [
      '注文'.repeat(100),
      '👩‍👩‍👧'.repeat(30),
      'x'.repeat(255),
      'a\n\u001b[2J\u202e\u009b\tb',
    ];
    const queues = names.map((name) => ({ name, retention: { max_bytes: 1000 } }));
    const sw = await sandbox().start({ queues });
    for (const name of [...names, ...names]) {
      sw.memory.reserve(name).tryGrow(1);
      sw.queue(name).joinGroup(name);
      await sw
        .queue(name)
        .publish({ payload: Buffer.alloc(700) })
        .catch(failure('QUEUE_FULL'));
    }
    const text = formatDump(sw.dump());
    assert.match(text, /QUEUE_FULL/);
    assert.match(text, /a\\u000a\\u001b\[2J\\u202e\\u009b\\u0009b \[QueueShard\]/);
    assert.match(text, /─ (👩‍👩‍👧){24}… \[QueueShard\]/u);
    for (const line of text.split('\n')) {
      assert(stringWidth(line) <= 100, line);
      assert.doesNotMatch(line, /[\p{Cc}\p{Bidi_Control}]|\s$/u);
    }
  });

  it('folds a large tree, and keeps the troubled and the busy in sight', async () => {
    const clock = new ManualClock();
    const config = {
      queues: range(20).map((n) => `q${n}`),
      sharding: shards(15),
      wal: { mode: 'none' },
    };
    const sw = await sandbox().start(config, { ports: { clock } });
    const { shard } = await sw.queue('q17').publish({ payload: 1 });
    crashActor(sw, 'spillway/s9/q18');
    await clock.advance(0);
    const text = formatDump(sw.dump());
    assert.equal(nodesOf(sw, 'QueueShard').length, 300);
    assert(text.split('\n').length < 100, text);
    assert.match(text, /q18 \[QueueShard\] RESTARTING/);
    assert.match(text, new RegExp(`${shard} \\[Shard\\][^…]*q17 \\[QueueShard\\] messages 1,`));
    assert.match(text, /└─ … 16 more\n└─ … 3 more$/);
    for (const name of ['router', 'orchestrator', 'memory', 'files', 'spilling']) {
      assert.match(text, new RegExp(`^├─ ${name} `, 'm'));
    }
  });

  it('shows a failing handler before the groups that are only idle', async () => {
    const sw = await sandbox().start({ queues: ['q'], orchestrator: { rebalance_timeout: 0 } });
    const queue = sw.queue('q');
    await queue.publish({ payload: 1 });
    for (const number of range(20)) {
      await using member = queue.joinGroup(`idle${number}`, { minBatch: 1 });
      await member.poll();
    }
    queue.consume('stuck', () => assert.fail(), { retries: 0 });
    const groups = () => nodesOf(sw, 'ConsumerGroup').map(({ details }) => details);
    await until(
      () =>
        groups().every(({ lag }) => lag === 1) &&
        groups().some(({ members }) => members[0]?.troubles?.length),
      { pauseMs: 2 },
    );
    assert.match(formatDump(sw.dump()), /q\.stuck \[ConsumerGroup\]/);
  });

  it('works after a close', async () => {
    const sw = await sandbox().start({ queues: ['q'] });
    await sw.close();
    assert.match(formatDump(sw.dump()), /spillway \[Spillway\] STOPPED$/);
  });
});
