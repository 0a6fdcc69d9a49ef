/** The actor tree. Only unfolded lines are in the document, a page of siblings at a time. */
import type { Twig, View } from '../view.js';
import { drawFacts, fill, find, setText } from './dom.js';

const FIRST_SIBLINGS = 12;
const MORE_SIBLINGS = 100;
/** In a tree with more actors, only the root and what leads to trouble start unfolded. */
const UNFOLDED_ACTORS = 60;

interface Line extends Omit<Twig, 'twigs' | 'failing'> {
  readonly depth: number;
  /** Unset for a line that cannot be folded. */
  readonly open?: boolean;
  readonly onClick?: () => void;
}

const list = find('#tree');
const search = find<HTMLInputElement>('#search');
/** The reader's choices, by path. */
const opened = new Map<string, boolean>();
const siblingsShown = new Map<string, number>();
let view: View | undefined;

/** Keeps the twigs that match, whole, and those that lead to one. */
function pruned(twig: Twig, words: string): Twig[] {
  if (`${twig.name} ${twig.kind ?? ''}`.toLowerCase().includes(words)) return [twig];
  const twigs = twig.twigs.flatMap((child) => pruned(child, words));
  return twigs.length > 0 ? [{ ...twig, twigs }] : [];
}

function linesOf(twig: Twig, path: string, depth: number, unfolded: boolean): Line[] {
  const { twigs } = twig;
  if (twigs.length === 0) return [{ ...twig, depth }];
  const open = opened.get(path) ?? (unfolded || depth === 0 || twig.troubled);
  const facts = open
    ? twig.facts
    : [`${twigs.length.toLocaleString('en-US')} inside`, ...twig.facts];
  // The mark stays on the deepest line that can be seen.
  const troubled = twig.troubled && !(open && twigs.some((child) => child.troubled));
  const own: Line = {
    ...twig,
    facts,
    troubled,
    depth,
    open,
    onClick: () => opened.set(path, !open),
  };
  if (!open) return [own];
  const count = siblingsShown.get(path) ?? FIRST_SIBLINGS;
  const troubledFirst = (one: Twig, other: Twig): number =>
    +other.failing - +one.failing || +other.troubled - +one.troubled;
  const shown = twigs.length > count ? twigs.toSorted(troubledFirst).slice(0, count) : twigs;
  const below = shown.flatMap((child) =>
    linesOf(child, `${path}\n${child.kind} ${child.name}`, depth + 1, unfolded),
  );
  if (shown.length === twigs.length) return [own, ...below];
  const more: Line = {
    name: `${(twigs.length - count).toLocaleString('en-US')} more…`,
    facts: [],
    troubled: false,
    depth: depth + 1,
    onClick: () => siblingsShown.set(path, count + MORE_SIBLINGS),
  };
  return [own, ...below, more];
}

function drawLine(element: HTMLElement, line: Line): void {
  const button = find<HTMLButtonElement>('button', element);
  element.style.setProperty('--depth', String(line.depth));
  element.classList.toggle('troubled', line.troubled);
  button.disabled = !line.onClick;
  button.ariaExpanded = line.open === undefined ? null : String(line.open);
  button.onclick = () => {
    line.onClick?.();
    redraw();
  };
  setText(find('.name', element), line.name);
  setText(find('.kind', element), line.kind ?? '');
  drawFacts(element, line.facts);
}

function redraw(): void {
  if (!view) return;
  const words = search.value.trim().toLowerCase();
  const unfolded = words !== '' || view.actors <= UNFOLDED_ACTORS;
  const lines = pruned(view.tree, words).flatMap((root) => linesOf(root, '', 0, unfolded));
  fill(list, 'line', lines, drawLine);
  setText(find('#actor-count'), view.actors.toLocaleString('en-US'));
}

search.addEventListener('input', () => {
  opened.clear();
  redraw();
});

export function drawTree(latest: View): void {
  view = latest;
  redraw();
}
