import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const MIB = 2 ** 20;

function sizeMib(directory: string): number {
  const sizeOf = (name: string): number =>
    statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0;
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  return names.reduce((sum, name) => sum + sizeOf(name), 0) / MIB;
}

interface Gauge {
  readonly name: string;
  /** Growth that counts as noise, beside a tenth of the level. */
  readonly slack: number;
  read(directory: string): number;
}

export const GAUGES: readonly Gauge[] = [
  { name: 'heap MiB', slack: 2, read: () => process.memoryUsage().heapUsed / MIB },
  { name: 'resident MiB', slack: 16, read: () => process.memoryUsage.rss() / MIB },
  { name: 'descriptors', slack: 4, read: () => readdirSync('/dev/fd').length },
  { name: 'journals MiB', slack: 4, read: (directory) => sizeMib(`${directory}/data/queues`) },
  { name: 'index MiB', slack: 1, read: (directory) => sizeMib(`${directory}/data/index`) },
  { name: 'spill MiB', slack: 8, read: (directory) => sizeMib(`${directory}/spill`) },
];

/** The median of each quarter of a run. */
export function quarters(samples: readonly number[]): number[] {
  return [0, 1, 2, 3].map((quarter) => {
    const part = samples.slice(
      (samples.length * quarter) / 4,
      (samples.length * (quarter + 1)) / 4,
    );
    return part.sort((left, right) => left - right)[part.length >> 1]!;
  });
}

/** The first quarter is for warming up. */
export function levelsOff({ slack }: Gauge, [, second, , last]: readonly number[]): boolean {
  return last! <= second! * 1.1 + slack;
}
