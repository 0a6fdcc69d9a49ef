import { SpillwayError } from '../../../protocols/errors.js';
import type { Witness } from '../etcd/vetting.js';
import type { Database } from './database.js';

/** Shared, since two URLs may lead to one database. */
const LOCK_CLASS = `hashtext('spillway.sign')`;
const SHOW = `select pg_advisory_lock_shared(${LOCK_CLASS}, $1)`;
const HIDE = `select pg_advisory_unlock_shared(${LOCK_CLASS}, $1)`;
const FIND = `
  select from pg_locks
  where locktype = 'advisory' and classid = ${LOCK_CLASS}::oid and objid = $1
    and database = (select oid from pg_database where datname = current_database())`;

/** A sign is an advisory lock, which no backup and no standby has. */
export function witnessOf(databases: readonly Database[]): Witness {
  return {
    showing: (sign, work) => show(databases, sign, work),
    async sees(sign) {
      const found = await Promise.all(databases.map((database) => database.query(FIND, [sign])));
      return found.every((rows) => rows.length > 0);
    },
  };
}

async function show<Result>(
  [database, ...others]: readonly Database[],
  sign: number,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!database) return work();
  return database.run(async (connection) => {
    await connection.query(SHOW, [sign]);
    return show(others, sign, work).finally(() =>
      connection.query(HIDE, [sign]).catch(() => {
        // The sign has gone with the session, maybe before anybody looked.
        const problem = `${database.title} closed the connection while this node joined.`;
        throw new SpillwayError('UNAVAILABLE', `${problem} Start it again.`);
      }),
    );
  });
}
