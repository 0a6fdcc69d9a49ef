/** A node that owns roles and does nothing with them. It lives until it gets input. */
import { Ownership } from '../../dist/system/cluster/etcd/ownership.js';

const { idle, ...options } = JSON.parse(process.argv[2]);
const say = async (...line) => console.log(JSON.stringify(line));
const witness = { showing: (_, work) => work().then(() => true), sees: async () => true };
const log = () => undefined;
await Ownership.join({
  storageMark: 'one',
  witnesses: { all: witness, catalog: witness },
  ...options,
  logger: {
    info: log,
    warn: (_, message) => message.startsWith('etcd does not answer') && say('outage'),
    error: log,
  },
  listener: {
    take: (role) => say('take', role),
    drop: (role, how) => say(how, role),
    changed: log,
  },
});
await say('joined', process.pid);
if (!idle) process.stdin.once('data', () => process.stdin.destroy());
