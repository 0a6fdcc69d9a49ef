import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as configLimits from '../../config/limits.js';
import { SpillwayError } from '../../protocols/errors.js';
import * as protocolLimits from '../../protocols/limits.js';
import { ROOT } from '../system/program.js';

const { KiB, MiB, GiB, ...limits } = { ...protocolLimits, ...configLimits };
const UNITS = { KiB, MiB, GiB, ms: 1, s: 1000, min: 60_000, '%': 1 };

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

/** The first two cells of each table row that starts with a name in capitals. */
function rowsOf(page) {
  const rows = read(`docs/${page}`).matchAll(/^\| `([A-Z_]+)` +\| (.*?) +\|/gm);
  return [...rows].map(([, name, cell]) => [name, cell]);
}

function valueOf(cell) {
  const [number, unit] = cell.replaceAll(',', '').split(' ');
  return Number(number) * (unit ? UNITS[unit] : 1);
}

describe('the reference pages', () => {
  it('give every limit with its value', () => {
    const documented = rowsOf('limits.md').map(([name, cell]) => [name, valueOf(cell)]);
    assert.deepEqual(Object.fromEntries(documented), limits);
  });

  it('give every error code, and whether it is retryable', () => {
    const codes = [...read('protocols/errors.ts').matchAll(/^ {2}([A-Z_]+): (?:true|false),/gm)];
    const retry = (code) => (new SpillwayError(code, '').retryable ? 'yes' : 'no');
    assert.deepEqual(
      Object.fromEntries(rowsOf('errors.md')),
      Object.fromEntries(codes.map(([, code]) => [code, retry(code)])),
    );
  });
});
