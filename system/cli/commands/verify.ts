import { readdir } from 'node:fs/promises';
import { systemCodeOf } from '../../../protocols/errors.js';
import type { Claim } from '../../../protocols/ports.js';
import { formatBytes, printable, quote } from '../../../protocols/text.js';
import { isAlive, isLockName, lockDirectory, lockToWrite } from '../../adapters/directory-lock.js';
import { CATALOG } from '../../data-directory.js';
import { counted, formatRange } from '../../inspect/wording.js';
import { Exit, Failure } from '../failure.js';
import { toJson } from '../json-line.js';
import { findPlace, noDataDirectory, type PlaceOptions, withPath } from '../place.js';
import { isDataDirectory } from '../stored.js';
import { table } from '../table.js';
import { stdout } from '../terminal.js';
import { verifyDirectory } from '../verify/directory.js';
import type { Findings, LostIds, Verdict } from '../verify/findings.js';

interface Options extends PlaceOptions {
  readonly salvage?: boolean;
  readonly json?: boolean;
}

function describeLoss({ from, to, atEnd }: LostIds): string {
  return atEnd && from < to ? `from ${from} on (none above ${to})` : formatRange(from, to);
}

function describeDamage(findings: Findings): string[] {
  const { queue, shard, damage, lostIds, endUnknown, lostGroups, groupsInDoubt } = findings;
  if (damage.length === 0) return [];
  const places = damage.map(({ file, offset, unreadableBytes, problem }) => {
    const extent = unreadableBytes > 0 ? ` (${formatBytes(unreadableBytes)} unreadable)` : '';
    return `  ${printable(file)}, offset ${offset}: ${problem}${extent}`;
  });
  return [
    '',
    stdout.paint('bold', `Queue ${quote(queue)}, shard ${quote(shard)}:`),
    ...places,
    `  Lost ids: ${lostIds.map(describeLoss).join(', ') || (endUnknown ? 'unknown' : 'none')}`,
    ...(endUnknown ? ['  Messages may be lost: nothing tells where the journal ended.'] : []),
    ...lostGroups.map((name) => {
      const back = findings.recalledGroups.includes(name)
        ? ' A salvage gives it an earlier one.'
        : '';
      return `  The group ${quote(name)} has lost its place on this shard.${back}`;
    }),
    ...(groupsInDoubt
      ? [
          '  Any group that was created in a lost stretch is gone, unless another shard or the index has it.',
          "  Join such a group from 'start' before retention drops its backlog.",
        ]
      : []),
  ];
}

function conclude({ dataDir, damaged, shards, originals }: Verdict): string[] {
  if (!damaged) {
    const messages = shards.reduce((sum, shard) => sum + shard.messages, 0);
    return [
      `${stdout.paint('green', 'No damage')} in ${printable(dataDir)}: ${counted(messages, 'message')} checked.`,
    ];
  }
  if (!originals) {
    return [
      `${stdout.paint('red', 'Damaged:')} ${printable(dataDir)}. Nothing was changed.`,
      'Restore a backup, or add --salvage to keep all that is whole and give up the rest.',
    ];
  }
  return [
    `${stdout.paint('green', 'Salvaged.')} The damaged originals are in ${printable(originals)}.`,
    'Commits and seeks in the damaged places are lost too, so a group may be where it was before them.',
  ];
}

function describe(verdict: Verdict): string[] {
  const { shards, catalogDamaged } = verdict;
  const rows = shards.map(({ queue, shard, segments, messages, bytes, damage }) => [
    ...[queue, shard, segments, messages, formatBytes(bytes)],
    damage.length > 0 ? 'damaged' : 'whole',
  ]);
  const notes = [...verdict.notes, ...shards.flatMap((shard) => shard.notes)];
  return [
    ...table(['QUEUE', 'SHARD', '>SEGMENTS', '>MESSAGES', '>SIZE', 'STATE'], rows),
    ...shards.flatMap(describeDamage),
    '',
    ...(catalogDamaged
      ? [`${CATALOG} is damaged. Without it, a start with the same sharding writes it again.`]
      : []),
    ...notes.map((note) => `${stdout.paint('yellow', 'note:')} ${printable(note)}`),
    ...conclude(verdict),
  ];
}

/** One that cannot be written, such as a backup, is read without a lock unless it has one. */
async function lockToRead(dataDir: string): Promise<Pick<Claim, 'release'> | undefined> {
  try {
    return await lockDirectory(dataDir);
  } catch (error) {
    if (!['EACCES', 'EROFS'].includes(systemCodeOf(error) ?? '')) throw error;
    for (const name of (await readdir(dataDir)).filter(isLockName))
      if (await isAlive(dataDir, name)) return undefined;
    return { release: () => Promise.resolve() };
  }
}

export async function run(path: string | undefined, options: Options): Promise<void> {
  const place = await findPlace(await withPath(path, options));
  const { dataDir } = place;
  if (!(await isDataDirectory(dataDir))) throw noDataDirectory(place);
  const lock = await (options.salvage ? lockToWrite(dataDir) : lockToRead(dataDir));
  if (!lock) {
    const advice = 'Stop the program that runs there, or verify a copy made by `spillway backup`.';
    throw new Failure(Exit.unavailable, `${dataDir} is in use.`, advice);
  }
  const verdict = await verifyDirectory(dataDir, options.salvage ?? false).finally(() =>
    lock.release(),
  );
  if (verdict.damaged && !verdict.originals) process.exitCode = Exit.damaged;
  await stdout.print(options.json ? [toJson(verdict)] : describe(verdict));
}
