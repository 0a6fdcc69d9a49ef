/** What a directory holds, read without opening it. */
import { statSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { decodeHead, HEAD_FILE, type HeadReading } from '../../actors/shard/journal/head.js';
import { listSegments } from '../../actors/shard/journal/segment-listing.js';
import { portError, systemCodeOf } from '../../protocols/errors.js';
import { QUEUES } from '../../protocols/files.js';
import { encodeName } from '../../protocols/names.js';
import { isLockName } from '../adapters/directory-lock.js';
import { systemDisk } from '../adapters/disk.js';
import { type Catalog, hasStarted, parseCatalog, withoutDeleted } from '../catalog.js';
import { CATALOG, UNFINISHED_BACKUP, unfinishedBackup } from '../data-directory.js';

/** The root of a new file system has this. */
const LOST_AND_FOUND = 'lost+found';

/** What may not be looked at is an error, and must not pass for missing. */
export function exists(path: string): boolean {
  try {
    return Boolean(statSync(path));
  } catch (error) {
    if (systemCodeOf(error) === 'EACCES') throw portError(`look at ${path}`, error);
    return false;
  }
}

/** Each subdirectory's path, with the name among `known` that it stands for. */
export async function subdirectories(
  parent: string,
  known: readonly { readonly name: string }[] = [],
): Promise<[name: string, path: string][]> {
  const names = new Map(known.map(({ name }) => [encodeName(name), name]));
  const entries = exists(parent) ? await readdir(parent, { withFileTypes: true }) : [];
  return entries
    .filter((entry) => !entry.isFile())
    .map(({ name }) => [names.get(name) ?? name, join(parent, name)]);
}

/** Without a catalog it takes a journal, since any project may have a directory named `queues`. */
export async function isDataDirectory(dataDir: string): Promise<boolean> {
  if ([CATALOG, UNFINISHED_BACKUP].some((name) => exists(join(dataDir, name)))) return true;
  for (const [, queue] of await subdirectories(join(dataDir, QUEUES))) {
    for (const [, shard] of await subdirectories(queue)) {
      const names = await readdir(shard);
      if (names.some((name) => name === HEAD_FILE || name.endsWith('.seg'))) return true;
    }
  }
  return false;
}

/** Missing, empty, or taken by a first start that has not got as far as the catalog. */
export async function isVacant(directory: string): Promise<boolean> {
  const names = exists(directory) ? await readdir(directory) : [];
  return names.some(isLockName) || names.every((name) => name === LOST_AND_FOUND);
}

/** Unset if it is missing. It lacks a queue whose deletion was cut short, as it will after a start. */
export async function readCatalog(dataDir: string): Promise<Catalog | undefined> {
  const path = join(dataDir, CATALOG);
  if (!exists(path)) return undefined;
  const catalog = parseCatalog(await readFile(path, 'utf8'), path);
  return withoutDeleted(catalog, (name) => exists(join(dataDir, QUEUES, encodeName(name))));
}

export function refuseUnfinishedBackup(dataDir: string): void {
  if (exists(join(dataDir, UNFINISHED_BACKUP))) throw unfinishedBackup(dataDir);
}

export function shardDirectory(dataDir: string, queue: string, shard: string): string {
  return join(dataDir, QUEUES, encodeName(queue), encodeName(shard));
}

export async function readHead(directory: string): Promise<HeadReading> {
  const path = join(directory, HEAD_FILE);
  return decodeHead(exists(path) ? await readFile(path) : Buffer.of(), path);
}

/** The shard directories that a queue's first start was cut short of making. They have lost nothing. */
export async function unmadeShards(dataDir: string, catalog: Catalog): Promise<Set<string>> {
  const unmade = new Set<string>();
  for (const queue of catalog.queues.filter((one) => !hasStarted(one))) {
    for (const shard of catalog.layout.shards) {
      const path = shardDirectory(dataDir, queue.name, shard.name);
      const segments = listSegments(exists(path) ? await systemDisk.list(path) : []);
      if (segments.length === 0 && (await readHead(path)).wholeSlots === 0) unmade.add(path);
    }
  }
  return unmade;
}
