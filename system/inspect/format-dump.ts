import type { Details, Dump, DumpNode } from '../../protocols/dump.js';
import { formatBytes, printable } from '../../protocols/text.js';

const COLUMNS = 100;
/** Siblings past this are folded into one line, but for those in trouble. */
const SHOWN_CHILDREN = 20;

function formatDetail(name: string, value: Details[string]): string[] {
  if (typeof value === 'object') {
    return value.map((item) =>
      Object.entries(item)
        .flatMap(([key, one]) => formatDetail(key, one as string))
        .join(' '),
    );
  }
  const words = name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  if (typeof value !== 'number' || !/bytes$/.test(words)) return [`${words} ${value}`];
  return [`${words.replace(/ ?bytes$/, '')} ${formatBytes(value)}`.trim()];
}

function factsOf(node: DumpNode): string[] {
  const { status, mailbox, restarts, waiting, lastError, details } = node;
  return [
    ...(status === 'running' ? [] : [status.toUpperCase()]),
    ...Object.entries(details).flatMap(([name, value]) => formatDetail(name, value)),
    ...(mailbox > 0 ? [`mailbox ${mailbox}`] : []),
    ...(restarts > 0 ? [`restarts ${restarts}`] : []),
    ...(waiting ? [`waits for ${waiting.what} (${waiting.forMs} ms)`] : []),
    ...(lastError ? [`last error: ${lastError}`] : []),
  ];
}

/** Fills lines with pieces. A piece that no line can hold is cut at the margin. */
function wrap(
  first: string,
  indent: string,
  pieces: readonly string[],
  separator: string,
): string[] {
  const lines = [first];
  pieces.map(printable).forEach((piece, index) => {
    const text = index < pieces.length - 1 ? piece + separator : piece;
    if (lines.at(-1)!.length + 1 + text.length > COLUMNS) lines.push(indent);
    lines.push(`${lines.pop()} ${text}`);
    while (lines.at(-1)!.length > COLUMNS) {
      const line = lines.pop()!;
      lines.push(line.slice(0, COLUMNS), `${indent} ${line.slice(COLUMNS)}`);
    }
  });
  return lines;
}

function drawNode(node: DumpNode, branch: string, trunk: string): string[] {
  const shown = node.children.filter(
    (child, index) => index < SHOWN_CHILDREN || child.status !== 'running',
  );
  const folded = node.children.length - shown.length;
  const name = printable(node.name);
  const title = `${branch}${name.length > 48 ? `${name.slice(0, 47)}…` : name} [${node.kind}]`;
  const lines = wrap(title, `${trunk}${shown.length > 0 ? '│' : ' '}  `, factsOf(node), ',');
  shown.forEach((child, index) => {
    const last = index === shown.length - 1 && folded === 0;
    lines.push(...drawNode(child, trunk + (last ? '└─ ' : '├─ '), trunk + (last ? '   ' : '│  ')));
  });
  return folded > 0 ? [...lines, `${trunk}└─ … ${folded} more`] : lines;
}

/** Draws a dump as text, 100 columns wide: the diagnosis, then the tree. */
export function formatDump({ diagnosis, root }: Dump): string {
  const problems = diagnosis.flatMap((sentence) => wrap('!', ' ', sentence.split(' '), ''));
  return [...problems, ...(problems.length > 0 ? [''] : []), ...drawNode(root, '', '')].join('\n');
}
