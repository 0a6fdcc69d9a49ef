import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners, once } from 'node:events';
import { Readable } from 'node:stream';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { assignment, gate, groupConfig, publishNumbers } from './support.js';

describe("readers and workers among Node's streams, signals and async contexts", () => {
  const sandbox = useSandbox();

  async function open() {
    const system = await sandbox().start(groupConfig());
    return { system, jobs: system.queue('jobs') };
  }

  for (const error of [undefined, new Error('downstream')]) {
    it(`close when a stream that waits for them is destroyed with ${error}`, async () => {
      const { system, jobs } = await open();
      const [member, subscription] = [jobs.joinGroup('g'), jobs.subscribe()];
      await jobs.publish({ payload: 1 });
      const streams = [member, subscription].map((reader) => Readable.from(reader));
      await Promise.all(streams.map((stream) => once(stream.resume(), 'data')));
      for (const stream of streams) {
        const closed = new Promise((resolve) => stream.on('error', () => {}).on('close', resolve));
        await until(() => stream._readableState.reading);
        stream.destroy(error);
        await closed;
      }
      assert.deepEqual(assignment(system), []);
      await assert.rejects(subscription.poll(), failure('CLOSED'));
    });
  }

  it('end a waiting `next` at `return`, and leave a subscription open at `break`', async () => {
    const { jobs } = await open();
    const subscription = jobs.subscribe();
    for (const payload of [1, 2]) {
      await jobs.publish({ payload });
      for await (const { messages } of subscription) {
        assert.equal(messages[0].payload, payload);
        break;
      }
    }
    const iterator = subscription[Symbol.asyncIterator]();
    const results = await Promise.all([iterator.next(), iterator.return()]);
    assert(results.every(({ done }) => done));
  });

  it('answer each poll that was made before `close`', async () => {
    const { jobs } = await open();
    const subscription = jobs.subscribe();
    const polls = [subscription.poll(), subscription.poll()];
    await subscription.close();
    const [first, second] = await Promise.all(polls);
    assert.deepEqual(second, first);
    await assert.rejects(subscription.poll(), failure('CLOSED'));
  });

  it('share one listener on a signal, which is gone when their system is', async () => {
    const { system, jobs } = await open();
    const { signal } = new AbortController();
    for (let count = 0; count < 4; count++) {
      jobs.subscribe({ signal });
      jobs.joinGroup('g', { signal });
      jobs.consume('h', () => {}, { signal });
    }
    assert.equal(getEventListeners(signal, 'abort').length, 1);
    await system.close();
    assert.equal(getEventListeners(signal, 'abort').length, 0);
  });

  it('all close at one signal, also where others have let go of it', async () => {
    const { system, jobs } = await open();
    const controller = new AbortController();
    const options = { signal: controller.signal };
    await jobs.subscribe(options).close();
    const [closed, subscription] = [jobs.subscribe(options), jobs.subscribe(options)];
    const member = jobs.joinGroup('g', options);
    const worker = jobs.consume('g', () => {}, options);
    const failed = once(system.spill.channel(options), 'error');
    await closed.close();
    controller.abort();
    await Promise.all([worker.done, failed]);
    for (const reader of [subscription, member])
      await assert.rejects(reader.poll(), failure('CLOSED'));
    assert.equal(getEventListeners(controller.signal, 'abort').length, 0);
  });

  it('give each running call a signal with no listener of another call', async () => {
    const { jobs } = await open();
    const [running, all] = [new Set(), gate()];
    const faults = [];
    let calls = 0;
    const handler = async ({ payload }, { signal }) => {
      if (running.has(signal) || getEventListeners(signal, 'abort').length > 0)
        faults.push(payload);
      if (payload % 3 === 0) signal.addEventListener('abort', () => payload);
      running.add(signal);
      await new Promise(setImmediate);
      running.delete(signal);
      if (++calls === 600) all.open();
    };
    await publishNumbers(jobs, 600, { keys: 100 });
    jobs.consume('g', handler, { concurrency: 16 });
    await all.opened;
    assert.deepEqual(faults, []);
  });

  it('call the host in the async context of `consume`', async () => {
    const { jobs } = await open();
    const storage = new AsyncLocalStorage();
    const seen = [];
    const workers = ['a', 'b'].map((name) => {
      const note = (what) => () => void seen.push(`${name} ${what} ${storage.getStore()}`);
      const options = { onAssigned: note('assigned') };
      return storage.run(name, () => jobs.consume(name, note('handled'), options));
    });
    workers[1].pause();
    await storage.run('publisher', () => jobs.publish({ payload: 1 }));
    await until(() => seen.length === 3);
    storage.run('resumer', () => workers[1].resume());
    await until(() => seen.length === 4);
    storage.disable();
    assert.deepEqual(seen.sort(), ['a assigned a', 'a handled a', 'b assigned b', 'b handled b']);
  });
});
