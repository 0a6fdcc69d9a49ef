import assert from 'node:assert/strict';
import { z } from 'zod';
import { failure, useSandbox } from '../support/sandbox.js';

describe('slips of the hand', () => {
  const sandbox = useSandbox();

  it('refuses a second argument that would be dropped in silence', async () => {
    const queue = (await sandbox().start({ queues: ['q'] })).queue('q');
    const slip = queue.publish({ payload: 1 }, { shardingKey: 'k' });
    await assert.rejects(slip, failure('INVALID_REQUEST', /beside its payload/));
    assert.throws(() => queue.subscribe({}, () => {}), failure('INVALID_REQUEST', /no callback/));
    await Promise.all([{ payload: 1 }, { payload: 2 }].map(queue.publish, queue));
    assert.equal((await queue.stats()).messages, 2);
  });

  it("points a logger in the configuration to start's options", async () => {
    await assert.rejects(
      sandbox().start({ logger: {} }),
      failure('CONFIG_INVALID', /start\(config, \{ logger \}\)/),
    );
  });

  it('takes no shell variable for a directory, and shows no password of an address', async () => {
    for (const data_dir of ['${HOME}/data', '$HOME/data']) {
      await assert.rejects(sandbox().start({ data_dir }), failure('CONFIG_INVALID', /data_dir/));
    }
    const hidden = failure('CONFIG_INVALID', /^(?!.*HUNTER2).*listen/s);
    await assert.rejects(sandbox().start({ listen: 'a:HUNTER2@127.0.0.1:3' }), hidden);
  });

  it('takes any schema of zod 4, and none of zod 3, whose errors quote the payload', async () => {
    const system = await sandbox().start({ queues: ['q'] });
    const schema = (await import('zod/v3')).z.enum(['paid']);
    assert.throws(() => system.queue('q', { schema }), failure('INVALID_REQUEST', /zod 4/));
    const mini = system.queue('q', { schema: (await import('zod/mini')).string() });
    await assert.rejects(mini.publish({ payload: 1 }), failure('INVALID_REQUEST', /payload/));
  });

  it("names a schema's own keys in its errors, and none that only the payload has", async () => {
    const system = await sandbox().start({ queues: ['q'] });
    const users = z.strictObject({ teams: z.array(z.record(z.string(), z.number())).optional() });
    const refusals = [
      [users, { teams: [{ SECRET: 'x' }] }, /teams\[0\]\["…"\]: .*expected number/],
      [users, { SECRET: 1 }, /a key that the schema does not/],
      [z.string().transform(JSON.parse), 'SECRET', /its schema threw SyntaxError/],
      [z.union([z.number(), z.null()]), 'SECRET', /fits no option of the union/],
      [z.string().refine(async () => true), 'SECRET', /asynchronous/],
    ];
    for (const [schema, payload, message] of refusals) {
      const error = await system
        .queue('q', { schema })
        .publish({ payload })
        .catch((caught) => caught);
      failure('INVALID_REQUEST', message)(error);
      assert.doesNotMatch(error.stack + error.cause, /SECRET/);
    }
  });
});
