import assert from 'node:assert/strict';
import fc from 'fast-check';
import { inSandbox, nodesOf, until } from '../support/sandbox.js';

export const KiB = 1024;
export const MiB = 1024 * KiB;

export function budget(limitBytes, spilling = {}) {
  return { memory: { limit: limitBytes }, spilling };
}

export async function collect(results) {
  const items = [];
  for await (const item of results) items.push(item);
  return items;
}

/** The same numbers in [0, 1) for the same seed. */
export function random(seed) {
  let state = seed;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** Rows of about `sizeBytes`, with one of `keyCount` keys each. */
export function* rows(count, keyCount, sizeBytes = 200, seed = 1) {
  const next = random(seed);
  for (let id = 0; id < count; id++) {
    yield { id, key: Math.floor(next() * keyCount), text: String(id).padEnd(sizeBytes, '.') };
  }
}

export const byKey = (row) => row.key;

export function spilling(sw) {
  return nodesOf(sw, 'SpillingService')[0].details;
}

export function writtenBytes(sw) {
  return nodesOf(sw, 'IOWorker').reduce((sum, worker) => sum + worker.details.writtenBytes, 0);
}

export function assertFreed(sw) {
  const { blobs, parts, diskBytes } = spilling(sw);
  const held = { blobs, parts, diskBytes, memoryBytes: sw.memory.usedBytes };
  assert.deepEqual(held, { blobs: 0, parts: 0, diskBytes: 0, memoryBytes: 0 });
}

export function untilFreed(sw) {
  return until(() => sw.memory.usedBytes === 0 && spilling(sw).clients === 0);
}

/** Takes nearly all of the budget, which everybody else has to give up first, and returns it. */
export async function squeeze(sw, share = 0.9) {
  using other = sw.memory.reserve('other');
  await other.grow(Math.floor(share * sw.memory.limitBytes));
}

/** The highest use of the budget that was seen whenever `look` was called. */
export function gauge(sw) {
  const peak = { bytes: 0, look: () => (peak.bytes = Math.max(peak.bytes, sw.memory.usedBytes)) };
  return peak;
}

const FORMS = {
  array: (items) => items,
  async *async(items) {
    yield* items;
  },
  batched: (items) => ({
    async *batches() {
      for (let at = 0; at < items.length; at += 37) yield* [items.slice(at, at + 37), []];
    },
  }),
};

/** A budget from tiny to ample, how much of it another holder has, and the form of the sources. */
export const settings = fc.record({
  limitBytes: fc.constantFrom(MiB, MiB, MiB, 3 * MiB, 256 * MiB),
  heldShare: fc.constantFrom(0, 0, 0.85, 1),
  form: fc.constantFrom(...Object.keys(FORMS)),
  seed: fc.nat(),
});

/** Mostly short, and now and then larger than a block. */
export function unevenText(next) {
  return 'x'.repeat(Math.floor(next() < 0.01 ? next() * 40 * KiB : next() * 600));
}

/**
 * Runs `work({ sw, offer, read, next })` under one of `settings`, and checks that all is freed.
 * `read` collects results, while a third holder comes and goes at random.
 */
export function under({ limitBytes, heldShare, form, seed }, work) {
  return inSandbox(async (sandbox) => {
    const sw = await sandbox.start(budget(limitBytes));
    const holder = sw.memory.reserve('holder');
    holder.tryGrow(Math.floor(heldShare * limitBytes));
    const next = random(seed);
    const read = async (results) => {
      const items = [];
      for await (const batch of results.batches()) {
        for (const item of batch) items.push(item);
        if (heldShare > 0 || next() > 0.1) continue;
        holder.tryGrow(Math.max(0, limitBytes - sw.memory.usedBytes));
        const waiter = holder.grow(1).catch(() => undefined);
        await Promise.race([waiter, new Promise(setImmediate)]);
        holder.shrink(holder.bytes);
        await waiter;
      }
      return items;
    };
    await work({ sw, offer: FORMS[form], read, next });
    holder.close();
    assertFreed(sw);
  });
}

function rank(key) {
  if (key === undefined || key === null) return key === undefined ? 0 : 1;
  if (typeof key === 'object') return key instanceof Date ? 6 : 7;
  return { boolean: 2, number: 3, bigint: 4, string: 5 }[typeof key];
}

/** The documented order of keys. */
export function compareKeys(left, right) {
  if (rank(left) !== rank(right)) return rank(left) - rank(right);
  if (Array.isArray(left)) {
    for (let at = 0; at < Math.min(left.length, right.length); at++) {
      const order = compareKeys(left[at], right[at]);
      if (order !== 0) return order;
    }
    return left.length - right.length;
  }
  if (Number.isNaN(left) || Number.isNaN(right)) return Number.isNaN(left) - Number.isNaN(right);
  return left < right ? -1 : left > right ? 1 : 0;
}
