/**
 * Reads a configuration. A file or an object becomes a tree (source/), its keys are sorted
 * (keys.ts), other layouts are translated (layouts/), values are checked (schema/), and defaults
 * are filled in (resolve.ts). Every failure is `CONFIG_INVALID`.
 */
import { dirname, resolve } from 'node:path';
import { checkConfig, type CheckedConfig } from './check.js';
import { Report } from './report.js';
import { settingsOf } from './resolve.js';
import type { Config } from './schema/document.js';
import type { Settings } from './settings.js';
import { readText } from './source/file.js';
import { treeFromObject } from './source/object.js';
import { escapeTemplates } from './templates.js';

export type { Config };

export interface LoadOptions {
  /** The instance under `groups` whose settings to take. Default: those of all instances, joined. */
  readonly instance?: string;
}

/**
 * Reads and checks a YAML file. The result is a plain object in Spillway's own keys, with absolute
 * paths and variables filled in, which `start()` takes as it would take the path.
 */
export async function loadConfig(path: string, options?: LoadOptions): Promise<Config> {
  return escapeTemplates(await checkFile(path, options));
}

/** A string is a YAML file's path, and undefined means every default. */
export async function readSettings(
  source: string | Config | undefined,
  options?: LoadOptions,
): Promise<Settings> {
  if (typeof source === 'string') return settingsOf(await checkFile(source, options));
  const report = new Report();
  const reader = { directory: resolve(), instance: options?.instance, report };
  return settingsOf(await checkConfig(treeFromObject(source, report), reader));
}

async function checkFile(path: string, options?: LoadOptions): Promise<CheckedConfig> {
  if (typeof path !== 'string' || path === '') {
    return new Report().fail(
      { path: [] },
      'the path of a YAML file must be a string that is not empty.',
    );
  }
  const file = resolve(path);
  const report = new Report(file);
  const reading = await readText(file);
  if ('problem' in reading) return report.fail({ path: [] }, `the file ${reading.problem}`);
  // Imported here, so that a program configured in code never loads the parser.
  const { treeFromYaml } = await import('./source/yaml.js');
  const reader = { directory: dirname(file), instance: options?.instance, report };
  return checkConfig(treeFromYaml(reading.text, report), reader);
}
