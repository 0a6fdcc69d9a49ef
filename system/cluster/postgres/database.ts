import { setTimeout as delay } from 'node:timers/promises';
import Denque from 'denque';
import { splitHosts, withoutPassword } from '../../../config/database-url.js';
import { closedError } from '../../../protocols/errors.js';
import { DATABASE_CONNECTIONS, EVICT_AFTER_MS, OUTAGE_MS } from '../../../protocols/limits.js';
import { REPEAT_WARNING_MS, STATEMENT_TIMEOUT_MS } from '../../../protocols/limits.js';
import type { Logger } from '../../../protocols/ports.js';
import { formatDuration } from '../../../protocols/text.js';
import { APPLICATION, Connection, type Driver, Interruption } from './connection.js';
import { type Statement, TIMED_OUT } from './connection.js';
import { explain, isPassing, POOLED } from './failures.js';

const FIRST_PAUSE_MS = 10;
const MAX_PAUSE_MS = 250;
const POOLER_ROUNDS = 5;

const EVICT = `
  select pg_terminate_backend(pid) from pg_stat_activity
  where pid = any(pg_blocking_pids($1)) and application_name = '${APPLICATION}'`;

/** One URL of `cluster.journal`: a few connections to whichever of its hosts is the primary. */
export class Database {
  /** The URL and the role have worked, so a later refusal is no mistake in the configuration. */
  proven = false;
  /** The host to try first comes first. */
  #urls: string[];
  readonly #connections = new Set<Connection>();
  readonly #idle: Connection[] = [];
  readonly #waiting = new Denque<() => void>();
  #busy = 0;
  #failingSinceMs: number | undefined;
  /** Of the last attempt. */
  #failure = '';
  #warnedOfOutage = false;
  #warnedAtMs = -Infinity;
  #unpooled = false;
  #warnedOfFsync = false;
  #closed = false;

  constructor(
    private readonly driver: Driver,
    private url: string,
    /** Stands for the URL in errors and logs. */
    readonly title: string,
    private readonly logger: Logger,
  ) {
    this.#urls = splitHosts(url);
  }

  /** A sentence, from a request that it has not answered until one that it has. */
  get outage(): string | undefined {
    if (this.#failingSinceMs === undefined) return undefined;
    const duration = formatDuration(performance.now() - this.#failingSinceMs);
    return `${this.title} has answered no request for ${duration}, so publishes and commits wait, and then fail. ${this.#failure}`;
  }

  /** For a statement that is safe to repeat, and harmless if it lands late. */
  query<Row extends object>(statement: Statement | string, values?: unknown[]): Promise<Row[]> {
    return this.run((connection) => connection.query<Row>(statement, values));
  }

  /** As `query`, for one that locks what another node's session may hold. */
  insist<Row extends object>(statement: string, values?: unknown[]): Promise<Row[]> {
    return this.run((connection) => this.insistOn<Row>(connection, statement, values));
  }

  /**
   * Ends the sessions of Spillway's that keep a statement waiting. One whose node froze between a
   * statement and its commit, or whose commit waits for a lost standby, would hold on for ever.
   */
  async insistOn<Row extends object>(
    connection: Connection,
    statement: string,
    values?: unknown[],
  ): Promise<Row[]> {
    let answered = false;
    const evict = async (): Promise<void> => {
      const other = await this.#connect();
      try {
        for (; !answered; await delay(EVICT_AFTER_MS, undefined, { ref: false })) {
          await other.query(EVICT, [connection.pid]);
        }
      } finally {
        this.#discard(other);
      }
    };
    // If that fails, the statement times out and is tried again.
    const timer = setTimeout(() => void evict().catch(() => undefined), EVICT_AFTER_MS);
    try {
      return await connection.query<Row>(statement, values);
    } finally {
      answered = true;
      clearTimeout(timer);
    }
  }

  /**
   * Repeats `work` on a new connection until it gets through, or the outage has lasted too long.
   * From then on each call has one try. `check` may throw to give up sooner.
   */
  async run<Result>(
    work: (connection: Connection) => Promise<Result>,
    check?: () => void,
  ): Promise<Result> {
    const startMs = performance.now();
    let failingSinceMs: number | undefined;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(MAX_PAUSE_MS, 2 * pauseMs)) {
      try {
        const result = await this.#attempt(work, check);
        if (this.#warnedOfOutage) this.logger.info({}, `${this.title} is back.`);
        this.#warnedOfOutage = false;
        this.#failingSinceMs = undefined;
        return result;
      } catch (error) {
        if (!(error instanceof Interruption)) throw error;
        if (this.#closed) throw closedError();
        const failure = explain(this.title, error.code, this.proven);
        this.#failure = failure.message;
        // That includes a login that used to work, which a reload may be about to mend.
        if (failure.code !== 'UNAVAILABLE') throw failure;
        // A longer silence was this process standing still, which is no outage of the database.
        failingSinceMs ??= Math.max(startMs, performance.now() - STATEMENT_TIMEOUT_MS);
        const sinceMs = Math.min(failingSinceMs, this.#noteOutage(error));
        if (performance.now() - sinceMs >= OUTAGE_MS) throw failure;
      }
      await delay(pauseMs);
    }
  }

  /** A pooler in transaction mode would lose each session's settings, statements and locks. */
  async refusePooler(): Promise<void> {
    if (this.#unpooled) return;
    this.#unpooled = await this.run(async (one) => {
      const other = await this.#connect();
      try {
        // A pooler gives both the same idle session, or each its sessions in turn.
        for (let round = 0; round < POOLER_ROUNDS; round++) {
          for (const connection of [one, one, other]) {
            const [now] = await connection.query<{ pid: number }>('select pg_backend_pid() as pid');
            if (now!.pid !== connection.pid || one.pid === other.pid)
              throw new Interruption(POOLED);
          }
        }
        return true;
      } finally {
        this.#discard(other);
      }
    });
  }

  /** New connections use this URL, if only its password is new. Throws unless that one works. */
  async takePassword(url: string): Promise<void> {
    if (url === this.url || withoutPassword(url) !== withoutPassword(this.url)) return;
    const trial = new Database(this.driver, url, this.title, this.logger);
    await trial.query('select').finally(() => trial.close());
    this.url = url;
    this.#urls = trial.#urls;
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#connections) this.#discard(connection);
  }

  async #attempt<Result>(
    work: (connection: Connection) => Promise<Result>,
    check: (() => void) | undefined,
  ): Promise<Result> {
    if (this.#busy < DATABASE_CONNECTIONS) this.#busy += 1;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let connection: Connection | undefined;
    try {
      check?.();
      while ((connection = this.#idle.pop())?.broken) this.#discard(connection);
      return await work((connection ??= await this.#connect()));
    } catch (error) {
      if (connection && error instanceof Interruption) this.#distrust(connection, error);
      throw error;
    } finally {
      if (connection) this.#idle.push(connection);
      const next = this.#waiting.shift();
      if (next) next();
      else this.#busy -= 1;
    }
  }

  /** A host that has gone silent leaves its idle connections looking well, and may be deposed. */
  #distrust({ url }: Connection, { code }: Interruption): void {
    if (code !== TIMED_OUT) return;
    for (const idle of this.#idle.splice(0)) this.#discard(idle);
    this.#tryLast(url);
  }

  #tryLast(url: string): void {
    this.#urls.push(...this.#urls.splice(this.#urls.indexOf(url), 1));
  }

  async #connect(): Promise<Connection> {
    const failures: Interruption[] = [];
    for (const url of [...this.#urls]) {
      if (this.#closed) throw closedError();
      const connection = new Connection(this.driver, url);
      this.#connections.add(connection);
      try {
        await connection.open();
        if (!connection.syncs) this.#warnOfFsync();
        return connection;
      } catch (error) {
        failures.push(error as Interruption);
        this.#discard(connection);
        this.#tryLast(url);
      }
    }
    throw failures.find(({ code }) => !isPassing(code)) ?? failures[0]!;
  }

  #discard(connection: Connection): void {
    connection.close();
    this.#connections.delete(connection);
  }

  #warnOfFsync(): void {
    if (this.#warnedOfFsync) return;
    this.#warnedOfFsync = true;
    const problem = 'has fsync off, so a power loss can destroy acknowledged messages. Turn it on.';
    this.logger.warn({}, `${this.title} ${problem}`);
  }

  /** Returns when the outage began. While only new connections fail, one begins with every burst. */
  #noteOutage({ code }: Interruption): number {
    const nowMs = performance.now();
    if (!this.#warnedOfOutage && nowMs - this.#warnedAtMs >= REPEAT_WARNING_MS) {
      this.#warnedOfOutage = true;
      this.#warnedAtMs = nowMs;
      this.logger.warn({ code }, `${this.#failure} Requests wait while it is tried.`);
    }
    return (this.#failingSinceMs ??= nowMs);
  }
}
