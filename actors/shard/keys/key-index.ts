import { MAX_RECENT_KEYS } from '../../../protocols/limits.js';
import { bloomMayHave } from '../format/bloom.js';
import type { ShardTools } from '../shard-tools.js';
import { ENTRY_BYTES, ENTRY_WORDS, hasHash, holderAt } from './key-table.js';
import { type KeyHash, type KeyHolder, KeyTable } from './key-table.js';
import { BLOOM_WORD, pagesFor, Run, type RunSummary, STRIPE_PAGES } from './run.js';

/** The share of the memory budget for one shard's Bloom filters. Past it, lookups read pages. */
const BLOOM_SHARE = 1 / 3;
/** Bytes of the budget for each key that waits in RAM: a small budget writes smaller runs. */
const BUDGET_PER_RECENT_KEY = 1024;
const MIN_RECENT_KEYS = 4096;

/** Which message holds each deduplication key: the newest keys in RAM, and the rest in runs. */
export class KeyIndex {
  readonly path: string;
  /** Oldest first. A key in a later run hides the same key in an earlier one. */
  runs: Run[] = [];
  nextRun = 0;
  #recent: KeyTable | undefined;
  #recentBytes = 0;
  #bloomBytes = 0;
  #page = new Int32Array(0);

  constructor(
    private readonly tools: ShardTools,
    private readonly firstId: () => number,
  ) {
    this.path = `${tools.indexPath}/keys`;
  }

  /** Keys that only RAM has, as a share of how many make a run. */
  get fullness(): number {
    if (!this.#recent) return 0;
    const budgeted = this.tools.allocator.limitBytes / BUDGET_PER_RECENT_KEY;
    const runKeys = Math.min(MAX_RECENT_KEYS, Math.max(MIN_RECENT_KEYS, budgeted));
    return this.#recent.count / runKeys;
  }

  get unwritten(): Run[] {
    return this.runs.filter((run) => run.unwritten);
  }

  restore(runs: readonly RunSummary[], nextRun: number): void {
    this.runs = runs.map((summary) => new Run(this.path, summary));
    this.nextRun = nextRun;
  }

  /** The retained message that holds a key. */
  find(key: KeyHash): KeyHolder | undefined {
    let holder = this.#recent?.find(key);
    for (let index = this.runs.length - 1; !holder && index >= 0; index--) {
      holder = this.#findInRun(this.runs[index]!, key);
    }
    return holder && holder.id >= this.firstId() ? holder : undefined;
  }

  add(key: KeyHash, holder: KeyHolder): void {
    this.#recent ??= new KeyTable();
    this.#recent.set(key, holder);
    if (this.#recent.words.byteLength !== this.#recentBytes) this.#countRecent();
  }

  beginRun(keys: number, endId: number): Run {
    return new Run(this.path, { number: this.nextRun++, pages: pagesFor(keys), keys, endId });
  }

  /** Turns the keys in RAM into a run that waits to be written, and drops the runs that are trimmed. */
  freeze(endId: number): void {
    this.replace(this.runs.filter((run) => run.endId <= this.firstId()));
    const table = this.#recent;
    if (!table?.count) return;
    const run = this.beginRun(table.count, endId);
    const { entries, blooms } = run.layOut(table, 0, run.stripes);
    run.unwritten = new Map(entries);
    this.tools.account.add(run.keys * ENTRY_BYTES);
    blooms.forEach((bloom, stripe) => this.#keepBloom(run, stripe, bloom));
    this.runs.push(run);
    // A busy shard would only grow the same table again.
    if (this.fullness >= 1) table.clear();
    else this.#recent = undefined;
    this.#countRecent();
  }

  markWritten(run: Run): void {
    if (run.unwritten) this.tools.account.add(-run.keys * ENTRY_BYTES);
    run.unwritten = undefined;
  }

  /** Takes neighbouring runs out, and puts the one that they were merged into in their place. */
  replace(old: readonly Run[], merged?: Run): void {
    const last = this.runs.findLast((run) => old.includes(run));
    this.runs = this.runs.flatMap((run) => {
      if (!old.includes(run)) return [run];
      this.markWritten(run);
      this.#dropBlooms(run);
      return run === last && merged ? [merged] : [];
    });
  }

  /** A page's entries, valid until the next call. */
  readPage(run: Run, page: number): Int32Array {
    const bytes = this.#read(run, run.pageKey(page));
    const words = bytes.length / 4;
    if (this.#page.length < words) this.#page = new Int32Array(2 * words);
    // The index's bytes need not be aligned.
    new Uint8Array(this.#page.buffer).set(bytes);
    return this.#page.subarray(0, words);
  }

  /** Frees about `bytes` of what the index has too, and returns what it could not. */
  relieve(bytes: number): number {
    const before = this.#recentBytes + this.#bloomBytes;
    if (bytes > 0 && this.#recent?.count === 0) this.#recent = undefined;
    this.#countRecent();
    const wanted = (): number => bytes - before + this.#recentBytes + this.#bloomBytes;
    for (const run of this.runs) if (wanted() > 0) this.#dropBlooms(run);
    return wanted();
  }

  #findInRun(run: Run, key: KeyHash): KeyHolder | undefined {
    const page = run.pageOf(key[0]);
    const stripe = Math.floor(page / STRIPE_PAGES);
    const bloom = run.blooms[stripe] ?? this.#loadBloom(run, stripe);
    if (bloom && !bloomMayHave(bloom, key[BLOOM_WORD])) return undefined;
    const words = this.readPage(run, page);
    for (let start = 0; start < words.length; start += ENTRY_WORDS) {
      if (hasHash(words, start, key)) return holderAt(words, start);
    }
    return undefined;
  }

  #read(run: Run, key: string): Uint8Array {
    return run.unwritten?.get(key) ?? this.tools.index.get(key) ?? this.tools.indexDamaged(key);
  }

  #loadBloom(run: Run, stripe: number): Uint8Array | undefined {
    if (this.#makeRoomForBloom(run)) {
      this.#keepBloom(run, stripe, Buffer.from(this.#read(run, run.bloomKey(stripe))));
    }
    return run.blooms[stripe];
  }

  /** A run without its filter costs each lookup a page, however small it is. So larger runs give way. */
  #makeRoomForBloom({ keys }: Run): boolean {
    const { account, allocator } = this.tools;
    if (allocator.usedBytes >= allocator.limitBytes) return false;
    while (this.#bloomBytes >= allocator.limitBytes * BLOOM_SHARE) {
      const larger = this.runs.find((run) => run.keys > keys && run.blooms.length > 0);
      if (!larger) return false;
      const bytes = larger.blooms.pop()?.length ?? 0;
      this.#bloomBytes -= bytes;
      account.add(-bytes);
    }
    return true;
  }

  #keepBloom(run: Run, stripe: number, bloom: Uint8Array): void {
    if (!this.#makeRoomForBloom(run)) return;
    if (run.blooms.length === 0) run.blooms = new Array<undefined>(run.stripes).fill(undefined);
    run.blooms[stripe] = bloom;
    this.#bloomBytes += bloom.length;
    this.tools.account.add(bloom.length);
  }

  #dropBlooms(run: Run): void {
    const bytes = run.blooms.reduce((sum, bloom) => sum + (bloom?.length ?? 0), 0);
    run.blooms = [];
    this.#bloomBytes -= bytes;
    this.tools.account.add(-bytes);
  }

  #countRecent(): void {
    const bytes = this.#recent?.words.byteLength ?? 0;
    this.tools.account.add(bytes - this.#recentBytes);
    this.#recentBytes = bytes;
  }
}
