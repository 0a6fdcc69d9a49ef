/** Verifies a whole data directory, under its lock. */
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { expected } from '../../../protocols/errors.js';
import { encodeName } from '../../../protocols/names.js';
import { quote } from '../../../protocols/text.js';
import { systemDisk } from '../../adapters/disk.js';
import { type Catalog, parseCatalog } from '../../catalog.js';
import {
  CATALOG,
  INDEX,
  QUEUES,
  UNFINISHED_BACKUP,
  unfinishedBackup,
} from '../../data-directory.js';
import { Examination } from './examination.js';
import { type Findings, findingsOf, type Verdict } from './findings.js';
import { salvageShard, setAside } from './salvage.js';

/** Where the damaged originals go, in a directory for each salvage. */
const ASIDE = 'damaged';

interface Shard {
  readonly queue: string;
  readonly shard: string;
  readonly examination: Examination;
}

async function readCatalog(dataDir: string): Promise<Catalog | 'missing' | 'damaged'> {
  const path = join(dataDir, CATALOG);
  if (!existsSync(path)) return 'missing';
  try {
    return parseCatalog(await readFile(path, 'utf8'), path);
  } catch (error) {
    if (expected(error).code === 'CORRUPT') return 'damaged';
    throw error;
  }
}

/** Each subdirectory's path, with the name among `known` that it stands for. */
async function subdirectories(
  parent: string,
  known: readonly { readonly name: string }[] = [],
): Promise<[name: string, path: string][]> {
  const names = new Map(known.map(({ name }) => [encodeName(name), name]));
  const entries = existsSync(parent) ? await readdir(parent, { withFileTypes: true }) : [];
  return entries
    .filter((entry) => !entry.isFile())
    .map(({ name }) => [names.get(name) ?? name, join(parent, name)]);
}

async function examineShards(dataDir: string, catalog: Catalog | undefined): Promise<Shard[]> {
  const shards: Shard[] = [];
  for (const [queue, parent] of await subdirectories(join(dataDir, QUEUES), catalog?.queues)) {
    for (const [shard, path] of await subdirectories(parent, catalog?.layout.shards)) {
      shards.push({ queue, shard, examination: await Examination.of(path) });
    }
  }
  return shards;
}

function absentShards({ queues, layout }: Catalog, dataDir: string): string[] {
  return queues.flatMap((queue) =>
    layout.shards
      .filter(
        ({ name }) => !existsSync(join(dataDir, QUEUES, encodeName(queue.name), encodeName(name))),
      )
      .map(
        ({ name }) =>
          `The queue ${quote(queue.name)} has no directory for ${quote(name)}, and starts empty there.`,
      ),
  );
}

/** Resolves to where the originals are. */
async function salvage(
  dataDir: string,
  shards: readonly Shard[],
  catalogDamaged: boolean,
): Promise<string> {
  const aside = join(dataDir, ASIDE, new Date().toISOString().replaceAll(':', '-'));
  // The index has offsets into the old files. A start rebuilds it, and the catalog too.
  await systemDisk.remove(join(dataDir, INDEX));
  if (catalogDamaged) {
    await setAside([join(dataDir, CATALOG)], aside);
    await systemDisk.remove(join(dataDir, CATALOG));
  }
  await systemDisk.syncDirectory(dataDir);
  for (const { examination } of shards.filter(({ examination }) => examination.damaged)) {
    await salvageShard(examination, join(aside, relative(dataDir, examination.directory)));
  }
  return aside;
}

export function isDataDirectory(dataDir: string): boolean {
  return [CATALOG, QUEUES, UNFINISHED_BACKUP].some((name) => existsSync(join(dataDir, name)));
}

/** The caller holds the lock. Nothing is changed until all has been read. */
export async function verifyDirectory(dataDir: string, salvages: boolean): Promise<Verdict> {
  if (existsSync(join(dataDir, UNFINISHED_BACKUP))) throw unfinishedBackup(dataDir);
  const read = await readCatalog(dataDir);
  const catalog = typeof read === 'string' ? undefined : read;
  const examined = await examineShards(dataDir, catalog);
  const shards = examined.map(({ queue, shard, examination }): Findings => ({
    queue,
    shard,
    ...findingsOf(examination, dataDir),
  }));
  const catalogDamaged = read === 'damaged';
  const damaged = catalogDamaged || examined.some(({ examination }) => examination.damaged);
  const notes = catalog ? absentShards(catalog, dataDir) : [];
  if (read === 'missing') notes.push(`${CATALOG} is missing. A start writes it again.`);
  const originals =
    damaged && salvages ? await salvage(dataDir, examined, catalogDamaged) : undefined;
  return { dataDir, damaged, catalogDamaged, shards, notes, originals };
}
