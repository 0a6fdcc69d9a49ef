/**
 * LMDB trusts its file: a short one kills the process with SIGBUS, and a bad pointer with SIGSEGV.
 * This walks the trees before LMDB does. Values are not checked here; they have their own checksums.
 * The offsets are those of LMDB's data version 2 on a 64-bit little-endian machine.
 */
import assert from 'node:assert';
import { type FileHandle, open } from 'node:fs/promises';

export const PAGE_BYTES = 4096;
const PAGE_HEADER_BYTES = 24;
const NODE_HEADER_BYTES = 8;
const MAGIC = 0xbeefc0de;
const Page = { number: 0, transaction: 8, flags: 18, lower: 20, upper: 22, count: 20 };
const PageFlag = { branch: 1, leaf: 2, overflow: 4, meta: 8 };
const Meta = { magic: 24, version: 28, address: 32, mapSize: 40, free: 48, main: 96 };
const MetaEnd = { lastPage: 144, transaction: 152 };
const Tree = { pageSize: 0, flags: 4, depth: 6, root: 40 };
const OVERFLOW_NODE = 1;
const OVERFLOW_POINTER_BYTES = 24;
const INTEGER_KEYS = 8;
/** The headers of large values are read this many pages at a time. */
const WINDOW_PAGES = 256;

const numberAt = (bytes: Buffer, offset: number): number => Number(bytes.readBigInt64LE(offset));

class TreeWalk {
  /** By page: whether something has laid claim to it. */
  readonly #claimed: Uint8Array;
  /** By page: how many pages the large value has that starts there. */
  readonly #overflows: Uint32Array;

  constructor(
    private readonly file: FileHandle,
    private readonly meta: Buffer,
    fileBytes: number,
  ) {
    const pages = numberAt(meta, MetaEnd.lastPage) + 1;
    // The last pages may be free ones that were never written. Reading any in use would fail.
    assert(pages >= 2 && pages * PAGE_BYTES <= 2 * fileBytes);
    this.#claimed = new Uint8Array(pages).fill(1, 0, 2);
    this.#overflows = new Uint32Array(pages);
    this.filePages = Math.floor(fileBytes / PAGE_BYTES);
  }

  private readonly filePages: number;

  async walk(tree: number): Promise<void> {
    const root = numberAt(this.meta, tree + Tree.root);
    const depth = this.meta.readUInt16LE(tree + Tree.depth);
    if (root === -1) assert(depth === 0);
    else await this.#walkPage(root, depth, tree === Meta.free);
  }

  /** To remove a large value, LMDB frees the pages that the value's own header names. */
  async checkOverflows(): Promise<void> {
    const window = Buffer.allocUnsafe(WINDOW_PAGES * PAGE_BYTES);
    for (let first = 0; first < this.filePages; first += WINDOW_PAGES) {
      const counts = this.#overflows.subarray(first, first + WINDOW_PAGES);
      const pages = counts.findLastIndex((count) => count > 0) + 1;
      if (pages === 0) continue;
      await readInto(this.file, first * PAGE_BYTES, window.subarray(0, pages * PAGE_BYTES));
      counts.forEach((count, index) => {
        if (count === 0) return;
        const page = window.subarray(index * PAGE_BYTES);
        this.#checkHeader(page, first + index, PageFlag.overflow);
        assert(page.readUInt32LE(Page.count) === count);
      });
    }
  }

  #checkHeader(page: Buffer, number: number, flags: number): void {
    assert(numberAt(page, Page.number) === number && page.readUInt16LE(Page.flags) === flags);
    assert(
      page.readBigUInt64LE(Page.transaction) <= this.meta.readBigUInt64LE(MetaEnd.transaction),
    );
  }

  async #walkPage(number: number, depth: number, free: boolean): Promise<void> {
    this.#claim(number, 1, this.filePages);
    const page = await read(this.file, number * PAGE_BYTES, PAGE_BYTES);
    const lower = page.readUInt16LE(Page.lower);
    const upper = page.readUInt16LE(Page.upper);
    assert(depth > 0);
    this.#checkHeader(page, number, depth > 1 ? PageFlag.branch : PageFlag.leaf);
    assert(lower > (depth > 1 && !free ? 2 : 0) && lower % 2 === 0 && lower <= upper);
    let nodesBytes = 0;
    for (let slot = 0; slot < lower; slot += 2) {
      const node = PAGE_HEADER_BYTES + page.readUInt16LE(PAGE_HEADER_BYTES + slot);
      const data = node + NODE_HEADER_BYTES + page.readUInt16LE(node + 6);
      assert(node >= PAGE_HEADER_BYTES + upper && node % 2 === 0);
      let end = data;
      if (depth > 1) await this.#walkPage(page.readUIntLE(node, 6), depth - 1, free);
      else end += await this.#checkValue(page, node, data, free);
      assert(end <= PAGE_BYTES);
      nodesBytes += end - node + (end % 2);
    }
    assert(PAGE_HEADER_BYTES + upper + nodesBytes === PAGE_BYTES);
  }

  /** Returns how many bytes the value takes in its leaf. */
  async #checkValue(page: Buffer, node: number, data: number, free: boolean): Promise<number> {
    const sizeBytes = page.readUInt32LE(node);
    const flags = page.readUInt16LE(node + 4);
    if (flags === 0) {
      if (free) this.#claimFreePages(page.subarray(data, data + sizeBytes));
      return sizeBytes;
    }
    const first = numberAt(page, data);
    const pages = numberAt(page, data + 16);
    assert(flags === OVERFLOW_NODE && PAGE_HEADER_BYTES + sizeBytes <= pages * PAGE_BYTES);
    assert(page.readBigUInt64LE(data + 8) <= this.meta.readBigUInt64LE(MetaEnd.transaction));
    this.#claim(first, pages, this.filePages);
    this.#overflows[first] = pages;
    const start = first * PAGE_BYTES + PAGE_HEADER_BYTES;
    if (free) this.#claimFreePages(await read(this.file, start, sizeBytes));
    return OVERFLOW_POINTER_BYTES;
  }

  /** A count, then page numbers. A negative one is the length of the run that the next begins. */
  #claimFreePages(list: Buffer): void {
    const count = numberAt(list, 0);
    assert(count >= 0 && 8 * (count + 1) <= list.length);
    for (let index = 1; index <= count; index++) {
      const entry = numberAt(list, 8 * index);
      if (entry > 0) this.#claim(entry, 1, this.#claimed.length);
      if (entry < 0) this.#claim(numberAt(list, 8 * ++index), -entry, this.#claimed.length);
    }
  }

  #claim(first: number, count: number, endPage: number): void {
    assert(first >= 0 && count > 0 && first + count <= Math.min(endPage, this.#claimed.length));
    assert(!this.#claimed.subarray(first, first + count).includes(1));
    this.#claimed.fill(1, first, first + count);
  }
}

async function readInto(file: FileHandle, position: number, into: Buffer): Promise<Buffer> {
  const { bytesRead } = await file.read(into, 0, into.length, position);
  assert(bytesRead === into.length);
  return into;
}

function read(file: FileHandle, position: number, sizeBytes: number): Promise<Buffer> {
  return readInto(file, position, Buffer.alloc(sizeBytes));
}

async function readMeta(file: FileHandle, number: number): Promise<Buffer> {
  const meta = await read(file, number * PAGE_BYTES, PAGE_BYTES);
  const transaction = numberAt(meta, MetaEnd.transaction);
  assert(meta.readUInt16LE(Page.flags) === PageFlag.meta && numberAt(meta, Meta.address) === 0);
  assert(meta.readUInt32LE(Meta.magic) === MAGIC && meta.readUInt32LE(Meta.version) === 2);
  assert(meta.readUInt32LE(Meta.free + Tree.pageSize) === PAGE_BYTES);
  assert(meta.readUInt16LE(Meta.free + Tree.flags) === INTEGER_KEYS);
  assert(meta.readUInt16LE(Meta.main + Tree.flags) === 0);
  assert(numberAt(meta, Meta.mapSize) >= 0 && numberAt(meta, Meta.mapSize) < 2 ** 44);
  assert(
    transaction === 0 || (transaction > 0 && transaction < 2 ** 48 && transaction % 2 === number),
  );
  return meta;
}

async function checkTrees(file: FileHandle): Promise<void> {
  const metas = [await readMeta(file, 0), await readMeta(file, 1)];
  metas.sort(
    (one, other) => numberAt(other, MetaEnd.transaction) - numberAt(one, MetaEnd.transaction),
  );
  const walk = new TreeWalk(file, metas[0]!, (await file.stat()).size);
  await walk.walk(Meta.main);
  await walk.walk(Meta.free);
  await walk.checkOverflows();
}

/** False for a missing file too. */
export async function isSafeToOpen(path: string): Promise<boolean> {
  try {
    const file = await open(path, 'r');
    await checkTrees(file).finally(() => file.close());
    return true;
  } catch {
    return false;
  }
}
