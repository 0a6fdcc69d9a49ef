import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadConfig, readSettings } from '../../config/index.js';
import { SpillwayError } from '../../protocols/errors.js';

let root;
after(() => root && rmSync(root, { recursive: true }));

/** Writes config.yml, and any files beside it, to a new directory. */
export function save(content, neighbours = {}) {
  root ??= mkdtempSync(join(tmpdir(), 'spillway-config-'));
  const directory = mkdtempSync(join(root, 'case-'));
  for (const [name, text] of Object.entries({ ...neighbours, 'config.yml': content })) {
    writeFileSync(join(directory, name), text);
  }
  return join(directory, 'config.yml');
}

/** Reads a file, and checks that what `loadConfig` makes of it means the same. */
export async function readFile(path, options?) {
  const settings = await readSettings(path, options);
  assert.deepEqual(await readSettings(await loadConfig(path, options)), settings);
  return settings;
}

export function readYaml(text, options?) {
  return readFile(save(text), options);
}

/** The message with which a path or an object is refused. */
export async function refusal(source, options?) {
  const error = await readSettings(source, options).then(
    () => assert.fail('The configuration was accepted.'),
    (thrown) => thrown,
  );
  assert.ok(error instanceof SpillwayError, error);
  assert.equal(error.code, 'CONFIG_INVALID');
  assert.equal(error.cause, undefined);
  return error.message;
}

export function yamlRefusal(text, options?) {
  return refusal(save(text), options);
}
