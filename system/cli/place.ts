/** Which data directory a command is about, and its configuration if that was given. */
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Config } from '../../config/index.js';
import { Exit, Failure } from './failure.js';

export const DEFAULT_DATA_DIR = 'spillway-data';

export interface PlaceOptions {
  readonly config?: string | undefined;
  readonly dataDir?: string | undefined;
  readonly instance?: string | undefined;
  /** Of a server, or of a cluster's nodes. It takes the place of the others. */
  readonly url?: readonly string[] | undefined;
  readonly user?: string | undefined;
}

export interface Place {
  /** An absolute path. */
  readonly dataDir: string;
  /** With `dataDir` in it. */
  readonly config: Config | undefined;
}

/** Takes a path that is given as an argument for the option that it stands for. */
export async function withPath<Options extends PlaceOptions>(
  path: string | undefined,
  options: Options,
): Promise<Options> {
  if (path === undefined) return options;
  if (/^\w+:\/\//.test(path)) return { ...options, url: [path] };
  const status = await stat(path).catch(() => undefined);
  // It may be a URL with a password and without a scheme.
  if (!status && /:.*@/s.test(path)) return { ...options, url: [path] };
  if (!status) throw new Failure(Exit.usage, `There is no file or directory ${resolve(path)}.`);
  return { ...options, [status.isDirectory() ? 'dataDir' : 'config']: path };
}

async function isFile(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() ?? false;
}

export async function findPlace(options: PlaceOptions): Promise<Place> {
  if (options.url !== undefined) throw new Failure(Exit.usage, 'This command takes no URL.');
  if (options.config === undefined) {
    const dataDir = resolve(options.dataDir ?? DEFAULT_DATA_DIR);
    if (await isFile(dataDir)) {
      throw new Failure(Exit.usage, `${dataDir} is a file. Give a configuration with --config.`);
    }
    return { dataDir, config: undefined };
  }
  const { loadConfig } = await import('../../config/index.js');
  const config = await loadConfig(options.config, { instance: options.instance });
  const dataDir = resolve(options.dataDir ?? config.data_dir!);
  if (await isFile(dataDir))
    throw new Failure(Exit.usage, `${dataDir} is a file, not a data directory.`);
  return { dataDir, config: { ...config, data_dir: dataDir } };
}

export function noDataDirectory({ dataDir, config }: Place): Failure {
  if (config?.cluster) {
    const problem = "A cluster's queues are in PostgreSQL, and in no data directory.";
    return new Failure(Exit.unavailable, problem, 'Use the checks and the backups of PostgreSQL.');
  }
  return new Failure(
    Exit.unavailable,
    `There is no data directory at ${dataDir}.`,
    config
      ? 'It is made when a program, `spillway serve` or `spillway publish` first opens it.'
      : 'Name one with --data-dir DIR, or give its configuration with --config FILE.',
  );
}
