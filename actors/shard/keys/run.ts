/**
 * A run is an unchanging set of keys in the index, cut into pages by hash. Each stripe of pages has
 * a Bloom filter. Writing a run is sequential however many keys are stored, unlike inserting them
 * into one tree, and every page must exist, so a damaged index cannot lose a key in silence.
 */
import type { IndexEntry } from '../../../protocols/ports.js';
import { addToBloom, createBloom } from '../format/bloom.js';
import { copyEntry, ENTRY_BYTES, ENTRY_WORDS, type KeyTable } from './key-table.js';

/** On average. Nearly every page then fits in one of LMDB's 4 KiB pages. */
const PAGE_KEYS = 105;
export const STRIPE_PAGES = 128;
export const BLOOM_WORD = 2;

export interface RunSummary {
  readonly number: number;
  readonly pages: number;
  readonly keys: number;
  /** Above the id of every holder in it. */
  readonly endId: number;
}

export class Run implements RunSummary {
  readonly number: number;
  readonly pages: number;
  readonly endId: number;
  keys: number;
  /** By stripe: those that are in RAM. */
  blooms: (Uint8Array | undefined)[] = [];
  /** Its entries, for as long as the index does not have them. */
  unwritten: Map<string, Uint8Array> | undefined = undefined;
  readonly path: string;

  constructor(runsPath: string, summary: RunSummary) {
    ({ number: this.number, pages: this.pages, keys: this.keys, endId: this.endId } = summary);
    this.path = `${runsPath}/${runName(summary.number)}`;
  }

  get stripes(): number {
    return Math.ceil(this.pages / STRIPE_PAGES);
  }

  summary(): RunSummary {
    return { number: this.number, pages: this.pages, keys: this.keys, endId: this.endId };
  }

  pageOf(firstWord: number): number {
    return Math.floor(((firstWord >>> 0) / 2 ** 32) * this.pages);
  }

  pageKey(page: number): string {
    return `${this.path}/p${page.toString(36).padStart(6, '0')}`;
  }

  bloomKey(stripe: number): string {
    return `${this.path}/b${stripe}`;
  }

  /** Lays out the stripes from `first` up to `end`, from a table that has just their keys. */
  layOut(
    table: KeyTable,
    first: number,
    end: number,
  ): { entries: IndexEntry[]; blooms: Uint8Array[] } {
    const { words } = table;
    const firstPage = first * STRIPE_PAGES;
    const pages = Math.min(this.pages, end * STRIPE_PAGES) - firstPage;
    // A counting sort: `starts[page]` is the number of keys in the pages before it.
    const starts = new Int32Array(pages + 1);
    for (let start = 0; start < words.length; start += ENTRY_WORDS) {
      if (table.isUsed(start)) starts[this.pageOf(words[start]!) - firstPage + 1]! += 1;
    }
    for (let page = 0; page < pages; page++) starts[page + 1]! += starts[page]!;
    const blooms = Array.from({ length: end - first }, (_, stripe) => {
      const endPage = Math.min(pages, (stripe + 1) * STRIPE_PAGES);
      return createBloom(starts[endPage]! - starts[stripe * STRIPE_PAGES]!);
    });
    const sorted = new Int32Array(table.count * ENTRY_WORDS);
    const next = starts.slice();
    for (let start = 0; start < words.length; start += ENTRY_WORDS) {
      if (!table.isUsed(start)) continue;
      const page = this.pageOf(words[start]!) - firstPage;
      copyEntry(words, start, sorted, next[page]!++ * ENTRY_WORDS);
      addToBloom(blooms[Math.floor(page / STRIPE_PAGES)]!, words[start + BLOOM_WORD]!);
    }
    const bytes = new Uint8Array(sorted.buffer);
    const entries = blooms.map((bloom, stripe): IndexEntry => [
      this.bloomKey(first + stripe),
      bloom,
    ]);
    for (let page = 0; page < pages; page++) {
      const content = bytes.subarray(starts[page]! * ENTRY_BYTES, starts[page + 1]! * ENTRY_BYTES);
      entries.push([this.pageKey(firstPage + page), content]);
    }
    return { entries, blooms };
  }
}

export function runName(number: number): string {
  return number.toString(36).padStart(8, '0');
}

export function pagesFor(keys: number): number {
  return Math.max(1, Math.ceil(keys / PAGE_KEYS));
}
