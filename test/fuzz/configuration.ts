import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readSettings } from '../../config/index.js';
import { Random } from '../support/random.js';
import { codeOf, type Target } from './harness.js';
import { mutate } from './mutate.js';

const EXAMPLES = ['full', 'minimal', 'tqe', 'ydb'].map((name) =>
  readFileSync(join(import.meta.dirname, `../../config/examples/${name}.yml`)),
);
const INSERTIONS = [
  ...[
    '&a ',
    '*a ',
    '<<: ',
    '!!binary ',
    '!!set ',
    '? ',
    ': ',
    '- ',
    '[',
    '{',
    '"',
    "'",
    '|\n',
    '\t',
  ],
  ...['---\n', '%YAML 1.1\n', '{{ context.a }}', '{{', '__proto__: ', '\ufeff', '\r', '\n  '],
  ...['99999999999', '-', '.inf', '.nan', 'e308', '['.repeat(500)],
];

export const configuration: Target = async (seed) => {
  const random = new Random(seed);
  let text: Buffer = random.pick(EXAMPLES);
  for (let left = random.int(1, 3); left > 0; left--) text = mutate(random, text, INSERTIONS);
  const directory = mkdtempSync(join(tmpdir(), 'spillway-fuzz-'));
  try {
    writeFileSync(join(directory, 'config.yml'), text);
    await readSettings(join(directory, 'config.yml'));
    return 'read';
  } catch (error) {
    return codeOf(error, 'CONFIG_INVALID');
  } finally {
    rmSync(directory, { recursive: true });
  }
};
