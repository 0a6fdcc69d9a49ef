import { isAlias, isMap, isScalar, isSeq, LineCounter, visit } from 'yaml';
import type { Alias, Document, Node as YamlNode, YAMLMap } from 'yaml';
import { MAX_DEPTH } from '../limits.js';
import type { Report } from '../report.js';
import * as tree from '../tree.js';
import { Budget, TOO_DEEP } from './budget.js';
import { parseYaml } from './syntax.js';

/**
 * Every scalar but null stays the text that was typed, and the schema gives it its type. So quotes
 * make no difference, and the name `007` is not the number 7.
 */
export function treeFromYaml(text: string, report: Report): tree.Node {
  const lines = new LineCounter();
  // YAML counts a lone CR as a line break. The parser does not, and could read a file as one comment.
  const document = parseYaml(text.replace(/\r\n?/g, '\n'), lines, report);
  if (!document) return { path: [], value: null };
  const targets = aliasTargets(document);
  const budget = new Budget(report);

  function lineOf(source: unknown): number {
    return lines.linePos((source as YamlNode | null)?.range?.[0] ?? 0).line;
  }

  function follow(source: unknown, place: tree.Place): unknown {
    if (!isAlias(source)) return source;
    if (!targets.has(source)) {
      report.add(place, 'is an alias with no anchor. Quote a value that starts with "*".');
    }
    return targets.get(source);
  }

  function build(written: unknown, place: tree.Place, merges: number): tree.Node {
    const source = follow(written, place);
    budget.spend(place, textOf(source));
    if (isMap(source)) return { ...place, value: buildMap(source, place, merges) };
    if (!isSeq(source)) return { ...place, value: textOf(source) };
    const items = source.items.map((item, index) =>
      build(item, { path: [...place.path, index], line: lineOf(item) }, merges),
    );
    return { ...place, value: items };
  }

  function buildMap(source: YAMLMap, { path }: tree.Place, merges: number): Map<string, tree.Node> {
    const own = new Map<string, tree.Node>();
    const inherited = new Map<string, tree.Node>();
    for (const pair of source.items) {
      const here = { path, line: lineOf(pair.key) };
      const key = textOf(follow(pair.key, here));
      if (key === null) {
        report.add(here, 'has a key that is not text. Quote a value that starts with "{{".');
      } else if (key === '<<') {
        inherit(inherited, pair.value, here, merges + 1);
      } else if (own.has(key)) {
        report.add(here, `repeats the key of line ${own.get(key)?.line}. Keep one of the two.`);
      } else {
        own.set(key, build(pair.value, { ...here, path: [...path, key] }, merges));
      }
    }
    return new Map([...inherited, ...own]);
  }

  /** Of the maps in `<<: [*first, *second]`, the earlier wins. */
  function inherit(
    into: Map<string, tree.Node>,
    written: unknown,
    place: tree.Place,
    merges: number,
  ): void {
    // A merge adds no level to the path, so a map that merges itself needs its own count.
    if (merges > MAX_DEPTH) report.fail({ ...place, path: [] }, TOO_DEEP);
    const source = follow(written, place);
    for (const item of isSeq(source) ? source.items : [source]) {
      const merged = build(item, place, merges);
      if (!tree.isMap(merged)) report.add(place, '"<<" takes a map or a list of maps.');
      for (const [key, child] of tree.entriesOf(merged)) if (!into.has(key)) into.set(key, child);
    }
  }

  return build(document.contents, { path: [], line: lineOf(document.contents) }, 0);
}

function textOf(source: unknown): string | null {
  return isScalar(source) && source.value !== null ? (source.source ?? null) : null;
}

/** One pass for all aliases: the library's `resolve` searches the document for each. */
function aliasTargets(document: Document): Map<Alias, YamlNode> {
  const anchors = new Map<string, YamlNode>();
  const targets = new Map<Alias, YamlNode>();
  visit(document, {
    Node(_key, node) {
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (target) targets.set(node, target);
      } else if (node.anchor) {
        anchors.set(node.anchor, node);
      }
    },
  });
  return targets;
}
