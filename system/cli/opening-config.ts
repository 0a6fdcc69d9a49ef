/** The configuration with which a command opens a directory. */
import { type Config, readSettings } from '../../config/index.js';
import type { FilterField } from '../../config/settings.js';
import { findQueue } from '../../config/topology.js';
import { quote } from '../../protocols/text.js';
import type { Catalog } from '../catalog.js';
import { CATALOG } from '../data-directory.js';
import { Exit, Failure } from './failure.js';
import type { Needs } from './session.js';
import {
  readCatalog,
  readHead,
  refuseUnfinishedBackup,
  shardDirectory,
  unmadeShards,
} from './stored.js';

type QueueConfig = Exclude<NonNullable<Config['queues']>[number], string>;

/** A start would write the head again, and `verify` could then no longer tell of the loss. */
async function refuseLostHeads(
  dataDir: string,
  queue: string,
  { layout }: Catalog,
  unmade: ReadonlySet<string>,
): Promise<void> {
  for (const { name } of layout.shards) {
    const path = shardDirectory(dataDir, queue, name);
    if (unmade.has(path) || (await readHead(path)).wholeSlots > 0) continue;
    throw new Failure(
      Exit.damaged,
      `The shard ${quote(name)} of ${quote(queue)} is gone or has no head, so messages may be lost.`,
      'Nothing was changed. Run `spillway verify`.',
    );
  }
}

export async function openingConfig(config: Config, { bare, changes }: Needs): Promise<Config> {
  if (bare) return { ...config, queues: [] };
  return changes === undefined ? lookingConfig(config) : changingConfig(config, changes);
}

/** A mistyped queue is refused before the start, which would run every queue's retention. */
async function changingConfig(config: Config, queue: string): Promise<Config> {
  findQueue(await readSettings(config), queue);
  return config;
}

/** Drops nothing. Has those of the configured queues that are stored, with their stored filters. */
async function lookingConfig(config: Config): Promise<Config> {
  const { dataDir, queues: configured } = await readSettings(config);
  refuseUnfinishedBackup(dataDir);
  const catalog = await readCatalog(dataDir);
  if (!catalog) {
    throw new Failure(
      Exit.unavailable,
      `${dataDir} has no ${CATALOG}, and a command that only looks does not write one.`,
      'Start the program that uses it, or `spillway serve`.',
    );
  }
  const unmade = await unmadeShards(dataDir, catalog);
  const queues: QueueConfig[] = [];
  for (const [index, { name, retention }] of [...configured.values()].entries()) {
    const stored = catalog.queues.find((queue) => queue.name === name);
    if (!stored) continue;
    await refuseLostHeads(dataDir, name, catalog, unmade);
    const entry = config.queues![index]!;
    // A limit that only refuses still holds for a `publish` that this command answers.
    const refuses = retention.overflow === 'reject' && retention.maxBytes < Infinity;
    queues.push({
      ...(typeof entry === 'string' ? { name: entry } : entry),
      retention: refuses ? { max_bytes: retention.maxBytes } : {},
      disabled_filters_by: stored.disabledFilters as FilterField[],
    });
  }
  if (queues.length > 0) return { ...config, queues };
  const known = catalog.queues.map(({ name }) => quote(name)).join(', ') || 'none';
  throw new Failure(Exit.config, `${dataDir} has none of the configured queues. It has ${known}.`);
}
