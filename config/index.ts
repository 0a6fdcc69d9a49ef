/**
 * Reads a configuration. A file, an object or etcd's keys become trees (source/), their keys are
 * sorted (keys.ts), other layouts are translated (layouts/), values are checked (schema/), and
 * defaults are filled in (resolve.ts). Every failure is `CONFIG_INVALID`, but for `UNAVAILABLE`
 * when etcd does not answer.
 */
import { checkConfig, type CheckedConfig } from './check.js';
import { etcdSettings } from './cluster.js';
import { etcdOf, type Local, localFile, localObject } from './local.js';
import { settingsOf } from './resolve.js';
import type { Config, ReadonlyConfig } from './schema/document.js';
import type { Settings } from './settings.js';
import { escapeTemplates } from './templates.js';

export type { Config, ReadonlyConfig };

export interface LoadOptions {
  /** The instance under `groups` whose settings to take. Default: those of all instances, joined. */
  readonly instance?: string;
}

interface Loaded {
  readonly config: CheckedConfig;
  readonly inEtcd?: Settings['inEtcd'];
}

/**
 * Reads and checks a YAML file. The result is a plain object in Spillway's own keys, with absolute
 * paths and variables filled in, which `start()` takes as it would take the path. With
 * `config.etcd` it is a copy of the merged settings, and a system started from it follows no change.
 */
export async function loadConfig(path: string, options?: LoadOptions): Promise<Config> {
  const { config, inEtcd } = await load(await localFile(path, options?.instance));
  if (!inEtcd) return escapeTemplates(config);
  // Read again as local settings, the copy would win over every later revision.
  const ignored = [...(config.ignored ?? []), 'config.etcd'];
  return escapeTemplates({ ...config, config: undefined, ignored });
}

/** A string is a YAML file's path, and undefined means every default. */
export async function readSettings(
  source: string | ReadonlyConfig | undefined,
  { instance }: LoadOptions = {},
): Promise<Settings> {
  const local =
    typeof source === 'string' ? await localFile(source, instance) : localObject(source, instance);
  return resolved(await load(local));
}

/** A file's settings, and the same in the keys of a file. */
export async function examineFile(
  path: string,
  { instance }: LoadOptions,
): Promise<{ config: Config; settings: Settings }> {
  const loaded = await load(await localFile(path, instance));
  return { config: escapeTemplates(loaded.config), settings: resolved(loaded) };
}

function resolved({ config, inEtcd }: Loaded): Settings {
  return { ...settingsOf(config), ...(inEtcd && { inEtcd }) };
}

async function load(local: Local): Promise<Loaded> {
  const address = await etcdOf(local);
  if (!address) return { config: await checkConfig([local.tree], local) };
  const { directoryOf, fetchDocuments } = await import('./etcd/documents.js');
  const { treeFromEtcd } = await import('./source/etcd.js');
  const etcd = etcdSettings(address);
  const { contents, version } = await fetchDocuments(etcd);
  const remote = treeFromEtcd(directoryOf(etcd), contents, local.report);
  const config = await checkConfig([remote, local.tree], local);
  return { config: { ...config, config: { etcd: address } }, inEtcd: { etcd, version } };
}
