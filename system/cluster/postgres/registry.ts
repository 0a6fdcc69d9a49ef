/**
 * What is fixed about a cluster: its catalog, which database has each shard, and which journals are
 * each queue's. It is one row in one of the databases, changed by compare-and-set, so that a queue
 * comes and goes at once on all of them.
 */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { ClusterSettings } from '../../../config/settings.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { encodeName } from '../../../protocols/names.js';
import type { Logger } from '../../../protocols/ports.js';
import { quote } from '../../../protocols/text.js';
import {
  type Catalog,
  type Keeper,
  nextCatalog,
  parseCatalog,
  type Wanted,
} from '../../catalog.js';
import { loadDriver } from './connection.js';
import { Database } from './database.js';
import { createSchema, hasSchema } from './schema.js';
import { sweepQueue } from './sweep.js';

const KEEPER: Keeper = { name: 'The cluster', other: 'cluster.etcd.prefix' };

const registerSchema = z.object({
  /** The id of each shard's row, which only the database that holds the shard has. */
  shards: z.array(z.object({ name: z.string(), id: z.uuid() })),
  queues: z.array(
    z.object({
      name: z.string(),
      /** A queue that is deleted and made again has a new one. */
      id: z.uuid(),
      migration: z.object({ source: z.string(), done: z.boolean() }).optional(),
    }),
  ),
  /** Ids of deleted queues whose rows may still be there. */
  discarded: z.array(z.uuid()),
});

type Register = z.infer<typeof registerSchema>;
export type RegisteredQueue = Register['queues'][number];

export interface Registration extends Register {
  readonly catalog: Catalog;
}

interface Stored {
  readonly home: Database;
  readonly revision: number;
  readonly registration: Registration;
}

function misplaced(problem: string): SpillwayError {
  const advice = 'Nothing was changed. Point cluster.journal at the databases that it had before.';
  return new SpillwayError('LAYOUT_CHANGED', `${problem}. ${advice}`);
}

export function halfMigrated(queue: string): SpillwayError {
  const problem = `The queue ${quote(queue)} is being migrated, or its migration was interrupted.`;
  return new SpillwayError('UNAVAILABLE', `${problem} Let \`spillway migrate\` run to its end.`);
}

function parseRegister(text: string, title: string): Register {
  try {
    return registerSchema.parse(JSON.parse(text));
  } catch {
    const problem = `${title} has a damaged row in spillway.clusters.`;
    throw new SpillwayError('CORRUPT', `${problem} Restore it from a backup.`);
  }
}

/** The same without a queue, whose journals are left to `sweep`. */
export function without(registration: Registration, queue: string): Registration {
  const { catalog, queues, discarded } = registration;
  const others = ({ name }: { readonly name: string }): boolean => name !== queue;
  return {
    ...registration,
    catalog: { ...catalog, queues: catalog.queues.filter(others) },
    queues: queues.filter(others),
    discarded: [...discarded, ...queues.filter((one) => !others(one)).map(({ id }) => id)],
  };
}

export class Registry {
  readonly databases: readonly Database[];
  #home: Database | undefined;

  private constructor(
    private readonly prefix: string,
    private readonly byShard: ReadonlyMap<string, Database>,
  ) {
    this.databases = [...new Set(byShard.values())];
  }

  /** Connects at the first use. */
  static async of({ journals, etcd }: ClusterSettings, logger: Logger): Promise<Registry> {
    const driver = await loadDriver();
    const several = new Set(journals.values()).size > 1;
    const byUrl = new Map<string, Database>();
    for (const [shard, url] of journals) {
      const title = several ? `PostgreSQL for the shard ${quote(shard)}` : 'PostgreSQL';
      if (!byUrl.has(url)) byUrl.set(url, new Database(driver, url, title, logger));
    }
    const byShard = [...journals].map(([shard, url]) => [shard, byUrl.get(url)!] as const);
    return new Registry(etcd.prefix, new Map(byShard));
  }

  databaseOf(shard: string): Database {
    return this.byShard.get(shard)!;
  }

  async takePasswords({ journals }: ClusterSettings): Promise<void> {
    for (const [shard, url] of journals) await this.byShard.get(shard)?.takePassword(url);
  }

  async read(): Promise<Registration | undefined> {
    return (await this.#read())?.registration;
  }

  /** Stores what `change` makes of the latest registration. It is called again if another came between. */
  async update(
    change: (latest: Registration | undefined) => Promise<Registration> | Registration,
  ): Promise<Registration> {
    for (const database of this.databases) await database.refusePooler();
    for (;;) {
      const stored = await this.#read();
      const next = await change(stored?.registration);
      if (isDeepStrictEqual(next, stored?.registration)) return next;
      const { catalog, ...register } = next;
      const saved = await (stored?.home ?? this.databases[0]!).insist(
        `insert into spillway.clusters as old values ($1, $2::integer + 1, $3, $4)
         on conflict (prefix) do update
         set revision = excluded.revision, catalog = excluded.catalog, register = excluded.register
         where old.revision = $2 returning 1`,
        [this.prefix, stored?.revision ?? 0, JSON.stringify(catalog), JSON.stringify(register)],
      );
      if (saved.length > 0) return next;
      await this.#sweepUnregistered(next);
    }
  }

  /** The registration with the wanted queues, whose journals it makes. Throws if they contradict it. */
  async extend(latest: Registration | undefined, wanted: Wanted): Promise<Registration> {
    const catalog = nextCatalog(latest?.catalog, wanted, KEEPER);
    const shards = latest?.queues.length ? await this.checkShards(latest) : await this.#enrol();
    const queues = [...(latest?.queues ?? [])];
    const known = new Set(queues.map(({ name }) => name));
    const added = [...wanted.queues.keys()]
      .filter((name) => !known.has(name))
      .map((name) => ({ name, id: randomUUID() }));
    for (const { name, id } of added.length > 0 ? shards : []) {
      await this.databaseOf(name).query(
        `insert into spillway.journals (queue, shard) select unnest($1::uuid[]), $2
         on conflict do nothing`,
        [added.map((queue) => queue.id), id],
      );
    }
    return { catalog, shards, queues: [...queues, ...added], discarded: latest?.discarded ?? [] };
  }

  /** Throws unless each shard is in the database that the configuration gives it. */
  async checkShards({ shards }: Registration): Promise<Register['shards']> {
    for (const database of this.databases) {
      const rows = (await hasSchema(database))
        ? await database.query<{ id: string }>('select id from spillway.shards where prefix = $1', [
            this.prefix,
          ])
        : [];
      const lost = shards.find(
        ({ name, id }) => this.databaseOf(name) === database && !rows.some((row) => row.id === id),
      );
      if (lost) {
        throw misplaced(
          `The shard ${quote(lost.name)} is not in the database that is given for it`,
        );
      }
    }
    return shards;
  }

  /** Deletes the rows of deleted queues. Their owners' writes are refused from its first step on. */
  async sweep({ discarded }: Registration): Promise<void> {
    for (const id of discarded) {
      await this.#sweepQueue(id);
      await this.update((latest) => ({
        ...latest!,
        discarded: latest!.discarded.filter((other) => other !== id),
      }));
    }
  }

  close(): void {
    for (const database of this.databases) database.close();
  }

  /** Deletes the journals that were made for a change which another node's came before. */
  async #sweepUnregistered({ queues }: Registration): Promise<void> {
    const registered = new Set((await this.read())?.queues.map(({ id }) => id));
    for (const { id } of queues) if (!registered.has(id)) await this.#sweepQueue(id);
  }

  #sweepQueue(id: string): Promise<unknown> {
    return Promise.all(this.databases.map((database) => sweepQueue(database, id)));
  }

  async #read(): Promise<Stored | undefined> {
    if (this.#home) return this.#readFrom(this.#home);
    const found = await Promise.all(this.databases.map(hasSchema));
    const candidates = this.databases.filter((_, index) => found[index]);
    // In this order, a cluster that another node is just making does not look like a lost one.
    const used = await Promise.all(candidates.map((database) => this.#hasFiles(database)));
    for (const database of candidates) {
      const stored = await this.#readFrom(database);
      this.#home = stored?.home;
      if (stored) return stored;
    }
    if (!used.includes(true)) return undefined;
    throw misplaced("cluster.journal lacks the database that has this cluster's catalog");
  }

  async #readFrom(home: Database): Promise<Stored | undefined> {
    const [row] = await home.query<{ revision: number; catalog: string; register: string }>(
      'select revision, catalog, register from spillway.clusters where prefix = $1',
      [this.prefix],
    );
    if (!row) return undefined;
    const catalog = parseCatalog(row.catalog, `The catalog in ${home.title}`);
    const registration = { catalog, ...parseRegister(row.register, home.title) };
    return { home, revision: row.revision, registration };
  }

  async #hasFiles(database: Database): Promise<boolean> {
    const rows = await database.query(
      `select from spillway.shards s
       join spillway.journals j on j.shard = s.id join spillway.files f on f.journal = j.id
       where s.prefix = $1 limit 1`,
      [this.prefix],
    );
    return rows.length > 0;
  }

  /** Gives each shard a row in its database. */
  async #enrol(): Promise<Register['shards']> {
    await Promise.all(this.databases.map(createSchema));
    const shards: Register['shards'] = [];
    for (const [name, database] of this.byShard) {
      const [row] = await database.insist<{ id: string }>(
        `insert into spillway.shards (prefix, name) values ($1, $2)
         on conflict (prefix, name) do update set name = excluded.name returning id`,
        [this.prefix, encodeName(name)],
      );
      shards.push({ name, id: row!.id });
    }
    return shards;
  }
}
