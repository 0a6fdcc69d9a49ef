import { resolve } from 'node:path';
import { readSettings } from '../../../config/index.js';
import type { Settings } from '../../../config/settings.js';
import { formatBytes, printable, quote } from '../../../protocols/text.js';
import { lockDirectory } from '../../adapters/directory-lock.js';
import { systemDisk } from '../../adapters/disk.js';
import { type Catalog, nextCatalog } from '../../catalog.js';
import { type MigratedQueue, Migration } from '../../cluster/postgres/migration.js';
import { Registry } from '../../cluster/postgres/registry.js';
import { CATALOG, lockDataDir } from '../../data-directory.js';
import { counted } from '../../inspect/wording.js';
import { Exit, Failure } from '../failure.js';
import {
  isDataDirectory,
  readCatalog,
  refuseUnfinishedBackup,
  shardDirectory,
  unmadeShards,
} from '../stored.js';
import { table } from '../table.js';
import { remark, stdout, warn } from '../terminal.js';
import { verifyDirectory } from '../verify/directory.js';

interface Options {
  readonly from: string;
  readonly instance?: string;
}

/** Resolves to the catalog of a directory that is whole, and that the configuration would open. */
async function examine(dataDir: string, settings: Settings): Promise<Catalog> {
  refuseUnfinishedBackup(dataDir);
  const catalog = await readCatalog(dataDir);
  if (!catalog) {
    const advice = 'Start the embedded system once: that writes it again.';
    throw new Failure(Exit.damaged, `${dataDir} has no ${CATALOG}.`, advice);
  }
  if ((await unmadeShards(dataDir, catalog)).size > 0) {
    const problem = `${dataDir} has a queue whose first start was cut short.`;
    throw new Failure(
      Exit.unavailable,
      problem,
      'Start the embedded system once, or delete that queue.',
    );
  }
  nextCatalog(catalog, settings, { name: dataDir });
  remark(`Checking ${dataDir}…`);
  if (!(await verifyDirectory(dataDir, false)).damaged) return catalog;
  const advice = 'See what is left with `spillway verify`.';
  throw new Failure(Exit.damaged, `${dataDir} is damaged, and nothing was copied.`, advice);
}

async function migrate(dataDir: string, settings: Settings): Promise<MigratedQueue[]> {
  const catalog = await examine(dataDir, settings);
  if (catalog.queues.length === 0) return [];
  const log = (_fields: object, message: string): void => warn(message);
  const logger = { info: () => undefined, warn: log, error: log };
  const registry = await Registry.of(settings.cluster!, logger);
  const migration = new Migration(registry, {
    disk: systemDisk,
    catalog,
    shardDirectory: (queue, shard) => shardDirectory(dataDir, queue, shard),
  });
  return migration
    .run((queue) => remark(`Copying ${quote(queue)}…`))
    .finally(() => registry.close());
}

export async function run(file: string, { from, instance }: Options): Promise<void> {
  const settings = await readSettings(file, { instance });
  if (!settings.cluster) {
    const advice = 'Give the configuration of the cluster that is to have the queues.';
    throw new Failure(Exit.config, `${file} has no cluster section.`, advice);
  }
  const dataDir = resolve(from);
  if (!(await isDataDirectory(dataDir))) {
    throw new Failure(Exit.unavailable, `There is no data directory at ${dataDir}.`);
  }
  const lock = await lockDataDir({ ...systemDisk, lock: lockDirectory }, dataDir);
  const queues = await migrate(dataDir, settings).finally(() => lock.release());
  const copied = queues.filter(({ skipped }) => !skipped).length;
  const rows = queues.map(({ name, sizeBytes, skipped }) => [
    ...[name, formatBytes(sizeBytes)],
    skipped ? 'migrated before' : 'copied and compared',
  ]);
  await stdout.print([
    ...table(['QUEUE', '>SIZE', 'STATE'], rows),
    '',
    copied > 0
      ? `${stdout.paint('green', 'Migrated')} ${counted(copied, 'queue')}.`
      : 'Nothing to do.',
    `${printable(dataDir)} is unchanged. Do not start it again, and give the nodes another data_dir.`,
    ...(copied > 0 ? ['Reload the nodes that are running already.'] : []),
  ]);
}
