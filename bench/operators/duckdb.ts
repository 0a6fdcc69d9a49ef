/** The native mark. No record ever becomes a JavaScript object, and it uses every core. */

import { DuckDBInstance } from '@duckdb/node-api';
import type { OperatorContender, Task, Totals } from './contender.js';

function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

async function query({ directory }: Task, sql: string): Promise<Totals> {
  const instance = await DuckDBInstance.create(':memory:', {
    memory_limit: '256MB',
    temp_directory: directory,
    autoinstall_known_extensions: 'false',
  });
  const connection = await instance.connect();
  try {
    const [[count, cents] = []] = (await connection.runAndReadAll(sql)).getRows();
    return { count: Number(count), cents: Number(cents) };
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

function table(path: string): string {
  return `read_ndjson(${literal(path)})`;
}

export const contender: OperatorContender = {
  async sort(task, output) {
    const sorted = `select * from ${table(task.orders)} order by "user"`;
    await query(task, `copy (${sorted}) to ${literal(output)} (format json)`);
  },

  groupBy(task) {
    const groups = `select count(*), sum(cents) as cents from ${table(task.orders)} group by "user"`;
    return query(task, `select count(*), sum(cents) from (${groups})`);
  },

  join(task) {
    const pairs = `${table(task.orders)} join ${table(task.users)} using ("user")`;
    return query(task, `select count(*), sum(cents + credit) from ${pairs}`);
  },
};
