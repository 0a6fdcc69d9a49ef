import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { systemPorts } from '../../system/adapters/index.js';
import { formatDump } from '../../system/index.js';
import {
  assignment,
  gate,
  groupConfig,
  lagOf,
  nextBatch,
  publishNumbers,
} from '../groups/support.js';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, filesUnder, nodesOf, until, useSandbox } from '../support/sandbox.js';

const GROUP = 'spillway/orchestrator/jobs.g';

describe('diagnosis', () => {
  const sandbox = useSandbox();
  let clock, faulty, sw;

  async function start(config, ports = {}) {
    [clock, faulty] = [new ManualClock(), new FaultyDisk()];
    sw = await sandbox().start(config, { ports: { clock, disk: faulty.disk, ...ports } });
  }

  it('names a damaged file that a reader has met, and shows no lag that it cannot count', async () => {
    await start(groupConfig());
    for (let round = 0; round < 8; round++)
      await sw.queue('jobs').publish({ payload: Buffer.alloc(100_000), routingKey: 'r' });
    const member = sw.queue('jobs').joinGroup('g', { routingKey: 'r' });
    await until(() => assignment(sw).length === 1);
    await member.close();
    await sw.close();
    const { path } = filesUnder(sandbox().dataDir).find((file) => file.path.endsWith('.seg'));
    writeFileSync(path, readFileSync(path).fill(1, 400_000, 400_008));
    await start(groupConfig());
    await until(() => /lag unknown/.test(formatDump(sw.dump())));
    assert.match(
      sw.dump().diagnosis[0],
      /core-1\/jobs has messages that cannot be read: .*\.seg is damaged/,
    );
    await sw.queue('jobs').purge();
    assert.deepEqual(sw.dump().diagnosis, []);
  });

  it('says why a dead-letter queue does not take a message, and counts that as stuck', async () => {
    await start({
      ...groupConfig(),
      queues: ['jobs', { name: 'dead\u001b', max_message_size: 10 }],
    });
    await sw.queue('jobs').publish({ payload: 1 });
    sw.queue('jobs').consume('g', () => assert.fail(), { retries: 0, deadLetter: 'dead\u001b' });
    await ticking(() =>
      /refuses it with TOO_LARGE, so it is retried for ever/.test(sw.dump().diagnosis),
    );
    const metrics = await sw.metrics();
    assert.match(metrics, /^spillway_group_stuck_messages\{queue="jobs",group="g"\} 1$/m);
    assert.equal(metrics.includes('\u001b'), false);
  });

  /** Waits for work that needs timers to fire, while no time passes. */
  const ticking = (condition) => until(async () => (await clock.advance(0), condition()));

  async function settled(promise) {
    let done = false;
    const watched = promise.finally(() => (done = true));
    watched.catch(() => {});
    await ticking(() => done);
    return watched;
  }

  /** Time passes, and the real disk keeps up with it. */
  async function pass(seconds) {
    for (let second = 0; second < seconds; second++) {
      await clock.advance(1000);
      await ticking(() => nodesOf(sw, 'QueueShard').every(({ waiting }) => !waiting));
    }
  }

  function says(...patterns) {
    const { diagnosis } = sw.dump();
    assert.equal(diagnosis.length, patterns.length, diagnosis.join('\n'));
    patterns.forEach((pattern, index) => assert.match(diagnosis[index], new RegExp(pattern)));
  }

  const recovers = () => ticking(() => sw.dump().diagnosis.length === 0);

  afterEach(() => settled(sw.close()));

  it('follows a publish to the disk that does not answer, past an idle group', async () => {
    await start(groupConfig({ wal: { mode: 'fsync' } }));
    await sw.queue('jobs').publish({ payload: 0 });
    const idle = sw.queue('dead').consume('idle', () => {});
    // The sync that follows its join must be over before time passes without the disk.
    await ticking(() => idle.partitions.length > 0);
    await pass(2);
    const hold = faulty.hold('sync', /jobs/);
    const published = sw.queue('jobs').publish({ payload: 1 });
    await hold.reached;
    await clock.advance(1500);
    says();
    await clock.advance(1500);
    try {
      says(
        '^The disk does not answer: spillway/files/io-\\d has waited 3 s for the disk to sync .*jobs.*\\. ' +
          'Held up by it: spillway/core-1/jobs(, spillway/router)?\\.$',
      );
    } finally {
      hold.release();
    }
    await published;
    await recovers();
  });

  it('follows a spill to the disk that does not answer', async () => {
    await start();
    const hold = faulty.hold('write', /\.part$/);
    const put = sw.spill.open('s').put(1, Buffer.alloc(10));
    await hold.reached;
    await clock.advance(2000);
    const { diagnosis } = sw.dump();
    hold.release();
    assert.match(diagnosis[0], /to write .*\.part\. Held up by it: spillway\/spilling\.$/);
    await put;
    says();
  });

  it('names the shard whose index write does not end', async () => {
    let stalled = false;
    const [reached, held] = [gate(), gate()];
    async function openIndex(directory) {
      const index = await systemPorts().openIndex(directory);
      const put = index.put.bind(index);
      index.put = async (entries) => (stalled && (reached.open(), await held.opened), put(entries));
      return index;
    }
    await start({ queues: ['q'] }, { openIndex });
    await sw.queue('q').publish({ payload: 1 });
    stalled = true;
    const closed = sw.close();
    await reached.opened;
    await clock.advance(4000);
    try {
      says(
        '^The disk does not answer: spillway/core-1/q has waited 4 s for the disk to write the index',
      );
    } finally {
      held.open();
    }
    await closed;
    says();
  });

  it('names a full spill quota', async () => {
    await start({ spilling: { max_total_size: '64KiB' } });
    const store = sw.spill.open('s');
    await store.put(1, Buffer.alloc(50_000));
    await assert.rejects(store.put(2, Buffer.alloc(50_000)), failure('SPILL_LIMIT'));
    await clock.advance(3000);
    says(
      '^spillway/spilling refused its latest write, 3 s ago, with SPILL_LIMIT: .*max_total_size',
    );
    await store.delete(1);
    await store.put(2, Buffer.alloc(50_000));
    says();
  });

  it('names a full queue, until a publish succeeds, a minute has passed or it is deleted', async () => {
    await start({ queues: [{ name: 'q', retention: { max_bytes: 1000 } }, 'other'] });
    const publish = (name) => sw.queue(name).publish({ payload: Buffer.alloc(700) });
    await publish('q');
    await assert.rejects(publish('q'), failure('QUEUE_FULL'));
    await publish('other');
    says('^spillway/core-1/q refused its latest write, 0 ms ago, with QUEUE_FULL: .*max_bytes');
    assert.match(formatDump(sw.dump()), /q \[QueueShard\] refusing with QUEUE_FULL, /);
    await sw.queue('q').purge();
    await publish('q');
    says();
    await assert.rejects(publish('q'), failure('QUEUE_FULL'));
    await pass(60);
    says();
    await assert.rejects(publish('q'), failure('QUEUE_FULL'));
    await sw.deleteQueue('q');
    says();
  });

  it('names a member that sits on a batch, and the hand-over that waits for it', async () => {
    await start(groupConfig());
    const jobs = sw.queue('jobs');
    await publishNumbers(jobs, 40);
    const batch = await settled(nextBatch(jobs.joinGroup('g')));
    await pass(3);
    says();
    await pass(4);
    const sits = `^Member \\S+-1 of ${GROUP} has sat on a batch for [56] s, with 40 messages not committed\\.`;
    says(`${sits}$`);
    jobs.joinGroup('g');
    await ticking(() => /hand-over/.test(sw.dump().diagnosis[0]));
    says(`${sits} The hand-over of partitions \\S+ waits for it\\.$`);
    await settled(batch.commit());
    says();
  });

  it('names a slow handler', async () => {
    await start(groupConfig());
    const [entered, finished] = [gate(), gate()];
    await publishNumbers(sw.queue('jobs'), 1);
    sw.queue('jobs').consume('g', () => (entered.open(), finished.opened));
    await settled(entered.opened);
    await pass(12);
    try {
      says(
        `^A handler of ${GROUP} has run for \\d+ s on one message, in member \\S+, with 1 message not`,
      );
    } finally {
      finished.open();
    }
    await settled(until(async () => (await lagOf(sw.queue('jobs'))) === 0));
    says();
  });

  it("names a handler that keeps failing, but not its error's text", async () => {
    await start(groupConfig());
    let broken = true;
    const { id } = await sw.queue('jobs').publish({ payload: 'secret' });
    const failed = gate();
    function handler({ payload }) {
      failed.open();
      if (broken) throw new TypeError(`bad ${payload}`);
    }
    sw.queue('jobs').consume('g', handler, { retries: 3, backoff: { initial: 1000, max: 1000 } });
    await settled(failed.opened);
    await pass(1);
    says();
    await pass(1);
    const fails = (times) =>
      `^A handler of ${GROUP} has failed ${times} times on message ${id} of partition \\d: it threw TypeError\\.`;
    says(`${fails(3)} It is retried, and holds up its partition\\.$`);
    await pass(1);
    says(`${fails(4)} With no deadLetter queue it is retried for ever`);
    assert.doesNotMatch(JSON.stringify(sw.dump()), /secret/);
    broken = false;
    await pass(1);
    says();
  });

  it('tells a restart from a crash loop, and from a spent budget', async () => {
    await start();
    async function crash(times) {
      for (let count = 0; count < times; count++) {
        crashActor(sw, 'spillway/memory');
        await clock.advance(1000);
      }
    }
    crashActor(sw, 'spillway/memory');
    await clock.advance(0);
    says('^spillway/memory is restarting: crashed by a test\\.$');
    await clock.advance(1000);
    says();
    await crash(2);
    says('^spillway/memory is in a crash loop, with 3 restarts: crashed by a test\\.$');
    await crash(8);
    says('crash loop, with 10 restarts: crashed by a test\\. It has spent its restarts');
    await clock.advance(61_000);
    says();
  });

  it('names members without partitions, and a backlog without members', async () => {
    await start(groupConfig({ orchestrator: { partitions: 2, rebalance_timeout: 2 } }));
    const jobs = sw.queue('jobs');
    const members = [1, 2, 3].map(() => jobs.joinGroup('g'));
    await ticking(() => assignment(sw).length === 3);
    says(`^The members of ${GROUP} hold no partitions yet: they wait for rebalance_timeout`);
    await pass(2);
    says(`^${GROUP} has no partition for 1 of its 3 members: orchestrator.partitions makes only 2`);
    await members.pop().close();
    await pass(2);
    says();
    await Promise.all(members.map((member) => member.close()));
    await publishNumbers(jobs, 5);
    says(`^${GROUP} has no members, and 5 messages to consume\\.$`);
    await jobs.group('g').delete();
    says();
  });

  it('names a poll that waits for poll_min_batch', async () => {
    await start({ queues: [{ name: 'q', poll_min_batch: 5, poll_batch_timeout: 60 }] });
    const polled = sw.queue('q').subscribe().poll();
    await pass(2);
    says();
    await publishNumbers(sw.queue('q'), 2);
    await pass(3);
    says(
      '^A poll of "q" at spillway/router has held 2 messages for 3 s\\. It waits for poll_min_batch \\(5\\)',
    );
    await publishNumbers(sw.queue('q'), 3);
    await clock.advance(1);
    await polled;
    says();
  });

  it('names who holds the memory that is short, once the wait is long', async () => {
    await start({ memory: { limit: '1MiB' } });
    const hog = sw.memory.reserve('hog');
    hog.tryGrow(900 * 1024);
    const grown = sw.memory.reserve('late').grow(500 * 1024);
    await clock.advance(100);
    says();
    await clock.advance(1900);
    says(
      '^Memory is short: spillway/memory has kept 1 reservation waiting for 2 s\\. 900 KiB of 1 MiB .* "hog" holds 900 KiB',
    );
    hog.close();
    await clock.advance(100);
    await grown;
    says();
  });

  it('keeps a flood of one problem from hiding another', async () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const queues = names.map((name) => ({ name, retention: { max_bytes: 1000 } }));
    await start({ queues, orchestrator: { rebalance_timeout: 5 } });
    for (const name of [...names, ...names]) {
      await sw
        .queue(name)
        .publish({ payload: Buffer.alloc(700) })
        .catch(failure('QUEUE_FULL'));
    }
    sw.queue('a').joinGroup('g');
    await ticking(() => assignment(sw).length === 1);
    says(...Array(4).fill('QUEUE_FULL'), '^And 2 more of that kind', 'rebalance_timeout');
  });

  it('says what has ended a worker, until the next one starts or the group is gone', async () => {
    await start(groupConfig());
    const jobs = sw.queue('jobs');
    const member = jobs.joinGroup('g', { routingKey: 'r' });
    await ticking(() => member.partitions.length > 0);
    const refused = () => assert.rejects(jobs.consume('g', () => {}).done);
    await refused();
    says(`^A worker of ${GROUP} has ended with INVALID_REQUEST: .*filter`);
    await jobs.consume('g', () => {}, { routingKey: 'r' }).close();
    await recovers();
    await refused();
    await member.close();
    await jobs.group('g').delete();
    says();
  });

  it('has nothing to say of a healthy system under load', async () => {
    clock = new ManualClock();
    const queues = ['jobs', { name: 'overflow', wal: { mode: 'none' } }];
    sw = await sandbox().start({ queues, memory: { limit: '2MiB' } });
    const jobs = sw.queue('jobs');
    for (const queue of [jobs, jobs, sw.queue('overflow')]) queue.consume('g', async () => {});
    await until(() => {
      const groups = nodesOf(sw, 'ConsumerGroup');
      return (
        groups.filter(({ details }) => details.epoch > 0 && !details.rebalancePending).length === 2
      );
    });
    for (let round = 0; round < 100; round++) {
      const published = Promise.all([
        publishNumbers(jobs, 200),
        sw.queue('overflow').publish({ payload: Buffer.alloc(100_000) }),
      ]);
      await new Promise(setImmediate);
      says();
      await published;
    }
    assert(nodesOf(sw, 'SpillingService')[0].details.blobs > 0);
  });
});
