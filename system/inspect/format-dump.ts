import { createRequire } from 'node:module';
import type stringWidth from 'string-width';
import type { Dump, DumpMemory, DumpNode } from '../../protocols/dump.js';
import { formatBytes, printable } from '../../protocols/text.js';
import { factsOf, type Part, partsOf } from './facts.js';
import { numberIn } from './nodes.js';
import { isFailing, isTroubled, LONG_WAIT_MS } from './trouble.js';
import { formatCount } from './wording.js';

const COLUMNS = 100;
const NAME_COLUMNS = 48;
/** More siblings than this are folded into one line. */
const SHOWN_SIBLINGS = 12;
const SHOWN_AMONG_MANY = 4;

/** A line of the tree, with what hangs under it. */
interface Branch {
  readonly title: string;
  readonly facts: readonly string[];
  readonly twigs: readonly Branch[];
}

const require = createRequire(import.meta.url);
let measure: typeof stringWidth | undefined;

/** Most lines are plain, and measuring them would take most of the time. So would loading the measure. */
function widthOf(text: string): number {
  if (/^[ -~│├└─…]*$/.test(text)) return text.length;
  measure ??= require('string-width') as typeof stringWidth;
  return measure(text);
}

/** The longest start of `text` that fits, and the rest. An emoji or an accent is never torn. */
function cut(text: string, columns: number): [string, string] {
  if (widthOf(text) <= columns) return [text, ''];
  let used = 0;
  for (const { segment, index } of new Intl.Segmenter().segment(text)) {
    if ((used += widthOf(segment)) > columns) return [text.slice(0, index), text.slice(index)];
  }
  return [text, ''];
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
    if (widthOf(`${line} ${text}`) > COLUMNS && line !== indent) {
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

function ownInterestOf(node: DumpNode): number {
  if (isTroubled(node)) return Number.MAX_VALUE;
  if ((node.waiting?.forMs ?? 0) >= LONG_WAIT_MS) return Number.MAX_VALUE / 2;
  return numberIn(node, 'lag') + node.handled;
}

/** Higher for an actor that an operator would want to see, or that has one below it. */
function interestOf(node: DumpNode): number {
  if (isFailing(node) || partsOf(node).some(({ troubled }) => troubled)) return Infinity;
  const own = ownInterestOf(node);
  return node.children.reduce((highest, child) => Math.max(highest, interestOf(child)), own);
}

/** Draws the items that rank highest, in their own order, and one line for the rest. */
function fold<Item>(
  items: readonly Item[],
  rankOf: (item: Item) => number,
  draw: (item: Item) => Branch,
  room: number,
): Branch[] {
  if (items.length <= room + 1) return items.map((item) => draw(item));
  const shown = items
    .map((item, index) => ({ item, index, rank: rankOf(item) }))
    .sort((one, other) => other.rank - one.rank || 0)
    .slice(0, room)
    .sort((one, other) => one.index - other.index);
  const more = { title: `… ${formatCount(items.length - room)} more`, facts: [], twigs: [] };
  return [...shown.map(({ item }) => draw(item)), more];
}

function partBranch({ name, facts }: Part): Branch {
  return { title: `${name}:`, facts, twigs: [] };
}

/** Among many siblings each has less room for its own children, which bounds the whole. */
function branchOf(node: DumpNode, room = SHOWN_SIBLINGS): Branch {
  const { children } = node;
  const [name, rest] = cut(printable(node.name), NAME_COLUMNS);
  const isFixed = (child: DumpNode): boolean => node.kind === 'Spillway' && child.kind !== 'Shard';
  const foldable = children.filter((child) => !isFixed(child));
  const roomBelow = foldable.length > SHOWN_AMONG_MANY ? SHOWN_AMONG_MANY : room;
  return {
    title: `${name}${rest && '…'} [${node.kind}]`,
    facts: factsOf(node),
    twigs: [
      ...fold(partsOf(node), ({ troubled }) => Number(troubled), partBranch, room),
      ...children.filter(isFixed).map((child) => branchOf(child)),
      ...fold(foldable, interestOf, (child) => branchOf(child, roomBelow), room),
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
