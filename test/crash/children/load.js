/** Publishes numbered rounds and commits until it dies. Reports what is acknowledged. */
import { setImmediate } from 'node:timers';
import { setTimeout } from 'node:timers';
import { systemPorts } from '../../../dist/system/adapters/index.js';
import { startOn } from '../../../dist/system/start.js';
import { input, say } from './talk.js';

const { config, firstRound, killAtChange = Infinity, exitAtPut = Infinity } = input;
const CHANGES = [
  'create',
  'makeDirectory',
  'rename',
  'remove',
  'sync',
  'syncDirectory',
  'truncate',
];

const ENDINGS = {
  exit: () => process.exit(0),
  exception: () => {
    throw new Error('thrown by the host');
  },
};

const ports = systemPorts();
const disk = { ...ports.disk };
let changes = 0;
for (const name of CHANGES) {
  disk[name] = (...args) => {
    if (++changes === killAtChange) process.kill(process.pid, 'SIGKILL');
    return ports.disk[name](...args);
  };
}

let puts = 0;
async function openIndex(directory) {
  const index = await ports.openIndex(directory);
  const put = index.put.bind(index);
  index.put = (entries) => {
    if (++puts === exitAtPut) exitAfterTurns(input.exitTurns);
    return put(entries);
  };
  return index;
}

function exitAfterTurns(turns) {
  if (turns === 0) process.exit(0);
  setImmediate(exitAfterTurns, turns - 1);
}

const report = (fields, message) => process.stderr.write(`${message}\n`);
const logger = { info: () => undefined, warn: report, error: report };
if (input.announce) say({ starting: true });
if (input.endBy) setTimeout(ENDINGS[input.endBy], input.endAfterMs);
const system = await startOn({ ...ports, disk, openIndex }, config, { logger });
if (input.announce) say({ started: true });
const [log, latest, ring] = ['log', 'latest', 'ring'].map((name) => system.queue(name));
const padding = Buffer.alloc(input.paddingBytes);

async function commitForEver() {
  for await (const batch of log.joinGroup('readers', { maxBatch: 200 })) {
    await batch.commit();
    say({ committed: batch.messages.map(({ id }) => id) });
  }
}
void commitForEver();

for (let round = firstRound; ; round++) {
  const batch = Array.from({ length: input.batchSize }, (_, index) => ({
    payload: round,
    deduplicationKey: `${round}/${index}`,
  }));
  const [[{ id }]] = await Promise.all([
    log.publishBatch(batch),
    latest.publish({ payload: { round, padding }, deduplicationKey: `${round % input.keys}` }),
    ring.publish({ payload: { round, padding } }),
  ]);
  say({ round, id });
}
