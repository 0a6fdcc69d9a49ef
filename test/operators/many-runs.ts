/** A process for the sort's tests: prints a digest of one sort's order at each of several budgets. */
import { createHash } from 'node:crypto';
import { closeSync, openSync } from 'node:fs';
import { inSandbox } from '../support/sandbox.js';
import { budget, byKey, KiB, MiB, rows } from './support.js';

// Beside a holder of 85% of 1 MiB, a run has 64 KiB, which is at most 32 of these rows.
const source = () => rows(32 * 1000, 500, 2 * KiB);

async function digestOf(sorted) {
  const hash = createHash('sha1');
  for await (const { id, text } of sorted) hash.update(`${id} ${text.length}\n`);
  return hash.digest('hex');
}

/** Loading the modules takes more descriptors than the sort may, so the limit is set afterwards. */
function limitDescriptors(limit) {
  const opened = [];
  try {
    for (;;) opened.push(openSync('/dev/null'));
  } catch (error) {
    if (error.code !== 'EMFILE') throw error;
  }
  for (const descriptor of opened) if (descriptor < limit) closeSync(descriptor);
}

limitDescriptors(64);
const digests = { expected: await digestOf([...source()].sort((a, b) => a.key - b.key)) };
for (const limitBytes of [MiB, 4 * MiB, 32 * MiB]) {
  digests[limitBytes] = await inSandbox(async (sandbox) => {
    const sw = await sandbox.start(budget(limitBytes));
    sw.memory.reserve('holder').tryGrow(Math.floor(0.85 * limitBytes));
    return digestOf(sw.spill.sort(source(), { key: byKey }));
  });
}
console.log(JSON.stringify(digests));
