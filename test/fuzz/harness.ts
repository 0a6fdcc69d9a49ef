import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Config, type ErrorCode, type Spillway, SpillwayError } from '../../system/index.js';
import { startOn } from '../../system/start.js';
import { CONFIG, FORMAT_1 } from '../fixtures/format-1.js';
import type { Directory } from '../simulation/world/directory.js';
import { File } from '../simulation/world/file.js';
import { DATA, World } from '../simulation/world/world.js';

/** Runs one case, and names its outcome. It throws if that is not allowed. */
export type Target = (seed: number) => Promise<string>;

/** The fixture without its index, by path in the simulated data directory. */
export const FILES: ReadonlyMap<string, Buffer> = new Map(
  readdirSync(FORMAT_1, { recursive: true, encoding: 'utf8' })
    .filter((name) => !name.startsWith('index') && statSync(join(FORMAT_1, name)).isFile())
    .sort()
    .map((name) => [join(DATA, name), readFileSync(join(FORMAT_1, name))]),
);

/** The code of a failure that has one of `codes`. Any other is thrown on. */
export function codeOf(error: unknown, ...codes: ErrorCode[]): string {
  if (error instanceof SpillwayError && codes.includes(error.code)) return error.code;
  throw error;
}

/** Runs `work` on a simulated machine, where a wait for nothing ends at once. */
export async function simulated(
  seed: number,
  work: (world: World) => Promise<string>,
): Promise<string> {
  using world = new World(seed);
  let settled = false;
  const outcome = work(world);
  void Promise.allSettled([outcome]).then(() => (settled = true));
  assert(await world.loop.run(() => settled, 60_000), 'it hangs');
  return await outcome;
}

/** Starts on these files, calls `use`, and closes. No actor may crash. */
export async function withSystem<Result>(
  world: World,
  files: ReadonlyMap<string, Buffer>,
  use: (system: Spillway) => Promise<Result>,
  config: Config = CONFIG,
): Promise<Result> {
  for (const [path, content] of files) {
    const file = new File();
    file.write(content, 0);
    world.disk.makeNow(dirname(path));
    (world.disk.find(dirname(path)) as Directory).link(basename(path), file);
  }
  const crashes: string[] = [];
  const error = (fields: object, message: string): void => {
    if (message.includes(' crashed: '))
      crashes.push((fields as { stack?: string }).stack ?? message);
  };
  const logger = { info: () => undefined, warn: () => undefined, error };
  try {
    await using system = await startOn(world.ports, { ...config, data_dir: DATA }, { logger });
    return await use(system);
  } finally {
    assert(crashes.length === 0, crashes[0]);
  }
}
