import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';

const ORDERS = 400_000;
const ORDERS_PER_WRITE = 1000;
const USERS = 100_000;

function orderLine(id: number): string {
  const user = `user-${Math.floor(((id * 0.618033988749) % 1) ** 2 * USERS)}`;
  return `${JSON.stringify({ id, user, cents: 100 + (id % 900), note: 'x'.repeat(60) })}\n`;
}

function* pieces(): Generator<string> {
  for (let first = 0; first < ORDERS; first += ORDERS_PER_WRITE) {
    yield Array.from({ length: ORDERS_PER_WRITE }, (_, index) => orderLine(first + index)).join('');
  }
}

/** About 45 MiB of orders, with the fields `id`, `user`, `cents` and `note`. */
export function writeSample(path: string, signal: AbortSignal): Promise<void> {
  return pipeline(pieces(), createWriteStream(path), { signal });
}
