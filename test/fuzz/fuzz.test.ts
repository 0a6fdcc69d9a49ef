import assert from 'node:assert/strict';
import { Program } from '../system/program.js';

describe('damaged and forged input', () => {
  it('gives a value or a clear error, within a cap on time and memory', async () => {
    const node = ['--max-old-space-size=256', '--import', 'tsx'];
    const { status, stdout, stderr } = await new Program([
      ...node,
      'test/fuzz/main.ts',
      '--cases',
      '100',
    ]).ended;
    assert.equal(status, 0, stderr);
    assert.equal(stdout.match(/"CORRUPT"|"C\w+_INVALID"/g).length, 5, stdout);
  });
});
