import { join } from 'node:path';
import { mock } from 'node:test';
import { readSettings } from '../../config/index.js';
import { OUTAGE_MS } from '../../protocols/limits.js';
import { findPostgres, startPostgres } from '../../scripts/servers/postgres.js';
import { openStorage } from '../../system/storage.js';
import { oneQueue } from '../support/queues.js';
import { requireServer, useEtcd } from './etcd.js';

export const requirePostgres = (context) => requireServer(context, 'PostgreSQL', findPostgres());

/** One PostgreSQL and one etcd for the calling suite. Each test has empty tables and a new prefix. */
export function usePostgres(sandbox) {
  const etcd = useEtcd();
  let nodes = 0;
  const rig = {
    server: undefined,
    /** Run after the test, in their order. */
    cleanUps: [],
    /** A node's configuration, with an empty data_dir. */
    config: (
      { journal = rig.server.url, prefix = etcd.settings.prefix, ...rest } = oneQueue(),
    ) => ({
      data_dir: join(sandbox().directory, `node-${++nodes}`),
      listen: 0,
      cluster: { etcd: { ...etcd.settings, prefix }, journal },
      ...rest,
    }),
    /** A cluster of one node. */
    start: (config = oneQueue()) => sandbox().start(rig.config(config)),
    /** The first value of a query, as a number. */
    number: async (query) => Number(Object.values((await rig.server.query(query))[0])[0]),
    rows: (table) => rig.number(`select count(*) from spillway.${table}`),
    /** What the nodes' keys in etcd say. */
    records: async () =>
      Object.values(await etcd.admin.getAll().prefix(`${etcd.settings.prefix}/nodes/`).json()),
    async revokeLeases() {
      const { kvs } = await etcd.admin.getAll().prefix(`${etcd.settings.prefix}/nodes/`).exec();
      for (const { lease } of kvs) await etcd.admin.leaseClient.leaseRevoke({ ID: lease });
    },
    /** The URL of another, empty database. */
    async database(name) {
      await rig.server.query(`drop database if exists ${name} with (force)`);
      await rig.server.query(`create database ${name}`);
      return rig.server.url.replace(/postgres$/, name);
    },
  };
  before(async function () {
    requirePostgres(this);
    // Spillway has to override this.
    rig.server = await startPostgres({ synchronous_commit: 'off' });
  });
  beforeEach(() => rig.server.query('drop schema if exists spillway cascade'));
  afterEach(async () => {
    mock.restoreAll();
    for (const cleanUp of rig.cleanUps.splice(0)) await cleanUp();
  });
  after(() => rig.server?.stop());
  return rig;
}

/** Makes the outage that is under way older than requests wait for. */
export function prolongOutage() {
  const now = performance.now.bind(performance);
  mock.method(performance, 'now', () => now() + OUTAGE_MS);
}

/** A node's storage alone. It takes a shard when it is told to, whatever etcd would say. */
export async function openNode(sandbox, config) {
  const { system } = await sandbox.start();
  const settings = await readSettings(config);
  const storage = await openStorage(system, settings);
  system.beforeClose.add(() => storage.close());
  await storage.adopt(settings);
  const ask = (to, request) => system.runtime.request(to, request);

  /** Takes the shard, and gives the requests that a QueueShard would make of its first segment. */
  async function take() {
    const fencings = [];
    const store = await storage.take('core-1', (reason) => fencings.push(reason));
    const { files, directory, index, indexPath } = await store.prepare(settings.queues.get('q'));
    const path = join(directory, '0000000001-0000000001-0.seg');
    const list = async () => (await ask(files, { type: 'openDirectory', path: directory })).files;
    const create = () => ask(files, { type: 'create', path, content: Buffer.from('<') });
    if ((await list()).length === 0) await create();
    return {
      ...{ store, fencings, index, indexPath, list, create },
      write: (position, text) =>
        ask(files, { type: 'write', path, position, buffers: [Buffer.from(text)] }),
      truncate: (sizeBytes) => ask(files, { type: 'truncate', path, sizeBytes }),
      rename: () => ask(files, { type: 'rename', from: path, to: `${path}.tmp` }),
      remove: () => ask(files, { type: 'remove', path }),
      async read(position = 0, sizeBytes = 100) {
        const into = Buffer.alloc(sizeBytes);
        const read = await ask(files, { type: 'read', path, position, into });
        return into.toString('latin1', 0, read.sizeBytes);
      },
    };
  }
  return { storage, take, adopt: () => storage.adopt(settings) };
}
