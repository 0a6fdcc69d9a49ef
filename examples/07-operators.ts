/** Joins, aggregates and sorts more data than the budget, then buffers the result. */
import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { start } from 'spillway';

const CUSTOMERS = 50_000;
const ORDERS = 200_000;

function* customers(): Generator<{ id: number; city: string }> {
  for (let id = 0; id < CUSTOMERS; id++) yield { id, city: `city ${id % 3}` };
}

function* orders(): Generator<{ customer: number; cents: number }> {
  for (let number = 0; number < ORDERS; number++) yield { customer: number % CUSTOMERS, cents: 5 };
}

await using sw = await start({ memory: { limit: '2MiB' } });

let spilledBytes = 0;
const pairs = sw.spill.join(orders(), customers(), {
  leftKey: (order) => order.customer,
  rightKey: (customer) => customer.id,
  onProgress: (progress) => (spilledBytes = progress.spilledBytes),
});
// One operator's results are the next one's source. Nothing runs until the last is read.
const revenues = sw.spill.groupBy(pairs, {
  key: ([, customer]) => customer.city,
  init: () => 0,
  add: (cents, [order]) => cents + order.cents,
  merge: (earlier, later) => earlier + later,
});
const ranking = sw.spill.sort(revenues, { key: ([city, cents]) => [-cents, city] });

async function* lines(): AsyncGenerator<string> {
  for await (const [city, cents] of ranking) yield `${city}: ${cents} cents\n`;
}

// However slow the last step is, the channel takes the lines as fast as they come.
const report = await pipeline(lines, sw.spill.channel(), text);
assert.equal(report, 'city 0: 333340 cents\ncity 1: 333340 cents\ncity 2: 333320 cents\n');
console.log(`${report}The join spilled ${(spilledBytes / 2 ** 20).toFixed(1)} MiB.`);
