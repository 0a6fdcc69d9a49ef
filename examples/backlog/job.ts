/** Sends a backlog through two queues that share a small memory budget, and checks what returns. */
import { join } from 'node:path';
import { type Config, formatDump, type Spillway, start } from 'spillway';
import type { Input } from './input.js';
import { messages, MiB, Progress, say, size } from './report.js';
import { Tally } from './tally.js';

const MIN_BUDGET_BYTES = MiB;
const MAX_BUDGET_BYTES = 16 * MiB;
const BACKLOG_PER_BUDGET = 8;

const clamp = (value: number, least: number, most: number): number =>
  Math.min(most, Math.max(least, Math.ceil(value)));

function configFor({ sizeBytes }: Input, directory: string): Config {
  const wantedBytes = sizeBytes / BACKLOG_PER_BUDGET;
  const limit = clamp(wantedBytes, MIN_BUDGET_BYTES, MAX_BUDGET_BYTES);
  const polling = { poll_max_batch: 1000, poll_batch_timeout: 0 };
  return {
    data_dir: join(directory, 'data'),
    // Where even the least budget is too large for the input, spilling starts earlier instead.
    memory: { limit, spilling_percent: clamp((80 * wantedBytes) / limit, 1, 80) },
    spilling: { root: join(directory, 'spill'), max_total_size: 0 },
    queues: [
      { name: 'durable', ...polling },
      { name: 'overflow', wal: { mode: 'none' }, ...polling },
    ],
  };
}

function spilledBytes(sw: Spillway): number {
  const service = sw.dump().root.children.find(({ kind }) => kind === 'SpillingService');
  return Number(service?.details.diskBytes);
}

function describe(sw: Spillway, { count }: Tally): string {
  const memory = size(sw.memory.usedBytes);
  return `${messages(count)}, ${memory} in memory, ${size(spilledBytes(sw))} spilled`;
}

function showActors(sw: Spillway, moment: string): void {
  say(`\nThe actors, ${moment}:\n\n${formatDump(sw.dump())}\n`);
}

async function publishAll(sw: Spillway, input: Input, signal: AbortSignal): Promise<Tally> {
  const queues = [sw.queue<Buffer>('durable'), sw.queue<Buffer>('overflow')];
  const sent = new Tally();
  const progress = new Progress(input.sizeBytes);
  let shown = false;
  for await (const { payloads, doneBytes } of input.batches) {
    signal.throwIfAborted();
    const batch = payloads.map((payload) => ({ payload }));
    await Promise.all(queues.map((queue) => queue.publishBatch(batch)));
    sent.add(payloads);
    progress.show(doneBytes, () => describe(sw, sent));
    if (!shown && doneBytes >= input.sizeBytes / 2 && spilledBytes(sw) > 0) {
      shown = true;
      showActors(sw, 'while spilling is under way');
    }
  }
  if (!shown) showActors(sw, 'after publishing');
  if (spilledBytes(sw) === 0) {
    say('Nothing has spilled: the input is too small for that. Try a file of 1 MiB or more.');
  }
  return sent;
}

async function verify(sw: Spillway, name: string, sent: Tally, signal: AbortSignal): Promise<void> {
  const read = new Tally();
  const progress = new Progress(sent.count);
  await using subscription = sw.queue<Buffer>(name).subscribe();
  for (let batch; (batch = await subscription.poll()).messages.length > 0;) {
    signal.throwIfAborted();
    read.add(batch.messages.map(({ payload }) => payload));
    progress.show(read.count, () => describe(sw, read));
  }
  if (read.digest !== sent.digest) throw new Error(`"${name}" returned ${read}, not ${sent}.`);
  say(`Verified "${name}": ${read}.`);
}

export async function runJob(input: Input, directory: string, signal: AbortSignal): Promise<void> {
  const config = configFor(input, directory);

  await using first = await start(config);
  say(`Input: ${input.name}, ${size(input.sizeBytes)}.`);
  say(`Memory budget: ${size(first.memory.limitBytes)}, shared by two queues.`);
  say('\n1. Publishing to "durable", which has a journal, and to "overflow", which spills.');
  const sent = await publishAll(first, input, signal);
  say(`Published to each: ${sent}.`);

  say('\n2. Reading "overflow". It has wal.mode: none, so it will not outlive the restart.');
  await verify(first, 'overflow', sent, signal);

  say('\n3. Restarting, and reading "durable" from its journal.');
  await first.close();
  await using second = await start(config);
  await verify(second, 'durable', sent, signal);
}
