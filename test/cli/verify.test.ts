import assert from 'node:assert/strict';
import { appendFileSync, chownSync, cpSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { truncateSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { mock } from 'node:test';
import fc from 'fast-check';
import {
  formatSegmentName,
  parseSegmentName,
  segmentHeader,
} from '../../actors/shard/format/segment-file.js';
import { systemDisk } from '../../system/adapters/disk.js';
import { verifyDirectory } from '../../system/cli/verify/directory.js';
import { nextBatch } from '../groups/support.js';
import { items, KEY_ON, range, THREE_SHARDS } from '../support/queues.js';
import { failure, filesUnder, inSandbox } from '../support/sandbox.js';
import { assertFailed, stored, useCommands } from './support.js';

const CONFIG = { queues: [{ name: 'q', poll_max_batch: 1000 }] };

function flip(path, offset) {
  const bytes = readFileSync(path);
  bytes[offset] ^= 0xff;
  writeFileSync(path, bytes);
}

function segmentsIn(dataDir) {
  return filesUnder(join(dataDir, 'queues')).filter(({ path }) => path.endsWith('.seg'));
}

function snapshot(dataDir) {
  return filesUnder(dataDir).map(({ path }) => [path, readFileSync(path).toString('base64')]);
}

/** Publishes batches of ten, lets a group commit the first, and closes. Each payload starts with its id. */
async function fill(system, batches, payloadBytes) {
  const queue = system.queue('q');
  for (let batch = 0; batch < batches; batch++) {
    const payload = (index) => `<${batch * 10 + index + 1}>`.padEnd(payloadBytes);
    await queue.publishBatch(
      Array.from({ length: 10 }, (_, index) => ({ payload: payload(index) })),
    );
    if (batch > 0) continue;
    await using member = queue.joinGroup('g');
    for await (const taken of member) {
      await taken.commit();
      break;
    }
  }
  const { cursor } = await queue.subscribe({ minBatch: 1 }).poll();
  await system.close();
  return cursor;
}

describe('spillway verify', () => {
  const cli = useCommands();
  const ids = async (system) => (await stored(system)).map(({ id }) => id);

  it('refuses a directory that is in use, and finds no damage in an unfinished write', async () => {
    const system = await cli.start(CONFIG);
    assertFailed(await cli.run(['verify']), 4, /is in use/);
    await fill(system, 3, 10);
    appendFileSync(segmentsIn(cli.dataDir())[0].path, 'half a frame');
    const before = snapshot(cli.dataDir());
    assert.match(
      await cli.output(['verify', '--salvage']),
      /unfinished write[^]*No damage .* 30 messages/,
    );
    assert.deepEqual(snapshot(cli.dataDir()), before);
  });

  it('names damage and changes nothing, then salvages all but the ids that it named', async () => {
    await fill(await cli.start(CONFIG), 5, 10);
    const [{ path }] = segmentsIn(cli.dataDir());
    flip(path, readFileSync(path).indexOf('<23>'));
    const [damaged, before] = [readFileSync(path), snapshot(cli.dataDir())];
    const { status, stdout } = await cli.run(['verify']);
    assert.equal(status, 5);
    assert.match(stdout, /\.seg, offset \d+: bad checksum.*\n {2}Lost ids: 21-30\n/);
    assert.deepEqual(snapshot(cli.dataDir()), before);

    const { originals } = JSON.parse(await cli.output(['verify', '--salvage', '--json']));
    assert.deepEqual(readFileSync(join(originals, relative(cli.dataDir(), path))), damaged);
    const system = await cli.start(CONFIG);
    const all = Array.from({ length: 50 }, (_, index) => index + 1);
    assert.deepEqual(
      await ids(system),
      all.filter((id) => id < 21 || id > 30),
    );
    assert.equal((await system.queue('q').stats()).groups.g.lag, 30);
  });

  it('gives out no id again after the end is lost, and keeps a cursor from there valid', async () => {
    const cursor = await fill(await cli.start(CONFIG), 5, 10);
    const [{ path, size }] = segmentsIn(cli.dataDir());
    truncateSync(path, size - 1);
    const broken = await cli.start(CONFIG);
    await assert.rejects(broken.queue('q').stats(), failure('CORRUPT'));
    assertFailed(await cli.run(['stats']), 5, /CORRUPT/);
    const groups = await cli.run(['groups']);
    assert.deepEqual([groups.status, groups.stdout], [5, '']);
    await broken.close();
    assert.match(
      await cli.output(['verify', '--salvage']),
      /Lost ids: from 41 on \(none above 50\)/,
    );
    const queue = (await cli.start(CONFIG)).queue('q');
    assert.equal((await queue.publish({ payload: 'next' })).id, 51);
    assert.equal(
      (await queue.subscribe({ from: cursor, minBatch: 1 }).poll()).messages[0].payload,
      'next',
    );
  });

  it('does not take frames within a payload for its own', async () => {
    await inSandbox(async (other) => {
      await fill(await other.start(CONFIG), 3, 10);
      const system = await cli.start(CONFIG);
      await system.queue('q').publish({ payload: 'first' });
      const payload = Buffer.concat([
        Buffer.from('<here>'),
        readFileSync(segmentsIn(other.dataDir)[0].path),
      ]);
      await system.queue('q').publish({ payload });
      await system.queue('q').publishBatch(Array.from({ length: 40 }, () => ({ payload: 'last' })));
      await system.close();
    });
    const [{ path }] = segmentsIn(cli.dataDir());
    flip(path, readFileSync(path).indexOf('<here>'));
    assert.match(await cli.output(['verify', '--salvage']), /Lost ids: 2\n/);
    assert.equal((await ids(await cli.start(CONFIG))).length, 41);
  });

  for (const [lost, kept] of [
    ['q', 0],
    ['q/core-1', 0],
    ['q/core-1/head', 20],
  ]) {
    it(`says that messages may be lost without ${lost}, until a salvage`, async () => {
      await fill(await cli.start(CONFIG), 2, 10);
      rmSync(join(cli.dataDir(), 'queues', lost), { recursive: true });
      assertFailed(await cli.run(['stats', '-c', cli.configure(CONFIG)]), 5, /may be lost/);
      const { status, stdout } = await cli.run(['verify']);
      assert.equal(status, 5);
      assert.match(stdout, /Messages may be lost/);
      await cli.output(['verify', '--salvage']);
      assert.match(await cli.output(['verify']), new RegExp(`\\n\\nNo damage .* ${kept} messages`));
      const system = await cli.start(CONFIG);
      assert((await system.queue('q').publish({ payload: 'next' })).id > 20);
      assert.equal((await ids(system)).length, kept + 1);
    });
  }

  for (const [left, cut] of Object.entries({
    'no directory': (shard) => rmSync(shard, { recursive: true }),
    'no head': (shard) => rmSync(join(shard, 'head')),
    'an empty head': (shard) => truncateSync(join(shard, 'head')),
  })) {
    it(`takes a first start that was cut short, and left ${left}, for no damage`, async () => {
      await (await cli.start(CONFIG)).close();
      forgetStart();
      cut(join(cli.dataDir(), 'queues/q/core-1'));
      assert.match(await cli.output(['verify']), /No damage/);
      assert.match(await cli.output(['stats', '-c', cli.configure(CONFIG)]), /\nq +0 /);
    });
  }

  it('takes segments without a head for damage, also where no start is recorded', async () => {
    await fill(await cli.start(CONFIG), 1, 10);
    forgetStart();
    rmSync(join(cli.dataDir(), 'queues/q/core-1/head'));
    assert.equal((await cli.run(['verify'])).status, 5);
  });

  it('says that groups may be gone, and names those that the index knows', async () => {
    await fill(await cli.start(CONFIG), 2, 10);
    const [{ path }] = segmentsIn(cli.dataDir());
    truncateSync(path, readFileSync(path).indexOf('<5>'));
    assert.match((await cli.run(['verify'])).stdout, /Any group that was created .* is gone/);
    const { shards } = JSON.parse(await cli.output(['verify', '--salvage', '--json']));
    assert.deepEqual([shards[0].lostGroups, shards[0].groupsInDoubt], [['g'], true]);
    const queue = (await cli.start(CONFIG)).queue('q');
    await queue.publish({ payload: 'next' });
    assert.equal((await queue.stats()).groups.g.lag, 1);
  });

  for (const lost of ['queues/q/core-1', 'queues/q']) {
    it(`misses ${lost} also under a catalog that records no starts`, async () => {
      await fill(await cli.start(CONFIG), 1, 10);
      forgetStart('');
      rmSync(join(cli.dataDir(), lost), { recursive: true });
      assert.equal((await cli.run(['verify'])).status, 5);
      await assert.rejects((await cli.start(CONFIG)).queue('q').stats(), { code: 'CORRUPT' });
    });
  }

  function forgetStart(mark = ',"started":false') {
    const path = join(cli.dataDir(), 'catalog.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace(',"started":true', mark));
  }

  async function assertSalvagedWhereverCutShort() {
    const copy = join(cli.sandbox().directory, 'copy');
    const lostIn = ({ shards }) => shards[0].lostIds.map(({ from, to }) => `${from}-${to}`);
    const lost = lostIn(await verifyDirectory(cli.dataDir(), false));
    const { syncDirectory } = systemDisk;
    for (let steps = 0, cut = true; cut; steps++) {
      rmSync(copy, { recursive: true, force: true });
      cpSync(cli.dataDir(), copy, { recursive: true });
      let left = steps;
      const sync = mock.method(systemDisk, 'syncDirectory', (path) =>
        left-- > 0 ? syncDirectory(path) : Promise.reject(new Error('cut short')),
      );
      cut = await verifyDirectory(copy, true).then(
        () => false,
        () => true,
      );
      sync.mock.restore();
      const { notes } = await verifyDirectory(copy, true);
      assert.equal(/salvage was interrupted/.test(notes), cut, `after ${steps} steps`);
      const reports = filesUnder(copy).filter(({ path }) => path.endsWith('report.json'));
      const told = reports.flatMap(({ path }) => lostIn(JSON.parse(readFileSync(path))));
      assert.deepEqual(
        lost.filter((ids) => !told.includes(ids)),
        [],
      );
      assert.deepEqual((await verifyDirectory(copy, false)).notes, []);
      await using system = await cli.start({ ...CONFIG, data_dir: copy });
      assert.deepEqual(
        Object.keys((await system.queue('q').stats()).groups),
        ['g'],
        `after ${steps} steps`,
      );
    }
  }

  it('keeps such a group, and tells of all lost ids, wherever a salvage is cut short', async () => {
    const first = await cli.start(CONFIG);
    await first.queue('q').publishBatch(range(20).map(() => ({ payload: Buffer.alloc(100_000) })));
    await fill(first, 3, 10);
    const [early, last] = segmentsIn(cli.dataDir());
    flip(early.path, 50_000);
    flip(last.path, readFileSync(last.path).indexOf('<5>'));
    for (
      let at = 0, bytes = readFileSync(last.path);
      (at = bytes.indexOf('\xa1g', at + 1, 'latin1')) > 0;
    )
      flip(last.path, at);
    await assertSalvagedWhereverCutShort();
  });

  it('does so too where a crash left the next segment without its opening', async () => {
    await fill(await cli.start(CONFIG), 2, 10);
    const [{ path }] = segmentsIn(cli.dataDir());
    truncateSync(path, readFileSync(path).indexOf('<5>'));
    const { last } = parseSegmentName(basename(path));
    const next = formatSegmentName({ first: last + 1, last: last + 1, generation: 0 });
    writeFileSync(join(path, '..', next), segmentHeader());
    await assertSalvagedWhereverCutShort();
  });

  it('brings back no group that was deleted after a salvage had been cut short', async () => {
    await fill(await cli.start(CONFIG), 2, 10);
    cpSync(join(cli.dataDir(), 'index'), join(cli.dataDir(), 'damaged/index'), { recursive: true });
    const system = await cli.start(CONFIG);
    const queue = system.queue('q');
    await queue.group('g').delete();
    await queue.publishBatch(range(20).map(() => ({ payload: Buffer.alloc(100_000) })));
    for (const payload of ['<lost>', '<last>']) await queue.publish({ payload });
    await system.close();
    const { path } = segmentsIn(cli.dataDir()).at(-1);
    flip(path, readFileSync(path).indexOf('<lost>'));
    for (const early of segmentsIn(cli.dataDir()).slice(0, -1)) rmSync(early.path);
    await cli.output(['verify', '--salvage']);
    assert.deepEqual(Object.keys((await (await cli.start(CONFIG)).queue('q').stats()).groups), []);
  });

  for (const [lost, harm, kept] of [
    ['record', (path) => flip(path, readFileSync(path).indexOf('slow')), ['before']],
    ['segment', (path) => rmSync(path), []],
    ['directory', (path) => rmSync(join(path, '..'), { recursive: true }), []],
  ]) {
    it(`puts a group back from another shard, with its filter, after the loss of its ${lost}`, async () => {
      const config = { ...CONFIG, sharding: THREE_SHARDS };
      const options = { from: 'end', routingKey: 'r', minBatch: 1 };
      const publish = (queue, payload, routingKey = 'r') =>
        queue.publish({ payload, routingKey, shardingKey: KEY_ON.a });
      const first = await cli.start(config);
      await publish(first.queue('q'), 'opens the segment', 'other');
      await first.queue('q').joinGroup('slow', options).poll();
      await publish(first.queue('q'), 'before');
      await first.close();
      rmSync(join(cli.dataDir(), 'index'), { recursive: true });
      harm(segmentsIn(cli.dataDir())[0].path);
      assert.match(await cli.output(['verify', '--salvage']), /"slow" has lost .* an earlier one/);
      assert.match(await cli.output(['verify']), /\n\nNo damage/);
      const queue = (await cli.start(config)).queue('q');
      await publish(queue, 'after');
      assert.equal((await queue.stats()).groups.slow.lag, kept.length + 1);
      const { messages } = await nextBatch(queue.joinGroup('slow', options));
      assert.deepEqual(
        messages.map(({ payload }) => payload),
        [...kept, 'after'],
      );
    });
  }

  it('gives out ids above the cursors that it takes from the index', async () => {
    const first = await cli.start(CONFIG);
    const data_dir = join(cli.sandbox().directory, 'restored');
    await first.backup(data_dir);
    await first.close();
    await fill(await cli.start({ ...CONFIG, data_dir }), 1, 10);
    rmSync(join(data_dir, 'queues', 'q'), { recursive: true });
    await cli.output(['verify', '--salvage', data_dir]);
    const queue = (await cli.start({ ...CONFIG, data_dir })).queue('q');
    await queue.publish({ payload: 'next' });
    assert.equal((await queue.stats()).groups.g.lag, 1);
  });

  it('puts a group back behind a torn write of several frames', async () => {
    await fill(await cli.start(CONFIG), 1, 10);
    const [{ path }] = segmentsIn(cli.dataDir());
    const [before, head] = [`${cli.dataDir()}-before`, join(path, '../head')];
    cpSync(cli.dataDir(), before, { recursive: true });
    const second = await cli.start(CONFIG);
    await second.queue('q').publishBatch(items(range(3000)));
    await second.close();
    rmSync(join(cli.dataDir(), 'index'), { recursive: true });
    for (const file of ['index', relative(cli.dataDir(), head)])
      cpSync(join(before, file), join(cli.dataDir(), file), { recursive: true });
    truncateSync(path, readFileSync(path).length - 5);
    flip(path, readFileSync(path).indexOf('placing'));
    assert.match(await cli.output(['verify', '--salvage']), /"g" has lost .* an earlier one/);
    assert.match(await cli.output(['verify']), /\n\nNo damage .* 10 messages/);
    assert.equal((await ids(await cli.start(CONFIG))).length, 10);
  });

  it("mends a segment's version, and loses nothing", async () => {
    await fill(await cli.start(CONFIG), 2, 10);
    flip(segmentsIn(cli.dataDir())[0].path, 4);
    assert.match(await cli.output(['verify', '--salvage']), /format version[^]*Lost ids: none/);
    assert.equal((await ids(await cli.start(CONFIG))).length, 20);
  });

  it('refuses the files of another shard', async () => {
    const system = await cli.start({ ...CONFIG, sharding: THREE_SHARDS });
    for (const shardingKey of Object.values(KEY_ON))
      await system.queue('q').publish({ payload: 1, shardingKey });
    await system.close();
    const at = (name) => join(cli.dataDir(), 'queues', 'q', name);
    for (const [from, to] of ['ax', 'ba', 'xb']) renameSync(at(from), at(to));
    assertFailed(await cli.run(['verify']), 5, /buckets .* another shard's/);
    const [one, other] = segmentsIn(cli.dataDir());
    writeFileSync(one.path, readFileSync(other.path));
    assertFailed(await cli.run(['verify', '--salvage']), 5, /\.seg is from another shard/);
  });

  it("writes nothing as root in another user's directory", async function () {
    if (process.geteuid() !== 0) this.skip();
    await fill(await cli.start(CONFIG), 1, 10);
    chownSync(join(cli.dataDir(), 'queues'), 65534, 65534);
    for (const command of [
      ['verify', '--salvage'],
      ['stats', '-c', cli.configure(CONFIG)],
    ])
      assertFailed(await cli.run(command), 1, /sudo -u '#65534'/);
    assert.match(await cli.output(['verify']), /No damage/);
  });

  it('finds, as a start does, that the oldest segment has lost all of its frames', async () => {
    await fill(await cli.start(CONFIG), 10, 16_000);
    truncateSync(segmentsIn(cli.dataDir())[0].path, 8);
    rmSync(join(cli.dataDir(), 'index'), { recursive: true });
    await assert.rejects(
      cli.start(CONFIG).then((system) =>
        system
          .queue('q')
          .stats()
          .finally(() => system.close()),
      ),
      failure('CORRUPT', /frames are missing/),
    );
    assert.match(await cli.output(['verify', '--salvage']), /Lost ids: 1-70\n/);
    assert.equal((await ids(await cli.start(CONFIG))).length, 30);
  });

  it('sets a damaged catalog aside', async () => {
    await fill(await cli.start(CONFIG), 1, 10);
    writeFileSync(join(cli.dataDir(), 'catalog.json'), '{"form');
    assert.match(await cli.output(['verify', '--salvage']), /catalog.json is damaged/);
    assert.equal((await ids(await cli.start(CONFIG))).length, 10);
  });

  it('loses just the ids that it names, whatever the damage', async () => {
    const harms = {
      flip: (path, size, at) => flip(path, 8 + (at % Math.max(1, size - 8))),
      flipStart: (path, _size, at) => flip(path, at % 2 ? 0 : 8 + (at % 60)),
      zero: (path, size, at) =>
        writeFileSync(
          path,
          readFileSync(path).fill(0, at % (size + 1), Math.min(size, (at % (size + 1)) + 300_000)),
        ),
      truncate: (path, size, at) => truncateSync(path, at % (size + 1)),
      remove: (path) => rmSync(path),
      halfHead: (path) => flip(join(path, '../head'), 20),
    };
    const harm = fc.tuple(fc.constantFrom(...Object.keys(harms)), fc.nat(), fc.nat());
    const property = fc.asyncProperty(fc.array(harm, { minLength: 1, maxLength: 3 }), (steps) =>
      inSandbox(async (sandbox) => {
        // Without a whole head, a lost oldest segment looks like a trimmed one.
        fc.pre(!['halfHead', 'remove'].every((one) => steps.some(([name]) => name === one)));
        const { dataDir } = sandbox;
        await fill(
          await sandbox.start({ ...CONFIG, orchestrator: { rebalance_timeout: 0 } }),
          22,
          16_000,
        );
        for (const [name, file, at] of steps) {
          const segments = segmentsIn(dataDir);
          const { path, size } = segments[file % segments.length];
          harms[name](path, size, at);
        }
        const [{ lostIds }] = (await verifyDirectory(dataDir, true)).shards;
        assert.equal((await verifyDirectory(dataDir, false)).damaged, false);
        const system = await sandbox.start(CONFIG);
        const kept = Array.from({ length: 220 }, (_, index) => index + 1).filter(
          (id) => !lostIds.some(({ from, to }) => from <= id && id <= to),
        );
        assert.deepEqual(
          (await stored(system)).map(({ payload }) => payload.trim()),
          kept.map((id) => `<${id}>`),
        );
        assert((await system.queue('q').publish({ payload: 'next' })).id > 220);
        const { lag } = (await system.queue('q').stats()).groups.g;
        assert(lag > kept.filter((id) => id > 10).length, `a lag of ${lag}`);
      }),
    );
    await fc.assert(property, { seed: 11, numRuns: 15 });
  });
});
