/** `catalog.json`: what is fixed about a data directory, checked before anything is touched. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Layout } from '../config/settings.js';
import { SpillwayError } from '../protocols/errors.js';
import { checkFormatVersion, FORMAT_VERSION } from '../protocols/format.js';
import { quote } from '../protocols/text.js';

const catalogSchema = z.object({
  format: z.literal(FORMAT_VERSION),
  layout: z.object({
    bucketCount: z.int(),
    shards: z.array(z.object({ name: z.string(), buckets: z.array(z.tuple([z.int(), z.int()])) })),
    partitions: z.int(),
  }),
  queues: z.array(
    z.object({
      name: z.string(),
      disabledFilters: z.array(z.string()),
      started: z.boolean().exactOptional(),
    }),
  ),
});

export interface Catalog {
  readonly format: number;
  readonly layout: Layout;
  /** Every queue that has a directory, configured now or not. */
  readonly queues: readonly {
    readonly name: string;
    readonly disabledFilters: readonly string[];
    /**
     * Each of its shards has had a durable head, so one without any file is lost, and not new.
     * Unset in a catalog of 0.1.0.
     */
    readonly started?: boolean;
  }[];
}

/** Where that is not known, a loss must not pass for a new queue. */
export function hasStarted({ started }: Catalog['queues'][number]): boolean {
  return started !== false;
}

export function parseCatalog(text: string, path: string): Catalog {
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    // Reported below, like any other damage.
  }
  checkFormatVersion(Number((document as Partial<Catalog> | undefined)?.format) || 0, path);
  const parsed = catalogSchema.safeParse(document);
  if (parsed.success) return parsed.data;
  const advice = 'Restore it, or delete it and start with the same sharding as before.';
  throw new SpillwayError('CORRUPT', `${path} is damaged. ${advice}`);
}

function describeLayout({ bucketCount, shards, partitions }: Layout): string[] {
  const routing = shards.map(({ name, buckets }) => `${quote(name)}: ${JSON.stringify(buckets)}`);
  return [
    `sharding.bucket_count ${bucketCount}`,
    `sharding.routing { ${routing.join(', ')} }`,
    `orchestrator.partitions ${partitions}`,
  ];
}

/** Where a catalog is kept, and the key by which to choose another place. */
export interface Keeper {
  readonly name: string;
  readonly other?: string;
}

export function keeperOf(dataDir: string): Keeper {
  return { name: dataDir, other: 'data_dir' };
}

/** What a catalog records of the settings. */
export interface Wanted {
  readonly layout: Layout;
  readonly queues: ReadonlyMap<string, Catalog['queues'][number]>;
}

export function layoutChanged({ name, other }: Keeper, problem: string): SpillwayError {
  const elsewhere = other ? `, or use another ${other}` : '';
  const advice = `Nothing was changed. Configure the old layout again${elsewhere}.`;
  return new SpillwayError('LAYOUT_CHANGED', `${name} ${problem}. ${advice}`);
}

function checkLayout(stored: Layout, layout: Layout, keeper: Keeper): void {
  if (isDeepStrictEqual(stored, layout)) return;
  const now = describeLayout(layout);
  const changes = describeLayout(stored).flatMap((was, index) =>
    was === now[index] ? [] : [`${was}, and the configuration has ${now[index]}`],
  );
  throw layoutChanged(keeper, `was made with ${changes.join('; and with ')}`);
}

/** A filter that a queue cannot give up any more. A new queue, with no `before`, has none. */
export function newlyDisabled(
  before: readonly string[] | undefined,
  after: readonly string[],
): string | undefined {
  return before && after.find((field) => !before.includes(field));
}

/** The catalog once these settings are in force. Throws if they contradict what is stored. */
export function nextCatalog(
  stored: Catalog | undefined,
  settings: Wanted,
  keeper: Keeper,
): Catalog {
  if (stored?.queues.length) checkLayout(stored.layout, settings.layout, keeper);
  const queues = new Map(stored?.queues.map((queue) => [queue.name, queue]));
  for (const { name, disabledFilters } of settings.queues.values()) {
    const added = newlyDisabled(queues.get(name)?.disabledFilters, disabledFilters);
    if (added) {
      throw new SpillwayError(
        'CONFIG_INVALID',
        `The queue ${quote(name)} exists with its ${added} filter enabled, and a filter cannot be ` +
          `disabled later. Take ${added} off disabled_filters_by, or delete the queue first.`,
      );
    }
    queues.set(name, { ...queues.get(name), name, disabledFilters });
  }
  return { format: FORMAT_VERSION, layout: settings.layout, queues: [...queues.values()] };
}

/** A crash can come between the removal of a queue's files and that of its name. */
export function withoutDeleted(catalog: Catalog, hasFiles: (queue: string) => boolean): Catalog {
  return {
    ...catalog,
    queues: catalog.queues.filter((queue) => hasStarted(queue) || hasFiles(queue.name)),
  };
}
