import stringWidth from 'string-width';
import type { Dump, DumpMemory, DumpNode } from '../../protocols/dump.js';
import { formatBytes, printable } from '../../protocols/text.js';
import { factsOf, partsOf } from './facts.js';
import { numberIn } from './nodes.js';

const COLUMNS = 100;
const NAME_COLUMNS = 48;
/** More siblings than this are folded into one line. */
const SHOWN_SIBLINGS = 12;

/** A line of the tree, with what hangs under it. */
interface Branch {
  readonly title: string;
  readonly facts: readonly string[];
  readonly twigs: readonly Branch[];
}

/** The longest start of `text` that fits, and the rest. */
function cut(text: string, columns: number): [string, string] {
  if (stringWidth(text) <= columns) return [text, ''];
  let head = '';
  let used = 0;
  for (const character of text) {
    if ((used += stringWidth(character)) > columns) break;
    head += character;
  }
  return [head, text.slice(head.length)];
}

/** Fills lines with pieces. A piece is split only if no line can hold it. */
function wrap(
  first: string,
  indent: string,
  pieces: readonly string[],
  separator: string,
): string[] {
  const lines: string[] = [];
  let line = first;
  pieces.forEach((piece, index) => {
    const text = printable(piece) + (index < pieces.length - 1 ? separator : '');
    if (stringWidth(`${line} ${text}`) > COLUMNS && line !== indent) {
      lines.push(line);
      line = indent;
    }
    for (let rest = text; ; line = indent) {
      const [head, tail] = cut(`${line} ${rest}`, COLUMNS);
      line = head;
      if (!(rest = tail)) break;
      lines.push(line);
    }
  });
  return [...lines, line];
}

/** Higher for an actor that an operator would want to see. */
function interestOf(node: DumpNode): number {
  const own =
    node.status !== 'running' || node.lastError ? Infinity : numberIn(node, 'lag') + node.handled;
  return node.children.reduce(
    (highest, child) => Math.max(highest, interestOf(child)),
    node.waiting ? Math.max(own, 2 ** 53) : own,
  );
}

function fold<Item>(
  items: readonly Item[],
  shown: readonly Item[],
  draw: (item: Item) => Branch,
): Branch[] {
  const more = items.length - shown.length;
  return [
    ...shown.map(draw),
    ...(more > 0 ? [{ title: `… ${more} more`, facts: [], twigs: [] }] : []),
  ];
}

function branchOf(node: DumpNode): Branch {
  const { children } = node;
  const [name, rest] = cut(printable(node.name), NAME_COLUMNS);
  // The system's own actors always show. Of the rest, the troubled and the busiest do.
  const rank = (child: DumpNode): number =>
    node.kind === 'Spillway' && child.kind !== 'Shard' ? Infinity : interestOf(child);
  const ranked = children
    .map((child) => ({ child, rank: rank(child) }))
    .sort((one, other) => other.rank - one.rank || 0);
  const kept = new Set(ranked.slice(0, SHOWN_SIBLINGS).map(({ child }) => child));
  const parts = partsOf(node);
  return {
    title: `${name}${rest && '…'} [${node.kind}]`,
    facts: factsOf(node),
    twigs: [
      ...fold(parts, parts.slice(0, SHOWN_SIBLINGS), (part) => ({
        ...part,
        title: `${part.title}:`,
        twigs: [],
      })),
      ...fold(
        children,
        children.filter((child) => kept.has(child)),
        branchOf,
      ),
    ],
  };
}

function draw({ title, facts, twigs }: Branch, stem: string, trunk: string): string[] {
  return [
    ...wrap(stem + title, `${trunk}${twigs.length > 0 ? '│' : ' '}  `, facts, ','),
    ...twigs.flatMap((twig, index) =>
      index === twigs.length - 1
        ? draw(twig, `${trunk}└─ `, `${trunk}   `)
        : draw(twig, `${trunk}├─ `, `${trunk}│  `),
    ),
  ];
}

function drawMemory({ usedBytes, limitBytes, zone, holders }: DumpMemory): string[] {
  const title = `Memory: ${formatBytes(usedBytes)} of ${formatBytes(limitBytes)} (${zone})`;
  const shares = holders.map(({ holder, bytes }) => `${holder} ${formatBytes(bytes)}`);
  return wrap(shares.length > 0 ? `${title}, held by` : title, ' ', shares, ',');
}

/** Draws a dump as text, 100 columns wide: the diagnosis, the memory, then the tree. */
export function formatDump({ diagnosis, memory, root }: Dump): string {
  const problems = diagnosis.flatMap((sentence) => wrap('!', ' ', sentence.split(' '), ''));
  const verdict = problems.length > 0 ? problems : ['Nothing is stuck.'];
  return [...verdict, ...drawMemory(memory), '', ...draw(branchOf(root), '', '')].join('\n');
}
