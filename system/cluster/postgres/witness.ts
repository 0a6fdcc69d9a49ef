import type { Witness } from '../../storage.js';
import type { Database } from './database.js';

/** Shared, since two URLs may lead to one database. */
const LOCK_CLASS = `hashtext('spillway.sign')`;
const SHOW = `select pg_advisory_lock_shared(${LOCK_CLASS}, $1)`;
const HIDE = `select pg_advisory_unlock_shared(${LOCK_CLASS}, $1)`;
const FIND = `
  select from pg_locks
  where locktype = 'advisory' and classid = ${LOCK_CLASS}::oid and objid = $1
    and database = (select oid from pg_database where datname = current_database())`;
/** A deposed primary still answers reads, and grants locks. A write is what leads a node away from it. */
const WRITE = 'update spillway.version set version = version';

/** A sign is an advisory lock, which no backup and no standby has. */
export function witnessOf(databases: readonly Database[]): Witness {
  return {
    showing: (sign, work) => show(databases, sign, work),
    sees: async (sign) =>
      (await Promise.all(databases.map((one) => has(one, sign)))).every(Boolean),
  };
}

async function has(database: Database, sign: number): Promise<boolean> {
  const look = async (): Promise<boolean> => (await database.query(FIND, [sign])).length > 0;
  if (await look()) return true;
  await database.query(WRITE);
  return look();
}

async function show(
  [database, ...others]: readonly Database[],
  sign: number,
  work: () => Promise<void>,
): Promise<boolean> {
  if (!database) return work().then(() => true);
  return database.run(async (connection) => {
    await connection.query(WRITE);
    await connection.query(SHOW, [sign]);
    const showing = show(others, sign, work);
    await Promise.allSettled([showing]);
    const [hidden] = await Promise.allSettled([connection.query(HIDE, [sign])]);
    return (await showing) && hidden.status === 'fulfilled';
  });
}
