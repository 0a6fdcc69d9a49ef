import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useSandbox } from '../support/sandbox.js';
import { Program } from '../system/program.js';

const SOURCE = `
  import { once } from 'node:events';
  const sw = await start(config);
  const store = sw.spill.open('task');
  await store.put(1, Buffer.from(String(process.pid)));
  console.log('written');
  await once(process.stdin.resume(), 'end');
  console.log(String(await store.get(1)));
  await sw.close();`;

describe('spilling: processes that share a root', () => {
  const sandbox = useSandbox();

  for (const [kind, name] of Object.entries({ short: 'root', long: 'r'.repeat(150) })) {
    it(`removes only a dead one's files, under a ${kind} path`, async () => {
      const root = join(sandbox().directory, name);
      const config = { spilling: { root } };
      const [victim, ...others] = [1, 2, 3, 4].map(() => Program.of(config, SOURCE));
      try {
        for (const program of [victim, ...others]) await program.nextLine();
        const foreign = ['notes', 'spillway-1-000000000000', 'spillway-2-000000000000'];
        mkdirSync(join(root, foreign[1]));
        writeFileSync(join(root, foreign[0]), 'mine');
        writeFileSync(join(root, foreign[1], '1.part'), 'mine');
        symlinkSync(sandbox().directory, join(root, foreign[2]));
        const before = readdirSync(root);
        victim.child.kill('SIGKILL');
        await victim.ended;

        await (await sandbox().start(config)).close();
        const alive = before.filter((one) => !one.startsWith(`spillway-${victim.child.pid}-`));
        assert.deepEqual([before.length, readdirSync(root)], [7, alive]);
        for (const { child, ended } of others) {
          child.stdin.end();
          assert.equal((await ended).stdout, `written\n${child.pid}\n`);
        }
        assert.deepEqual(readdirSync(root), foreign);
      } finally {
        for (const { child } of [victim, ...others]) child.kill('SIGKILL');
      }
    });
  }
});
