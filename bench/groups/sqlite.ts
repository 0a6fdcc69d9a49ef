/** A group as a cursor table. Each member's share is an index range, so that it reads no other's rows. */
import { crc32 } from 'node:zlib';
import { READ_BATCH } from '../queues/contender.js';
import { openSqlite } from '../queues/sqlite.js';
import { type GroupQueue, type KeyedMessage, PARTITIONS } from './contender.js';

export async function openGroupQueue(directory: string): Promise<GroupQueue> {
  const database = openSqlite(directory, {});
  database.exec(`
    CREATE TABLE messages (part INTEGER, id INTEGER, key TEXT, payload BLOB, PRIMARY KEY (part, id)) WITHOUT ROWID;
    CREATE TABLE cursors (name TEXT, part INTEGER, id INTEGER, PRIMARY KEY (name, part)) WITHOUT ROWID`);
  const insert = database.prepare('INSERT INTO messages VALUES (?, ?, ?, ?)');
  const commit = database.prepare('INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)');
  const select = database
    .prepare<[number, number, number], [id: number, key: string, payload: Buffer]>(
      'SELECT id, key, payload FROM messages WHERE part = ? AND id > ? ORDER BY id LIMIT ?',
    )
    .raw();
  const lag = database
    .prepare(
      'SELECT count(*) FROM messages m LEFT JOIN cursors c ON c.name = ? AND c.part = m.part WHERE m.id > coalesce(c.id, 0)',
    )
    .pluck();
  let lastId = 0;
  const insertAll = database.transaction((messages: readonly KeyedMessage[]) => {
    for (const { shardingKey, payload } of messages) {
      insert.run(crc32(shardingKey) % PARTITIONS, ++lastId, shardingKey, payload);
    }
  });

  function member(group: string, partitions: number[]): () => Promise<Buffer[]> {
    const turns = partitions.map((partition) => ({ partition, id: 0 }));
    return async () => {
      for (let turn; (turn = turns.shift());) {
        const rows = select.all(turn.partition, turn.id, READ_BATCH);
        const [id] = rows.at(-1) ?? [];
        if (id === undefined) continue;
        commit.run(group, turn.partition, id);
        turns.push({ ...turn, id });
        return rows.map(([, , payload]) => payload);
      }
      return [];
    };
  }

  const all = Array.from({ length: PARTITIONS }, (_, partition) => partition);
  return {
    publish: async (messages) => insertAll(messages),
    join: async (group, count) =>
      all.slice(0, count).map((index) =>
        member(
          group,
          all.filter((one) => one % count === index),
        ),
      ),
    lag: async (group) => lag.get(group) as number,
    close: async () => void database.close(),
  };
}
