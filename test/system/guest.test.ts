import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { failure, useSandbox } from '../support/sandbox.js';
import { Program } from './program.js';

describe('a guest in its process', () => {
  const sandbox = useSandbox();
  const run = (config, source) => Program.of(sandbox().config(config), source).ended;
  const printed = (stdout) => ({ status: 0, stdout, stderr: '' });

  it('prints nothing, and adds no signal handler or global metric, whatever fails', async () => {
    const result = await run(
      { queues: ['q'], memory: { limit: '1MiB' } },
      `import nact from 'nact';
       import { register } from 'prom-client';
       const parent = nact.start();
       const sw = await start(config, { parent, logger: { info() {}, warn() { throw 1; }, error() { throw 1; } } });
       await sw.queue('q').publish({ payload: 1 });
       await sw.spill.open('s').get(1).catch(() => {});
       nact.dispatch(sw.refs.router, 'nonsense');
       await new Promise((resolve) => {
         const onPressure = async () => { resolve(); throw Object.create(null); };
         sw.memory.reserve('r', onPressure).tryGrow(900_000);
       });
       sw.queue('q').subscribe({ from: 'end' });
       await sw.metrics();
       const signals = process.eventNames().filter((name) => /^SIG|^un/.test(String(name)));
       nact.stop(parent);
       await sw.close();
       console.log(signals.length, register.getMetricsAsArray().length);`,
    );
    assert.deepEqual(result, printed('0 0\n'));
  });

  for (const options of ['{}', '{ parent: nact.start() }']) {
    it(`lets the process exit when it is idle, with options ${options}`, async () => {
      const result = await run(
        { queues: [{ name: 'q', retention: { max_age: 3600 } }] },
        `import nact from 'nact';
         const sw = await start(config, ${options});
         await sw.queue('q').publish({ payload: 1 });
         await sw.spill.open('s').put(1, Buffer.from('blob'));
         sw.memory.reserve('r', () => {}).tryGrow(sw.memory.limitBytes * 0.875);
         sw.queue('q').subscribe();
         console.log('idle');`,
      );
      assert.deepEqual(result, printed('idle\n'));
    });
  }

  it('keeps the process alive for a pending request, raw or not', async () => {
    const result = await run(
      { queues: [{ name: 'q', poll_batch_timeout: 0.2 }] },
      `import nact from 'nact';
       const sw = await start(config);
       console.log((await sw.queue('q').subscribe().poll()).messages);
       const replyTo = nact.spawn(nact.start(), (_, reply) => console.log(reply.type));
       nact.dispatch(sw.refs.router, { type: 'poll', queue: 'q', replyTo });`,
    );
    assert.deepEqual(result, printed('[]\npolled\n'));
  });

  it('makes no directory until it needs one', async () => {
    await (await sandbox().start()).close();
    assert.deepEqual(readdirSync(sandbox().directory), []);
  });

  it('closes at the end of `await using`', async () => {
    let store;
    {
      await using sw = await sandbox().start({ queues: ['q'] });
      store = sw.spill.open('s');
      await store.put(1, Buffer.from('blob'));
      assert(existsSync(sandbox().spillRoot));
    }
    await assert.rejects(store.get(1), failure('CLOSED'));
    assert.deepEqual(readdirSync(sandbox().spillRoot), []);
    await sandbox().start({ queues: ['q'] });
  });
});
