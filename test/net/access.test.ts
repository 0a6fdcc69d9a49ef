import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { FREE_LOGIN_FAILURES, MAX_LOGIN_DELAY_MS } from '../../protocols/limits.js';
import { assignment, drain, range } from '../groups/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { watch } from '../support/queues.js';
import { failure, nodesOf, until } from '../support/sandbox.js';
import { headersOf, INTERFACES } from './interfaces.js';
import { useNetwork } from './support.js';

const password = 'p:ä ß%';
const on = (permission, ...queues) => [
  { permissions: [permission], spaces: queues.map((queue) => `queue_${queue}`) },
];
const user = (roles, privileges = []) => ({ password, roles, privileges });
const login = (name) => ({ user: name, password });

const PUBLISH = ['publish', 'publishBatch', 'stats'];
const CONSUME = ['poll', 'pollFromEnd', 'joinAndCommit', 'consume', 'stats'];
const everywhere = [{ permissions: ['read', 'write'], universe: true }];

/** Each kind of user, and what it may do besides `health`. */
const USERS = {
  admin: [user(['super']), 'all'],
  'admin by a role': [user(['operator']), 'all'],
  producer: [user(['tqe_producer'], on('write', 'jobs')), PUBLISH],
  consumer: [user(['tqe_consumer'], on('read', 'jobs')), CONSUME],
  'consumer by roles': [user(['billing']), CONSUME],
  'consumer who buries': [
    user(['billing', 'tqe_producer'], on('write', 'dead')),
    [...CONSUME, 'consumeWithDeadLetters'],
  ],
  'both on the universe': [
    user(['tqe_producer', 'tqe_consumer'], everywhere),
    [...PUBLISH, ...CONSUME, 'consumeWithDeadLetters', 'metrics'],
  ],
  'roles alone': [user(['tqe_producer', 'tqe_consumer']), []],
  'privileges alone': [user([], everywhere), ['metrics']],
  'producer who may only read': [user(['tqe_producer'], on('read', 'jobs')), []],
  'consumer who may only write': [user(['tqe_consumer'], on('write', 'jobs')), []],
  'of another queue': [
    user(['tqe_producer', 'tqe_consumer'], [...on('read', 'job'), ...on('write', 'jobs2')]),
    [],
  ],
  'without the prefix': [
    user(['tqe_producer'], [{ permissions: ['write'], spaces: ['jobs'] }]),
    [],
  ],
};
const STRANGERS = {
  anonymous: undefined,
  'a wrong password': { user: 'admin', password: `${password} ` },
  'an unknown user': login('constructor'),
  'a user without a password': { user: 'guest', password: '' },
};
const credentials = {
  users: {
    ...Object.fromEntries(Object.entries(USERS).map(([name, [settings]]) => [name, settings])),
    guest: { roles: ['super'] },
  },
  roles: {
    operator: { roles: ['super'] },
    billing: { roles: ['tqe_consumer', 'reader'] },
    reader: { privileges: on('read', 'jobs') },
  },
};

describe('access', () => {
  const net = useNetwork();
  const withUser = (settings) => ({ credentials: { users: { ann: settings } } });
  const consumer = user(
    ['tqe_consumer', 'tqe_producer'],
    [...on('read', 'jobs', 'dead'), ...on('write', 'jobs')],
  );

  for (const [way, enter] of Object.entries(INTERFACES)) {
    it(`lets each kind of user do just what it may, through ${way}`, async () => {
      // Pauses after a wrong password take no time.
      const clock = Object.assign(new ManualClock(), {
        after(delayMs, fire) {
          if (delayMs > MAX_LOGIN_DELAY_MS || delayMs === 2500) return () => {};
          const timer = setImmediate(() => (this.block(delayMs), fire()));
          return () => clearImmediate(timer);
        },
      });
      const orchestrator = { sync_timeout: 3600 };
      const sw = await net.serve({ credentials, orchestrator }, { ports: { clock } });
      await sw.queue('jobs').publish({ payload: 0 });
      await drain(sw.queue('jobs'), {}, 'kept');
      const names = Object.keys(await enter(sw, login('admin'), net));
      const outcomes = async (given) => {
        const found = {};
        const entering = Promise.resolve(enter(sw, given, net));
        for (const name of names) {
          found[name] = await entering
            .then((operations) => operations[name]())
            .then(
              () => 'allowed',
              (error) => error.code ?? error.stack,
            );
        }
        return found;
      };
      const table = (allowed, code) =>
        Object.fromEntries(
          names.map((name) => {
            const may = allowed === 'all' || name === 'health' || allowed.includes(name);
            return [name, may ? 'allowed' : code];
          }),
        );
      for (const [name, [, allowed]] of Object.entries(USERS)) {
        assert.deepEqual(
          { name, ...(await outcomes(login(name))) },
          { name, ...table(allowed, 'FORBIDDEN') },
        );
      }
      for (const [name, given] of Object.entries(STRANGERS)) {
        assert.deepEqual(
          { name, ...(await outcomes(given)) },
          { name, ...table([], 'UNAUTHENTICATED') },
        );
      }
      const shown = JSON.stringify([net.sandbox().logs, sw.dump()]);
      assert(!shown.includes(password) && !shown.includes('constructor'));
    });
  }

  it('tells a user nothing of queues that it has no right to', async () => {
    const sw = await net.serve(withUser(user(['tqe_producer'], on('write', 'jobs', 'planned'))));
    for (const client of [await sw.as(login('ann')), await net.connect(sw.url, login('ann'))]) {
      for (const name of ['dead', 'missing'])
        await assert.rejects(client.queue(name).publish({ payload: 1 }), failure('FORBIDDEN'));
      assert.throws(() => client.queue('planned'), failure('UNKNOWN_QUEUE', /which has "jobs"\.$/));
    }
    const peer = await net.raw(sw.url, { headers: headersOf(login('ann')) });
    const { error } = await peer.ask('router', { type: 'stats', queue: 'planned' });
    assert.doesNotMatch(JSON.stringify([error, peer.replies.get(0)]), /dead/);
  });

  it('refuses a dead letter for a queue that the join did not name', async () => {
    const sw = await net.serve(withUser(consumer));
    const peer = await net.raw(sw.url, { headers: headersOf(login('ann')) });
    const { member } = await peer.ask('orchestrator', { type: 'join', queue: 'jobs', group: 'g' });
    const bury = {
      member,
      partition: 0,
      epoch: 1,
      id: 1,
      deadLetter: 'dead',
      attempts: 1,
      error: '',
    };
    assert.equal((await peer.ask('orchestrator', { type: 'bury', ...bury })).error[0], 'FORBIDDEN');
  });

  for (const way of ['sw.as', 'connect']) {
    for (const [change, code, changed] of [
      ['a right', 'FORBIDDEN', user(['tqe_consumer'], on('read', 'dead'))],
      ['the password', 'UNAUTHENTICATED', { ...consumer, password: 'new' }],
    ]) {
      it(`ends what is open through ${way} when a reload takes ${change} away`, async () => {
        const sw = await net.serve(withUser(consumer));
        const client = await (way === 'sw.as'
          ? sw.as(login('ann'))
          : net.connect(sw.url, login('ann')));
        const jobs = client.queue('jobs');
        const next = (reader) => reader[Symbol.asyncIterator]().next();
        const readers = [
          next(jobs.subscribe()),
          next(jobs.joinGroup('g')),
          jobs.consume('g', assert.fail).done,
        ].map(watch);
        const untouched = watch(next(client.queue('dead').joinGroup('other')));
        await until(() => nodesOf(sw, 'Router')[0].details.polls === 4);
        await net.reload(sw, withUser(changed));
        await sw.queue('jobs').publish({ payload: 'secret' });
        await until(() => readers.every(({ state }) => state !== 'pending'));
        for (const { value } of readers) failure(code)(value);
        await assert.rejects(jobs.publish({ payload: 1 }), failure(code));
        assert.deepEqual(assignment(sw), []);
        if (code === 'FORBIDDEN') assert.equal(untouched.state, 'pending');
        await net.reload(sw, withUser(consumer));
        await until(() => jobs.publish({ payload: 2 }).catch(() => false));
      });
    }
  }

  it('refuses a reload that would leave a server without credentials', async () => {
    const sw = await net.serve(withUser(consumer));
    await assert.rejects(
      net.reload(sw, {}),
      failure('CONFIG_INVALID', /credentials to one without/),
    );
    await assert.rejects(net.connect(sw.url), failure('UNAUTHENTICATED'));
  });

  it('asks open connections for their login when a reload brings credentials', async () => {
    const sw = await net.serve();
    await assert.rejects(sw.as(login('ann')), failure('UNAUTHENTICATED'));
    const [ready, anonymous] = [await net.connect(sw.url, login('ann')), await net.connect(sw.url)];
    await net.reload(sw, withUser(consumer));
    await assert.rejects(anonymous.queue('jobs').stats(), failure('UNAUTHENTICATED'));
    assert.equal((await ready.queue('jobs').publish({ payload: 1 })).id, 1);
  });

  it('takes a login from the URL, and a name with a colon', async () => {
    const sw = await net.serve({ credentials: { users: { 'a:ü': user(['super']) } } });
    const url = Object.assign(new URL(sw.url), {
      username: 'a:ü',
      password: encodeURIComponent(password),
    });
    await (await net.connect(url.href)).dump();
  });

  it('slows repeated failures, however many come together, and no other user', async () => {
    const clock = new ManualClock();
    const sw = await net.serve({ credentials }, { ports: { clock } });
    const guesses = range(100).map((guess) =>
      watch(sw.as({ user: 'admin', password: `${guess}` })),
    );
    const right = watch(sw.as(login('admin')));
    const judged = () => guesses.filter(({ value }) => value?.code === 'UNAUTHENTICATED').length;
    await sw.as(login('producer'));
    await clock.advance(0);
    assert.deepEqual([judged(), right.state], [FREE_LOGIN_FAILURES, 'pending']);
    await clock.advance(MAX_LOGIN_DELAY_MS);
    // After 100, 300, 700, 1500 and 3100 ms.
    assert.equal(judged(), FREE_LOGIN_FAILURES + 5);
    failure('OVERLOADED', /too many wrong passwords/)(right.value);
    await clock.advance(MAX_LOGIN_DELAY_MS);
    await sw.as(login('admin'));
  });

  it('lets a client with an old password hold up no other, until that is right again', async () => {
    const clock = new ManualClock();
    const sw = await net.serve({ credentials }, { ports: { clock } });
    const stale = { user: 'admin', password: 'old' };
    for (let count = 0; count < 20; count++) {
      await assert.rejects(sw.as(stale), failure('UNAUTHENTICATED'));
      await sw.as(login('admin'));
    }
    const refusals = net.sandbox().logs.filter(({ message }) => /login was refused/.test(message));
    assert.equal(refusals.length, 1);
    await net.reload(sw, { credentials: { users: { admin: { password: 'old' } } } });
    await sw.as(stale);
  });

  it('gives a page from another origin nothing, whatever password the browser has', async () => {
    const sw = await net.serve({ credentials });
    const own = headersOf(login('admin'));
    const status = async (path, headers) =>
      (await once(get(sw.url + path, { headers: { ...own, ...headers } }), 'response'))[0].resume()
        .statusCode;
    for (const headers of [
      { origin: 'https://shop.example' },
      { origin: 'null' },
      { origin: 'http://127.0.0.1:1' },
      { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'no-cors' },
      { 'sec-fetch-site': 'same-site', 'sec-fetch-mode': 'navigate' },
    ]) {
      assert.equal(await status('/dump', headers), 403);
      await assert.rejects(net.raw(sw.url, { headers: { ...own, ...headers } }), /403/);
    }
    assert.equal(await status('/dump', { origin: sw.url }), 200);
    assert.equal(
      await status('/', { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' }),
      200,
    );
  });
});
