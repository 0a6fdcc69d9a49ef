/** The settings that a process is given itself, which may say where the others are. */
import { dirname, resolve } from 'node:path';
import { type Reader, resolvePaths } from './check.js';
import { keepKnownKeys } from './keys.js';
import { instancesOf } from './layouts/instances.js';
import { join } from './layouts/merge.js';
import { Report } from './report.js';
import { etcd as etcdSchema } from './schema/access.js';
import { document } from './schema/document.js';
import type { EtcdConfig } from './schema/native.js';
import { readText } from './source/file.js';
import { treeFromObject } from './source/object.js';
import { find, type Node } from './tree.js';
import { valueOf } from './values.js';
import { Variables } from './variables.js';

export interface Local extends Reader {
  /** With only the keys that count. */
  readonly tree: Node;
}

/** An unset variable gives this, and nodes would share their name and their directory. */
function checkInstance(instance: string | undefined): void {
  if (instance === '') new Report().fail({ path: [] }, 'the name of the instance is empty.');
}

export function localObject(source: unknown, instance: string | undefined): Local {
  const report = new Report();
  checkInstance(instance);
  const tree = keepKnownKeys(treeFromObject(source, report), document, report);
  return { directory: resolve(), instance, report, tree };
}

export async function localFile(
  path: string,
  instance: string | undefined,
): Promise<Local & { readonly text: string }> {
  if (typeof path !== 'string' || path === '') {
    const problem = 'the path of a YAML file must be a string that is not empty.';
    return new Report().fail({ path: [] }, problem);
  }
  checkInstance(instance);
  const file = resolve(path);
  const report = new Report(file);
  const reading = await readText(file);
  if ('problem' in reading) return report.fail({ path: [] }, `the file ${reading.problem}`);
  // Imported here, so that a program configured in code never loads the parser.
  const { treeFromYaml } = await import('./source/yaml.js');
  const tree = keepKnownKeys(treeFromYaml(reading.text, report), document, report);
  return { directory: dirname(file), instance, report, tree, text: reading.text };
}

/** `config.etcd`, checked by itself: the rest may be incomplete, and even lack the instance. */
export async function etcdOf(local: Local): Promise<EtcdConfig | undefined> {
  const { tree, directory, instance, report } = local;
  const all = instancesOf([tree], report);
  const chosen = all.filter(({ names }) => instance && names.instance_name === instance);
  const variables = new Variables(directory, report);
  const nodes: Node[] = [];
  for (const one of chosen.length > 0 ? chosen : all) {
    const node = find(one.options, 'config', 'etcd');
    const names = { ...one.names, ...(instance && { instance_name: instance }) };
    if (node) nodes.push(await variables.fill(node, { ...one, names }));
  }
  if (nodes.length === 0) return undefined;
  const etcd = valueOf(join(nodes, etcdSchema, report), etcdSchema, report);
  report.throwIfAny();
  resolvePaths(etcd!.ssl, directory);
  return etcd;
}
