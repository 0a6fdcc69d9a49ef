/** Verifies a whole data directory, under its lock. */
import { join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import { QUEUES } from '../../../protocols/files.js';
import { systemDisk } from '../../adapters/disk.js';
import type { Catalog } from '../../catalog.js';
import { CATALOG, INDEX } from '../../data-directory.js';
import { writeSynced } from '../../durable-files.js';
import { toJson } from '../json-line.js';
import {
  exists,
  readCatalog,
  refuseUnfinishedBackup,
  shardDirectory,
  subdirectories,
  unmadeShards,
} from '../stored.js';
import { Examination } from './examination.js';
import { type Findings, findingsOf, type Verdict } from './findings.js';
import { recallFromIndex, recallFromOtherShards, type Shard } from './lost-groups.js';
import { type Place, salvageShard, setAside } from './salvage.js';

/** Where the damaged originals go, in a directory for each salvage. */
const ASIDE = 'damaged';
/** Where the index waits, or an empty directory, for as long as a salvage is unfinished. */
const KEPT_INDEX = join(ASIDE, INDEX);
const REPORT = 'report.json';
const INTERRUPTED = `An earlier salvage was interrupted. What it gave up is in its ${ASIDE}/<time>/${REPORT}.`;

async function examineCatalog(dataDir: string): Promise<Catalog | 'missing' | 'damaged'> {
  try {
    return (await readCatalog(dataDir)) ?? 'missing';
  } catch (error) {
    if (expected(error).code === 'CORRUPT') return 'damaged';
    throw error;
  }
}

/** Those that the catalog lists, and any others that are on disk. */
async function examineShards(dataDir: string, catalog: Catalog | undefined): Promise<Shard[]> {
  const names = new Map<string, [queue: string, shard: string]>();
  for (const [queue, parent] of await subdirectories(join(dataDir, QUEUES), catalog?.queues)) {
    for (const [shard, path] of await subdirectories(parent, catalog?.layout.shards)) {
      names.set(path, [queue, shard]);
    }
  }
  for (const { name: queue } of catalog?.queues ?? []) {
    for (const { name: shard } of catalog!.layout.shards) {
      names.set(shardDirectory(dataDir, queue, shard), [queue, shard]);
    }
  }
  for (const path of catalog ? await unmadeShards(dataDir, catalog) : []) names.delete(path);
  const shards: Shard[] = [];
  for (const [path, [queue, shard]] of names) {
    shards.push({ queue, shard, examination: await Examination.of(path) });
  }
  return shards;
}

/** What the catalog says that a shard's segments open with. */
function placeOf({ queue, shard }: Shard, { layout, queues }: Catalog): Place | undefined {
  const { bucketCount, partitions } = layout;
  const buckets = layout.shards.find(({ name }) => name === shard)?.buckets;
  const { disabledFilters = [] } = queues.find(({ name }) => name === queue) ?? {};
  return buckets && { bucketCount, buckets, partitions, disabledFilters };
}

function checkPlace(shard: Shard, catalog: Catalog): void {
  const { opening, directory } = shard.examination;
  const buckets = placeOf(shard, catalog)?.buckets;
  if (!opening || !buckets || isDeepStrictEqual(opening.buckets, buckets)) return;
  const problem = `${directory} holds the buckets ${JSON.stringify(opening.buckets)}, which are another shard's.`;
  throw new SpillwayError('CORRUPT', `${problem} Put each shard's directory back in its place.`);
}

/** The index has offsets into the old files, but a salvage that is run again needs its groups. */
async function retireIndex(dataDir: string, shards: readonly Shard[]): Promise<void> {
  const [index, kept] = [join(dataDir, INDEX), join(dataDir, KEPT_INDEX)];
  const needed = shards.some(({ examination }) => examination.groupsInDoubt);
  if (needed && exists(index) && !exists(kept)) await systemDisk.rename(index, kept);
  await systemDisk.makeDirectory(kept);
  await systemDisk.syncDirectory(join(dataDir, ASIDE));
  await systemDisk.remove(index);
}

/** Resolves to where the originals are. */
async function salvage(
  verdict: Verdict,
  shards: readonly Shard[],
  catalog: Catalog | 'missing' | 'damaged',
): Promise<string> {
  const { dataDir } = verdict;
  const aside = join(dataDir, ASIDE, new Date().toISOString().replaceAll(':', '-'));
  await systemDisk.makeDirectory(aside);
  await retireIndex(dataDir, shards);
  await writeSynced(systemDisk, join(aside, REPORT), Buffer.from(`${toJson(verdict)}\n`));
  await systemDisk.syncDirectory(aside);
  if (catalog === 'damaged') {
    await setAside([join(dataDir, CATALOG)], aside);
    await systemDisk.remove(join(dataDir, CATALOG));
  }
  await systemDisk.syncDirectory(dataDir);
  for (const shard of shards.filter(({ examination }) => examination.damaged)) {
    const { examination } = shard;
    const place = typeof catalog === 'string' ? examination.opening : placeOf(shard, catalog);
    await salvageShard(examination, place, join(aside, relative(dataDir, examination.directory)));
  }
  return aside;
}

/** The caller holds the lock. Nothing is changed until all has been read. */
export async function verifyDirectory(dataDir: string, salvages: boolean): Promise<Verdict> {
  refuseUnfinishedBackup(dataDir);
  const read = await examineCatalog(dataDir);
  const catalog = typeof read === 'string' ? undefined : read;
  const examined = await examineShards(dataDir, catalog);
  if (catalog) {
    for (const shard of examined) checkPlace(shard, catalog);
    recallFromOtherShards(examined, catalog.layout);
  }
  const interrupted = exists(join(dataDir, KEPT_INDEX));
  if (salvages) {
    // A shard that has run since the index was kept may have deleted groups that it still names.
    await recallFromIndex(await recallFromIndex(examined, dataDir, INDEX), dataDir, KEPT_INDEX);
  }
  const shards = examined.map(({ queue, shard, examination }): Findings => ({
    queue,
    shard,
    ...findingsOf(examination, dataDir),
  }));
  const catalogDamaged = read === 'damaged';
  const damaged = catalogDamaged || examined.some(({ examination }) => examination.damaged);
  const notes = read === 'missing' ? [`${CATALOG} is missing. A start writes it again.`] : [];
  if (interrupted) notes.push(INTERRUPTED);
  const verdict = { dataDir, damaged, catalogDamaged, shards, notes, originals: undefined };
  if (!salvages) return verdict;
  const originals = damaged ? await salvage(verdict, examined, read) : undefined;
  await systemDisk.remove(join(dataDir, KEPT_INDEX));
  return { ...verdict, originals };
}
