/** One session with a primary. The driver's errors may quote the URL, so only their codes get out. */
import type pg from 'pg';
import { MALFORMED_URL } from '../../../config/database-url.js';
import { SpillwayError, systemCodeOf } from '../../../protocols/errors.js';
import { CONNECT_TIMEOUT_MS, MiB, STATEMENT_TIMEOUT_MS } from '../../../protocols/limits.js';
import { quote } from '../../../protocols/text.js';

export type Driver = typeof pg;

/** A statement that each session prepares once. */
export interface Statement {
  readonly name: string;
  readonly text: string;
}

/** The name by which one node knows the sessions of another. */
export const APPLICATION = 'spillway';
export const TIMED_OUT = 'ETIMEDOUT';
export const NO_TLS = 'NO_TLS';
/** PostgreSQL's code for a write to a standby. */
export const READ_ONLY = '25006';
/** A large statement gets more time, as if the network were this slow. */
const SLOWEST_BYTES_PER_MS = (4 * MiB) / 1000;
/** Before the first row of a binary COPY. */
const COPY_HEADER_BYTES = 19;

/**
 * Every statement is a lookup by key, and keeps the plan that it got while its table was empty.
 * From a promotion to its first checkpoint, only the record of the recovery has the new timeline.
 */
const SET_UP = `
  select pg_backend_pid() as pid, pg_is_in_recovery() as standby,
    current_setting('fsync') = 'on' as syncs,
    (pg_control_system()).system_identifier::text as system,
    greatest(
      (pg_control_recovery()).min_recovery_end_timeline,
      (pg_control_checkpoint()).timeline_id) as number,
    set_config('application_name', '${APPLICATION}', false),
    set_config('synchronous_commit', 'on', false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('statement_timeout', '0', false),
    set_config('lock_timeout', '0', false),
    set_config('enable_seqscan', 'off', false),
    set_config('enable_bitmapscan', 'off', false),
    set_config('plan_cache_mode', 'force_generic_plan', false),
    set_config('jit', 'off', false)`;

export interface Timeline {
  /** The same for a primary and all its standbys, but not for a server that was filled from a dump. */
  readonly system: string;
  /** Rises with each promotion, from 1. */
  readonly number: number;
}

type Session = Pick<Connection, 'pid' | 'syncs'> & Timeline & { readonly standby: boolean };

/** A connection or a statement has failed. A statement may have been committed all the same. */
export class Interruption extends Error {
  /** An SQLSTATE, or the operating system's code. */
  constructor(readonly code: string) {
    super(`PostgreSQL failed with ${code}`);
  }
}

function interruption(cause: unknown): Interruption {
  const code = systemCodeOf(cause);
  if (code !== undefined) return new Interruption(code);
  // The driver gives no code to its own complaints about logging in.
  if (/does not support SSL/.test(String(cause))) return new Interruption(NO_TLS);
  return new Interruption(/SASL|SSL/.test(String(cause)) ? '28000' : 'ECONNRESET');
}

function unusableUrl({ path, code }: NodeJS.ErrnoException): SpillwayError {
  const problem = path
    ? `names the file ${quote(path)}, which cannot be read (${code}). Check sslrootcert, sslcert and sslkey.`
    : MALFORMED_URL;
  return new SpillwayError('CONFIG_INVALID', `cluster.journal ${problem}`);
}

export async function loadDriver(): Promise<Driver> {
  try {
    return (await import('pg')).default;
  } catch (error) {
    if (!systemCodeOf(error)?.endsWith('MODULE_NOT_FOUND')) throw error;
    const problem = 'cluster.journal needs the package pg, which is not installed.';
    throw new SpillwayError('CONFIG_INVALID', `${problem} Run \`npm install pg\`.`);
  }
}

/** The fields of one row of a binary COPY, none of them null. The trailer has none. */
function fieldsOf(row: Buffer): Buffer[] {
  const fields: Buffer[] = [];
  for (let left = row.readInt16BE(0), offset = 2; left > 0; left--) {
    const start = offset + 4;
    offset = start + row.readInt32BE(offset);
    fields.push(row.subarray(start, offset));
  }
  return fields;
}

export class Connection {
  /** Of the server's process. */
  pid = 0;
  /** Whether the server has `fsync` on. */
  syncs = true;
  timeline: Timeline = { system: '', number: 0 };
  readonly #client: pg.Client & { unref(): void };
  #failure: Interruption | undefined;
  #interrupt: ((failure: Interruption) => void) | undefined;

  constructor(
    private readonly driver: Driver,
    readonly url: string,
  ) {
    try {
      this.#client = new driver.Client({ connectionString: url, keepAlive: true }) as never;
    } catch (error) {
      throw unusableUrl(error as NodeJS.ErrnoException);
    }
    this.#client.on('error', (error) => this.close(interruption(error)));
    // A cancelled wait for the standby is reported as a commit, with only this warning.
    this.#client.on('notice', ({ routine }) => {
      if (routine === 'SyncRepWaitForLSN') this.close(new Interruption('57014'));
    });
  }

  get broken(): boolean {
    return this.#failure !== undefined;
  }

  async open(): Promise<void> {
    await this.#await(CONNECT_TIMEOUT_MS, () => this.#client.connect());
    const [session] = await this.query<Session>(SET_UP);
    if (session!.standby) throw this.close(new Interruption(READ_ONLY));
    ({ pid: this.pid, syncs: this.syncs } = session!);
    this.timeline = session!;
  }

  /** One round trip and one transaction. Buffers travel in binary, and are copied within the call. */
  async query<Row extends object>(
    statement: Statement | string,
    values: unknown[] = [],
  ): Promise<Row[]> {
    const config = typeof statement === 'string' ? { text: statement } : statement;
    const sizeBytes = values.find((value) => Buffer.isBuffer(value))?.length ?? 0;
    const send = (): Promise<pg.QueryResult<Row>> => this.#client.query({ ...config, values });
    return (await this.#await(timeoutFor(sizeBytes), send)).rows;
  }

  /**
   * The rows of a query in binary, which the driver can do only through COPY. The fields are valid
   * during the call of `onRow`, which must not throw.
   */
  copy(select: string, sizeBytes: number, onRow: (fields: Buffer[]) => void): Promise<unknown> {
    let start = COPY_HEADER_BYTES;
    const handleCopyData = ({ chunk }: { chunk: Buffer }): void => {
      const fields = fieldsOf(chunk.subarray(start));
      start = 0;
      if (fields.length > 0 && !this.broken) onRow(fields);
    };
    const query = new this.driver.Query(`copy (${select}) to stdout (format binary)`);
    const send = (): Promise<unknown> =>
      new Promise((resolve, reject) => {
        query.on('end', resolve).on('error', reject);
        this.#client.query(Object.assign(query, { handleCopyData }));
      });
    return this.#await(timeoutFor(sizeBytes), send);
  }

  /** Waits for nothing, and fails the statement that is under way. */
  close(failure = new Interruption('ECONNABORTED')): Interruption {
    if (this.#failure) return this.#failure;
    this.#failure = failure;
    this.#interrupt?.(failure);
    void this.#client.end();
    this.#client.connection.stream.destroy();
    return failure;
  }

  /** The timer keeps the process alive for an answer. An idle connection does not. */
  async #await<Result>(timeoutMs: number, send: () => Promise<Result>): Promise<Result> {
    if (this.#failure) throw this.#failure;
    const timer = setTimeout(() => this.close(new Interruption(TIMED_OUT)), timeoutMs);
    try {
      return await new Promise((resolve, reject) => {
        this.#interrupt = reject;
        send().then(resolve, reject);
      });
    } catch (error) {
      throw this.close(interruption(error));
    } finally {
      clearTimeout(timer);
      this.#client.unref();
    }
  }
}

function timeoutFor(sizeBytes: number): number {
  return STATEMENT_TIMEOUT_MS + sizeBytes / SLOWEST_BYTES_PER_MS;
}
