/** What the budget cannot count shows in a process whose heap has no room for it. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { useSandbox } from '../support/sandbox.js';

const BUNDLE = new URL('../../dist/bundle/index.js', import.meta.url).href;

describe('within a small heap', () => {
  const sandbox = useSandbox();

  /** `work` is the body of an async function, which has `sw` and returns a number. */
  async function resultOf(work) {
    const program = `
      const { start } = await import(${JSON.stringify(BUNDLE)});
      const sw = await start(JSON.parse(process.argv[1]));
      console.log(await (async () => { ${work} })());
      await sw.close();`;
    const flags = ['--max-old-space-size=64', '--input-type=module', '-e', program];
    const config = JSON.stringify(sandbox().config({ memory: { limit: '16MiB' }, queues: ['q'] }));
    const { stdout } = await promisify(execFile)(process.execPath, [...flags, config]);
    return Number(stdout);
  }

  it('a group-by joins a string that grows piece by piece', async () => {
    const work = `
      function* numbers() { for (let number = 0; number < 2e6; number++) yield number; }
      const [add, merge] = [(text, number) => text + (number % 7) + ',', (a, b) => a + b];
      const groups = sw.spill.groupBy(numbers(), { key: (n) => n % 500, init: () => '', add, merge });
      let length = 0;
      for await (const [, text] of groups) length += text.length;
      return length;`;
    assert.equal(await resultOf(work), 4_000_000);
  });

  it('a sort takes objects that serve as dictionaries', async () => {
    const work = `
      function* dictionaries() {
        for (let item = 0; item < 40; item++)
          yield Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => ['w' + (item + n), item]));
      }
      let sum = 0;
      for await (const words of sw.spill.sort(dictionaries(), { key: (words) => words.w99 }))
        for (const word in words) sum += words[word];
      return sum;`;
    assert.equal(await resultOf(work), 7_800_000);
  });

  it('a queue forgets the filters of deleted groups', async () => {
    const work = `
      const queue = sw.queue('q');
      await queue.publish({ payload: 'tea', routingKey: 'other' });
      let groups = 0;
      for (let n = 0; n < 150; n++) {
        const routingKey = Buffer.alloc(800_000, n + ' ').toString().slice(0, 36);
        const member = queue.joinGroup('g' + n, { routingKey });
        while (!(await queue.stats()).groups['g' + n]);
        await member.close();
        await queue.group('g' + n).delete();
        groups += 1;
      }
      return groups + Object.keys((await queue.stats()).groups).length;`;
    assert.equal(await resultOf(work), 150);
  });

  it('a store takes ids that were cut from large strings', async () => {
    const work = `
      const store = sw.spill.open('ids');
      const idOf = (n) => Buffer.alloc(200_000, n + ' ').toString().slice(0, 36);
      for (let n = 0; n < 1000; n++) await store.put(idOf(n), Buffer.from(String(n)));
      return String(await store.get(idOf(777)));`;
    assert.equal(await resultOf(work), 777);
  });
});
