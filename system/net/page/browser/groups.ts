/** Who holds which partition: a strip for each group, coloured by member. */
import type { GroupView, Stretch, View } from '../view.js';
import { drawFacts, fill, find, setText } from './dom.js';

/** With more partitions than this, neighbours with one holder share a cell. */
const MAX_CELLS = 32;
/** About as many as the narrowest strip has room for. */
const STRIP_CHARACTERS = 30;
/** The colours in page.css. */
const COLOURS = 8;

function paint(element: HTMLElement, holder: number | undefined): void {
  element.dataset.colour = holder === undefined ? 'none' : String(holder % COLOURS);
}

function cellsOf(stretches: readonly Stretch[], partitions: number): readonly Stretch[] {
  if (partitions > MAX_CELLS) return stretches;
  return stretches.flatMap(({ first, count, holder }) =>
    Array.from({ length: count }, (_, offset) => ({ first: first + offset, count: 1, holder })),
  );
}

function drawGroup(card: HTMLElement, { name, lag, holders, stretches }: GroupView): void {
  setText(find('h3', card), name);
  setText(find('.lag', card), `members ${holders.length} · lag ${lag.toLocaleString('en-US')}`);
  const partitions = stretches.reduce((sum, { count }) => sum + count, 0);
  const cells = cellsOf(stretches, partitions);
  fill(find('.strip', card), 'span', cells, (cell, { first, count, holder }) => {
    const range = count > 1 ? `${first}-${first + count - 1}` : `${first}`;
    const fits = range.length + 0.5 <= (STRIP_CHARACTERS * count) / partitions;
    setText(cell, fits ? range : '');
    cell.title = `${range}: ${holder === undefined ? 'nobody' : holders[holder]!.name}`;
    cell.style.flexGrow = String(count);
    paint(cell, holder);
  });
  fill(find('.holders', card), 'holder', holders, (line, { name, facts, troubled }, holder) => {
    setText(find('.name', line), name);
    drawFacts(line, facts);
    line.classList.toggle('troubled', troubled);
    paint(line, holder);
  });
}

export function drawGroups({ groups, moreGroups }: View): void {
  fill(find('#groups'), 'group', groups, drawGroup);
  const more = moreGroups > 0 ? `${moreGroups} more, with no greater lag, are in the tree.` : '';
  setText(find('#groups-note'), groups.length > 0 ? more : 'No consumer group has been joined.');
}
