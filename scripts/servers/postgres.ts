/** A PostgreSQL server from the installed programs: on loopback, in a temporary directory. */
import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { chown, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePorts } from './ports.js';

/** Debian keeps the server's programs off PATH, in a directory for each version. */
const DEBIAN_VERSIONS = '/usr/lib/postgresql';
const USER = 'spillway';
const START_TIMEOUT_MS = 30_000;
const POLL_MS = 20;
/** The end of a server's log, for the error if it does not start. */
const LOG_LENGTH = 4000;

const run = promisify(execFile);

/** The directory of the server's programs, if they are installed. */
export function findPostgres(): string | undefined {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  const newestFirst = versions.sort((left, right) => Number(right) - Number(left));
  const initdb = [
    ...(process.env.PATH ?? '').split(delimiter),
    ...newestFirst.map((version) => join(DEBIAN_VERSIONS, version, 'bin')),
  ]
    .map((directory) => join(directory, 'initdb'))
    .find((path) => existsSync(path));
  return initdb && dirname(realpathSync(initdb));
}

/** PostgreSQL refuses to run as root. */
function serverAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']).toString());
  return { uid: id('-u'), gid: id('-g') };
}

/** A URL that names all of these servers, so that a client finds whichever is the primary. */
export function urlOfAll(...servers: readonly PostgresServer[]): string {
  return `postgres://${USER}@${servers.map(({ port }) => `127.0.0.1:${port}`).join(',')}/postgres`;
}

export class PostgresServer {
  readonly url: string;
  readonly #account = serverAccount();
  readonly #standbys: PostgresServer[] = [];
  #child: ChildProcess | undefined;

  private constructor(
    private readonly programs: string,
    readonly directory: string,
    readonly port: number,
    private readonly settings: Readonly<Record<string, string>>,
  ) {
    this.url = urlOfAll(this);
  }

  /** A new primary, or a standby of one. */
  static async start(
    settings: Readonly<Record<string, string>>,
    primary?: PostgresServer,
  ): Promise<PostgresServer> {
    const programs = findPostgres();
    if (!programs)
      throw new Error('PostgreSQL is not installed. On Debian: apt install postgresql');
    const directory = await mkdtemp(join(tmpdir(), 'spillway-postgres-'));
    const server = new PostgresServer(programs, directory, (await freePorts(1))[0]!, settings);
    try {
      await server.#fill(primary);
      await server.restart();
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  /** The rows of one statement, on a connection of its own. */
  async query<Row extends object>(text: string, values: unknown[] = []): Promise<Row[]> {
    const client = new pg.Client(this.url).on('error', () => undefined);
    await client.connect();
    try {
      return (await client.query<Row>(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  /** Stops it and its standbys, and deletes their data. */
  async stop(): Promise<void> {
    await Promise.all([this.kill(), ...this.#standbys.map((standby) => standby.stop())]);
    await rm(this.directory, { recursive: true, force: true });
  }

  /** Ends it at once with no checkpoint, as a crash does. Its data stays for `restart`. */
  kill(): Promise<void> {
    return this.#end('SIGQUIT');
  }

  /** Shuts it down in order if it runs, and starts it on the same port. */
  async restart(): Promise<void> {
    await this.#end('SIGINT');
    const settings = {
      listen_addresses: '127.0.0.1',
      port: this.port,
      unix_socket_directories: '',
      ...this.settings,
    };
    const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const child = spawn(join(this.programs, 'postgres'), ['-D', this.directory, ...flags], {
      ...this.#account,
      cwd: this.directory,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let log = '';
    child.stderr.on('data', (chunk) => (log = (log + chunk).slice(-LOG_LENGTH)));
    const abandon = (): void => void child.kill('SIGQUIT');
    process.once('exit', abandon);
    child.once('exit', () => {
      process.off('exit', abandon);
      this.#child = undefined;
    });
    this.#child = child;
    await this.#until('select true as met').catch((cause: unknown) => {
      throw new Error(`PostgreSQL did not start:\n${log}`, { cause });
    });
  }

  /** Adds a synchronous standby: from then on a commit waits for it. */
  async addStandby(): Promise<PostgresServer> {
    const standby = await PostgresServer.start(this.settings, this);
    this.#standbys.push(standby);
    await this.#awaitStandbys('*');
    await this.#until("select true as met from pg_stat_replication where sync_state = 'sync'");
    return standby;
  }

  /** Goes on confirming commits without its standbys. */
  leaveStandbysBehind(): Promise<void> {
    return this.#awaitStandbys('');
  }

  /** Makes a standby the primary. Kill the old one first. */
  async promote(): Promise<void> {
    await this.#awaitStandbys('');
    await this.query('select pg_promote(false)');
    await this.#until('select not pg_is_in_recovery() as met');
  }

  async #awaitStandbys(names: '*' | ''): Promise<void> {
    await this.query(`alter system set synchronous_standby_names = '${names}'`);
    await this.query('select pg_reload_conf()');
  }

  async #fill(primary: PostgresServer | undefined): Promise<void> {
    const { directory } = this;
    if (this.#account) await chown(directory, this.#account.uid, this.#account.gid);
    const [program, ...flags] = primary
      ? ['pg_basebackup', '-d', primary.url, '--write-recovery-conf', '--checkpoint=fast']
      : ['initdb', '-U', USER, '--auth=trust', '--encoding=UTF8', '--no-locale'];
    const options = { ...this.#account, cwd: directory };
    await run(join(this.programs, program), ['-D', directory, '--no-sync', ...flags], options);
  }

  async #end(signal: NodeJS.Signals): Promise<void> {
    const child = this.#child;
    if (!child) return;
    child.kill(signal);
    await once(child, 'exit');
  }

  async #until(condition: string): Promise<void> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (this.#child && performance.now() < deadline) {
      const [row] = await this.query<{ met: boolean }>(condition).catch(() => []);
      if (row?.met) return;
      await delay(POLL_MS);
    }
    throw new Error(`PostgreSQL never answered true to: ${condition}`);
  }
}

/** `settings` are those of postgresql.conf. */
export function startPostgres(
  settings: Readonly<Record<string, string>> = {},
): Promise<PostgresServer> {
  return PostgresServer.start(settings);
}
