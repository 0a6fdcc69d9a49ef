/** The documents in etcd as one tree, whose nodes remember their key. */
import { MAX_CONFIG_BYTES } from '../../protocols/limits.js';
import { formatBytes, printable, quote } from '../../protocols/text.js';
import { keepKnownKeys } from '../keys.js';
import { override } from '../layouts/merge.js';
import { replaceSynonyms } from '../layouts/synonyms.js';
import { Report } from '../report.js';
import { document } from '../schema/document.js';
import { entriesOf, find, isList, isMap, itemsOf, put, type Node } from '../tree.js';
import { Budget } from './budget.js';
import { decodeText } from './file.js';
import { treeFromYaml } from './yaml.js';

/** Later keys win. Only the keys that count are kept. `labels` names a key that is not in etcd yet. */
export function treeFromEtcd(
  directory: string,
  contents: ReadonlyMap<string, Uint8Array>,
  report: Report,
  labels?: ReadonlyMap<string, string>,
): Node {
  const whole = { path: [], source: printable(`etcd:${directory}`) };
  const sizeBytes = [...contents.values()].reduce((sum, { length }) => sum + length, 0);
  if (sizeBytes > MAX_CONFIG_BYTES) {
    report.fail(whole, `holds more than ${formatBytes(MAX_CONFIG_BYTES)} in all. Delete a key.`);
  }
  const budget = new Budget(report);
  const trees = [...contents.keys()]
    .sort((left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right)))
    .map((key) => parse(contents.get(key)!, printable(labels?.get(key) ?? `etcd:${key}`), budget))
    .map((tree) => withoutAddress(keepKnownKeys(tree, document, report)))
    .map((tree) => replaceSynonyms(tree, report));
  // Going on with the local settings alone could mean going on without credentials.
  if (trees.every((tree) => entriesOf(tree).size === 0)) {
    report.throwIfAny();
    const [pushed] = labels?.values() ?? [];
    if (pushed) report.fail({ path: [], source: printable(pushed) }, 'has no settings to upload.');
    const fix = `Check config.etcd.prefix, or upload some with ${quote('spillway config push')}.`;
    report.fail(whole, `has no settings. ${fix}`);
  }
  return trees.reduce((earlier, later) => override(earlier, later, budget));
}

function parse(bytes: Uint8Array, source: string, budget: Budget): Node {
  const report = new Report(source);
  const reading = decodeText(bytes);
  if ('problem' in reading) return report.fail({ path: [] }, `the value ${reading.problem}`);
  const tree = treeFromYaml(reading.text, report);
  report.throwIfAny();

  function mark(written: Node): Node {
    const node = { ...written, source };
    budget.spend(node, node.value);
    if (isList(node)) return { ...node, value: itemsOf(node).map(mark) };
    if (!isMap(node)) return node;
    return { ...node, value: new Map([...entriesOf(node)].map(([key, one]) => [key, mark(one)])) };
  }
  return mark(tree);
}

/** Only the local settings say where etcd is. */
function withoutAddress(tree: Node): Node {
  const rest = put(tree, ['config', 'etcd'], undefined);
  return entriesOf(find(rest, 'config')).size > 0 ? rest : put(rest, ['config'], undefined);
}
