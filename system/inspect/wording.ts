/** Numbers as the dump and the page write them. */

/** Thousands are set off by hand: `toLocaleString` would take most of the time of a large dump. */
export function formatCount(count: number): string {
  return count < 1000 ? String(count) : String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** `partitions 0-3,7` for 0, 1, 2, 3 and 7. */
export function formatPartitions(partitions: readonly number[]): string {
  const ranges: [number, number][] = [];
  for (const one of partitions) {
    const last = ranges.at(-1);
    if (last?.[1] === one - 1) last[1] = one;
    else ranges.push([one, one]);
  }
  const list = ranges.map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`)).join(',');
  return `${partitions.length === 1 ? 'partition' : 'partitions'} ${list}`;
}
