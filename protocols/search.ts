/** The index of the first item that is `past`, or the length. All items after it must be too. */
export function firstIndex<Item>(items: readonly Item[], past: (item: Item) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (past(items[middle]!)) high = middle;
    else low = middle + 1;
  }
  return low;
}
