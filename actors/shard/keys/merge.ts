import { RUN_FAN_IN } from '../../../protocols/limits.js';
import type { Task } from '../../runtime/task.js';
import type { ShardTools } from '../shard-tools.js';
import type { KeyIndex } from './key-index.js';
import { ENTRY_WORDS, idAt, KeyTable } from './key-table.js';
import { type Run, STRIPE_PAGES } from './run.js';

/**
 * Neighbouring runs, none larger than the newer ones together. A key is thus rewritten only when
 * its run at least doubles, and the number of runs grows with the logarithm of the keys.
 */
export function runsToMerge(runs: readonly Run[]): Run[] {
  for (let end = runs.length; end >= RUN_FAN_IN; end--) {
    let first = end - 1;
    for (let keys = runs[first]!.keys; first > 0 && runs[first - 1]!.keys <= keys * 1.1;) {
      keys += runs[--first]!.keys;
    }
    if (end - first >= RUN_FAN_IN) return runs.slice(first, end);
  }
  return [];
}

export interface MergeOrder {
  readonly inputs: readonly Run[];
  readonly output: Run;
  /** Keys of messages below it are left out. */
  readonly firstId: number;
  readonly cancelled: () => boolean;
}

/** Writes the output a stripe at a time. False if it was cancelled, or an input was trimmed away. */
export function* mergeRuns(tools: ShardTools, keys: KeyIndex, order: MergeOrder): Task<boolean> {
  const { inputs, output, firstId } = order;
  const table = new KeyTable();
  output.keys = 0;
  for (let stripe = 0; stripe < output.stripes; stripe++) {
    if (order.cancelled() || !inputs.every((run) => keys.runs.includes(run))) return false;
    const firstPage = stripe * STRIPE_PAGES;
    const endPage = firstPage + STRIPE_PAGES;
    for (const input of inputs) {
      const scale = input.pages / output.pages;
      const last = Math.min(input.pages - 1, Math.ceil(endPage * scale));
      for (let page = Math.max(0, Math.floor(firstPage * scale) - 1); page <= last; page++) {
        const words = keys.readPage(input, page);
        for (let start = 0; start < words.length; start += ENTRY_WORDS) {
          const target = output.pageOf(words[start]!);
          const inStripe = target >= firstPage && target < endPage;
          if (inStripe && idAt(words, start) >= firstId) table.setEntry(words, start);
        }
      }
    }
    output.keys += table.count;
    const { entries } = output.layOut(table, stripe, stripe + 1);
    table.clear();
    yield* tools.scope.perform('write the index', tools.index.put(entries));
  }
  return true;
}
