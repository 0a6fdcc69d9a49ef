import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { publishNumbers, range } from '../groups/support.js';
import { useSandbox } from '../support/sandbox.js';
import { requireProgram, shards } from './support.js';

const MARKUP = '<img src=x onerror=alert(1)>';

describe('the live page', () => {
  const sandbox = useSandbox();
  let browser, page, complaints, requests;

  before(async function () {
    const executablePath = requireProgram(this, 'chromium', 'chromium-browser', 'google-chrome');
    const { chromium } = await import('playwright-core');
    browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
  });
  after(() => browser?.close());

  beforeEach(async () => {
    [page, complaints, requests] = [await browser.newPage(), [], []];
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('console', (message) => complaints.push(message.text()));
    page.on('dialog', (dialog) => (complaints.push('a dialog'), dialog.dismiss()));
    page.on('request', (request) => requests.push(request));
  });
  afterEach(() => page.close());

  const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const line = (name) =>
    page.locator('#tree button', { has: page.getByText(name, { exact: true }) });

  it('shows a system under load, with names as text and nothing from outside', async () => {
    const queues = [MARKUP, { name: 'x'.repeat(200), wal: { mode: 'none' } }];
    const config = { queues, memory: { limit: '2MiB' }, orchestrator: { partitions: 4 } };
    const sw = await sandbox().start({ listen: 0, ...config });
    const queue = sw.queue(MARKUP);
    let [broken, running] = [true, true];
    const handler = ({ payload }) => assert(!broken || payload !== 'poison');
    for (const count of [1, 2])
      queue.consume(MARKUP, handler, { concurrency: count, backoff: { max: 100 } });
    await queue.publish({ payload: 'poison' });
    for (let n = 0; n < 40; n++)
      await sw.queue(queues[1].name).publish({ payload: Buffer.alloc(100_000) });
    const load = (async () => {
      for (let round = 0; running && round < 3000; round++) {
        await Promise.all([publishNumbers(queue, 50), page.title()]);
      }
    })();
    try {
      await page.goto(sw.url);
      await shows(
        '#diagnosis li',
        `A handler of spillway/orchestrator/${MARKUP}.${MARKUP} has failed`,
      );
      await shows('#tree .troubled', /failing 1/);
      for (const label of ['published/s', 'delivered/s', 'not committed', 'in use', 'on disk']) {
        await shows('.values p', new RegExp(`^\\s*[1-9].* ${label}`));
      }
    } finally {
      running = false;
      await load;
    }
    const points = await page.locator('polyline').first().getAttribute('points');
    assert.match(points, /^[\d., ]+$/);
    assert.equal(await page.locator('.group h3').textContent(), `${MARKUP}.${MARKUP}`);
    const titles = await page
      .locator('.strip span')
      .evaluateAll((all) => all.map(({ title }) => title));
    assert.deepEqual(
      titles.map((title) => title[0]),
      ['0', '1', '2', '3'],
    );
    assert.equal(new Set(titles.map((title) => title.slice(1))).size, 2);
    assert.equal(await page.locator('main img').count(), 0);
    for (const [width, colorScheme] of [
      [1400, 'light'],
      [360, 'dark'],
    ]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      assert(await page.locator('html').evaluate((html) => html.scrollWidth <= html.clientWidth));
    }

    broken = false;
    await shows('#verdict', 'Nothing is stuck');
    assert.deepEqual(complaints, []);
    for (const request of requests) {
      assert(request.method() === 'GET' && request.url().startsWith(`${sw.url}/`), request.url());
    }
    await sw.close();
    await shows('#state', /No answer/);
  });

  it('stays small with thousands of actors, folds, and finds one', async () => {
    const config = { queues: range(200).map((n) => `q${n}`), sharding: shards(10) };
    const sw = await sandbox().start({ listen: 0, wal: { mode: 'none' }, ...config });
    const lines = page.locator('#tree li');
    await page.goto(sw.url);
    await shows('#actor-count', '2,018');
    assert((await lines.count()) < 20);
    await line('s0').click();
    await line('188 more…').click();
    await line('q111').waitFor();

    await sw.queue('q0').publish({ payload: 1 });
    await shows('.chart .note', '1 message in 200 queues');
    assert.equal(await line('s0').getAttribute('aria-expanded'), 'true');
    await line('s0').press('Enter');
    assert((await lines.count()) < 20);
    await page.getByLabel('Find an actor').fill('Q199');
    assert.equal(await line('q199').count(), 10);
    assert.deepEqual(complaints, []);
  });

  it("works under a prefix of the host's server, and pauses", async () => {
    const sw = await sandbox().start();
    const server = createServer(sw.handler);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const base = `http://127.0.0.1:${server.address().port}/ops/queues`;
    try {
      await page.clock.install();
      await page.goto(base);
      await shows('#verdict', 'Nothing is stuck');
      await page.getByRole('button', { name: 'Pause' }).click();
      sw.memory.reserve('r').tryGrow(2 ** 20);
      await page.clock.runFor(10_000);
      await shows('#state', 'Paused');
      await shows('.values p', '0 B in use');
      await page.getByRole('button', { name: 'Pause' }).click();
      await shows('.values p', '1 MiB in use');
      assert.deepEqual(complaints, []);
      for (const request of requests) assert(request.url().startsWith(base), request.url());
    } finally {
      server.close().closeAllConnections();
    }
  });
});
