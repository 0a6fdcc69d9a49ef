import assert from 'node:assert/strict';
import { z } from 'zod';
import { readPayloads } from '../support/reading.js';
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

  it('stores the payload as it was given, also if its schema changes it', async () => {
    const system = await sandbox().start({ queues: ['q'] });
    const inCents = (order) => Object.assign(order, { price: order.price * 100 });
    const queue = system.queue('q', {
      schema: z.preprocess(inCents, z.object({ price: z.int() })),
    });
    await queue.publish({ payload: { price: 1 } });
    await queue.publishBatch([{ payload: { price: 2 } }]);
    assert.deepEqual(await readPayloads(queue), [{ price: 100 }, { price: 200 }]);
  });

  it('counts no payload that its schema has refused as waiting', async () => {
    const system = await sandbox().start({ queues: ['q'], memory: { limit: '64MiB' } });
    const queue = system.queue('q', { schema: z.number() });
    const payload = Buffer.alloc(12 * 2 ** 20);
    for (let round = 0; round < 4; round++)
      await assert.rejects(queue.publish({ payload }), failure('INVALID_REQUEST', /number/));
  });

  it('reads a list only up to its first wrong item, whatever is wrong with it', async () => {
    const queue = (await sandbox().start({ queues: ['q'] })).queue('q');
    const first = failure('INVALID_REQUEST', /^[^;]*\[0\][^;]*$/);
    for (const item of [
      { payload: 1, typo: 1 },
      { payload: 1, routingKey: 1 },
      { payload: 1, metadata: [] },
    ])
      await assert.rejects(queue.publishBatch([item, item]), first);
    assert.throws(
      () => queue.subscribe({ routingKey: ['\ud800', '\ud800'] }),
      failure('INVALID_REQUEST', /^[^;]*$/),
    );
  });

  it('refuses metadata of very many fields before it copies them', async () => {
    const system = await sandbox().start({ queues: ['q'] });
    const metadata = Object.fromEntries(Array.from({ length: 50_000 }, (_, n) => [`k${n}`, '']));
    await assert.rejects(
      system.queue('q').publish({ payload: 1, metadata }),
      failure('TOO_LARGE', /more fields than fit in 256 KiB/),
    );
  });

  it("names a schema's own keys in its errors, and none that only the payload has", async () => {
    const system = await sandbox().start({ queues: ['q'] });
    const users = z.strictObject({ teams: z.array(z.record(z.string(), z.number())).optional() });
    const place = z.object({ address: z.object({ zip: z.string() }) });
    const refusals = [
      [users, { teams: [{ SECRET: 'x' }] }, /teams\[0\]\["…"\]: .*expected number/],
      [users, { SECRET: 1 }, /a key that the schema does not/],
      [z.string().transform(JSON.parse), 'SECRET', /its schema threw SyntaxError/],
      [z.union([z.number(), z.null()]), 'SECRET', /fits no option of the union, of number or null/],
      [
        z.unknown().superRefine((it, context) => {
          for (const issue of users.safeParse(it).error.issues) context.addIssue({ ...issue });
        }),
        { SECRET: 1 },
        /a key that the schema does not/,
      ],
      [
        z.number({ error: ({ input }) => JSON.parse(`${input}`) }),
        'SECRET',
        /its schema threw SyntaxError/,
      ],
      [
        z.union([z.array(place), z.map(z.number(), place)]),
        new Map([[4111, {}]]),
        /: \["…"\]\.address: /,
      ],
      [z.union([z.array(place), z.record(z.string(), place)]), [{}], /: \[0\]\.address: /],
      [z.strictObject({}, { error: 'no extras' }), { SECRET: 1 }, /no extras/],
      ...[
        place.and(z.object({})),
        z.lazy(() => place),
        z.preprocess((it) => it, place),
        z.union([place, z.null()]),
      ].map((schema) => [schema, { address: { zip: 1 } }, /: address\.zip: .*expected string/]),
      [z.record(z.enum(['home']), place), { home: {} }, /: home\.address: /],
      [z.record(z.string(), place), { SECRET: {} }, /: \["…"\]\.address: /],
      [z.object({}).catchall(place), { SECRET: {} }, /: \["…"\]\.address: /],
      [z.map(z.string(), place), new Map([['SECRET', {}]]), /: \["…"\]\.address: /],
      [
        z.union([z.array(place), z.record(z.string(), place)]),
        { SECRET: {} },
        /: \["…"\]\.address: /,
      ],
      [z.tuple([z.null(), place]), [null, {}], /: \[1\]\.address: /],
      [z.array(z.string()), [1, 2, 3, 4, 5], /\[0\].*\[1\].*\[2\].*; and 2 more/],
      [z.array(z.string()), new Array(20_000).fill(1), /: \[0\]: [^;]*$/],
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

  it('explains a deep payload without unfolding all of a recursive schema', async () => {
    const system = await sandbox().start({ queues: ['q'] });
    let made = 0;
    const unionOf = (arg) => {
      assert(++made < 1000);
      const option = (op) => z.object({ op: z.literal(op), arg: arg().optional() });
      return z.discriminatedUnion('op', [option('a'), option('b'), option('c')]);
    };
    const shared = z.lazy(() => unionOf(() => shared));
    const anew = () => z.lazy(() => unionOf(anew));
    let payload = 1;
    for (let depth = 0; depth < 30; depth++) payload = { op: 'c', arg: payload };
    for (const [schema, path] of [
      [shared, /: (arg\.){29}arg: .*expected object/],
      [anew(), /: arg\.arg\.arg.*expected object/],
    ])
      await assert.rejects(
        system.queue('q', { schema }).publish({ payload }),
        failure('INVALID_REQUEST', path),
      );
  });
});
