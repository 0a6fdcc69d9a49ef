/** As many batches as Spillway brings a reader with a backlog in one request. */
const BATCHES_AHEAD = 16;

/** Lets a peer fetch many batches at once, and hand them out one by one. */
export function readingAhead<Item>(
  batchSize: number,
  fetch: (count: number) => Promise<readonly Item[]>,
): () => Promise<readonly Item[]> {
  let items: readonly Item[] = [];
  let end = 0;
  return async () => {
    if (end >= items.length) [items, end] = [await fetch(BATCHES_AHEAD * batchSize), 0];
    return items.slice(end, (end += batchSize));
  };
}
