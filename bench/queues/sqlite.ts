/** A queue as a table in SQLite, through better-sqlite3. */

import { join } from 'node:path';
import Database from 'better-sqlite3';
import { KiB, MiB } from '../harness/units.js';
import { type Message, type Queue, type QueueOptions, READ_BATCH } from './contender.js';
import type { ReadNext, Stored } from './contender.js';
import { readingAhead } from './read-ahead.js';
import { spread } from './spread.js';

/** Spillway's default `memory.limit`. */
const DEFAULT_CACHE_BYTES = 256 * MiB;
/** 64 MiB. A checkpoint syncs, and the default of 4 MiB would do so far more often than Spillway. */
const CHECKPOINT_PAGES = 16_384;

export function openSqlite(directory: string, options: QueueOptions): Database.Database {
  const database = new Database(join(directory, 'queue.sqlite'));
  // Spillway owns its directory too, so SQLite need not take a file lock for each commit.
  database.pragma('locking_mode = EXCLUSIVE');
  database.pragma('journal_mode = WAL');
  database.pragma(`wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
  database.pragma(`synchronous = ${options.walMode === 'fsync' ? 'FULL' : 'NORMAL'}`);
  database.pragma(`cache_size = -${(options.memoryLimitBytes ?? DEFAULT_CACHE_BYTES) / KiB}`);
  return database;
}

function isJson({ payloadKind }: QueueOptions): boolean {
  return payloadKind === 'object' || payloadKind === 'document';
}

function inserter(
  database: Database.Database,
  table: string,
  options: QueueOptions,
): (message: Message) => void {
  if (options.deduplicates) {
    const insertKeyed = database.prepare(`INSERT INTO ${table} (key, payload) VALUES (?, ?)`);
    return ({ deduplicationKey, payload }) => insertKeyed.run(deduplicationKey, payload);
  }
  const insert = database.prepare(`INSERT INTO ${table} (payload) VALUES (?)`);
  if (isJson(options)) return ({ payload }) => insert.run(JSON.stringify(payload));
  return ({ payload }) => insert.run(payload);
}

function reader(
  database: Database.Database,
  table: string,
  options: QueueOptions,
  maxBatch: number,
): ReadNext {
  const select = database
    .prepare<[number, number], [id: number, payload: unknown]>(
      `SELECT id, payload FROM ${table} WHERE id > ? ORDER BY id LIMIT ?`,
    )
    .raw();
  const parses = isJson(options);
  let lastId = 0;
  const fetch = async (most: number): Promise<Message[]> => {
    const rows = select.all(lastId, most);
    lastId = rows.at(-1)?.[0] ?? lastId;
    return rows.map(([, payload]) => ({ payload: parses ? JSON.parse(String(payload)) : payload }));
  };
  return maxBatch === READ_BATCH ? readingAhead(maxBatch, fetch) : () => fetch(maxBatch);
}

function openTable(
  database: Database.Database,
  table: string,
  options: QueueOptions,
): Omit<Queue, 'close'> {
  const keyColumn = options.deduplicates ? 'key TEXT UNIQUE,' : '';
  database.exec(
    `CREATE TABLE IF NOT EXISTS ${table} (id INTEGER PRIMARY KEY, ${keyColumn} payload)`,
  );
  const insert = inserter(database, table, options);
  const insertAll = database.transaction((messages: Message[]) => messages.forEach(insert));
  const totals = database.prepare(
    `SELECT count(*) AS messages, total(octet_length(payload)) AS bytes FROM ${table}`,
  );
  return {
    publish: async (message) => insert(message),
    publishBatch: async (messages) => insertAll(messages),
    reader: ({ maxBatch = READ_BATCH }) => reader(database, table, options, maxBatch),
    stored: async () => totals.get() as Stored,
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const database = openSqlite(directory, options);
  return {
    ...spread(options, (table) => openTable(database, table, options)),
    close: async () => void database.close(),
  };
}
