import assert from 'node:assert/strict';
import { ESLint } from 'eslint';
import tseslint from 'typescript-eslint';
import { ROOT } from './program.js';

describe('the import rules', () => {
  const eslint = new ESLint({ cwd: ROOT, overrideConfig: tseslint.configs.disableTypeChecked });

  for (const [filePath, imported, refused] of [
    ['protocols/a.ts', '../config/index.js', true],
    ['config/source/a.ts', '../../actors/runtime/task.js', true],
    ['actors/files/a.ts', '../../system/index.js', true],
    ['actors/router/a.ts', '../shard/queue-shard.js', true],
    ['actors/shard/log/a.ts', '../../spilling/part.js', true],
    ['actors/spilling/a.ts', 'node:fs/promises', true],
    ['system/a.ts', 'nact', true],
    ['actors/runtime/a.ts', 'nact', false],
    ['actors/router/a.ts', '../runtime/task.js', false],
  ]) {
    it(`${refused ? 'keep' : 'allow'} ${imported} ${refused ? 'out of' : 'in'} ${filePath}`, async () => {
      const [{ messages }] = await eslint.lintText(`import '${imported}';\n`, { filePath });
      const rules = messages.map(({ ruleId }) => ruleId);
      assert.deepEqual(rules, refused ? ['no-restricted-imports'] : []);
    });
  }
});
