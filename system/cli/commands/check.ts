import { Document, visit } from 'yaml';
import { examineFile } from '../../../config/index.js';
import { cutPartitions } from '../../../config/partitions.js';
import type { Settings } from '../../../config/settings.js';
import { expected } from '../../../protocols/errors.js';
import { printable } from '../../../protocols/text.js';
import { keeperOf, nextCatalog } from '../../catalog.js';
import { counted, formatRange, formatRuns } from '../../inspect/wording.js';
import { lapsesOf, readCertificate } from '../../net/server/certificate.js';
import { effectiveConfig } from '../effective-config.js';
import { toJson } from '../json-line.js';
import { readCatalog } from '../stored.js';
import { table } from '../table.js';
import { stdout } from '../terminal.js';

interface Options {
  readonly instance?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

export async function run(file: string, { instance, json, quiet }: Options): Promise<void> {
  const { config, settings } = await examineFile(file, { instance });
  await checkAgainstData(settings);
  if (quiet) return;

  const { layout, ignored, queues } = settings;
  const warnings = [...settings.warnings, ...(await certificateWarnings(settings))];
  const effective = effectiveConfig(config, settings);
  const partitions = cutPartitions(layout).map((partition) => ({
    ...partition,
    shard: layout.shards[partition.shard]!.name,
  }));
  if (json) return stdout.print([toJson({ config: effective, ignored, warnings, partitions })]);

  const shardRows = layout.shards.map(({ name, buckets }) => [
    name,
    buckets.reduce((count, [from, to]) => count + to - from + 1, 0),
    buckets.map(([from, to]) => formatRange(from, to)).join(', '),
    formatRuns(partitions.filter(({ shard }) => shard === name).map(({ id }) => id)),
  ]);
  const partitionRows = partitions.map(({ id, shard, from, to }) => [
    id,
    shard,
    formatRange(from, to),
  ]);
  const counts = [
    counted(queues.size, 'queue'),
    counted(layout.shards.length, 'shard'),
    counted(partitions.length, 'partition'),
  ];
  await stdout.print([
    ...section('Effective configuration', toYaml(effective)),
    ...section('Bucket map', table(['SHARD', '>COUNT', 'BUCKETS', 'PARTITIONS'], shardRows)),
    ...section('Partitions', table(['>PARTITION', 'SHARD', 'BUCKETS'], partitionRows)),
    ...section('Ignored keys', ignored.map(printable)),
    ...warnings.map((warning) => `${stdout.paint('yellow', 'warning:')} ${printable(warning)}`),
    `${stdout.paint('green', `${printable(file)} is valid:`)} ${counts.join(', ')}.`,
  ]);
}

/** Throws what a start would, if the data that exists was made with other settings. */
async function checkAgainstData(settings: Settings): Promise<void> {
  nextCatalog(await readCatalog(settings.dataDir), settings, keeperOf(settings.dataDir));
}

/** They are no errors, since the files may be only on the machine that is to run it. */
async function certificateWarnings({ tls }: Settings): Promise<string[]> {
  try {
    return tls ? lapsesOf(await readCertificate(tls), Date.now()) : [];
  } catch (error) {
    return [expected(error).message];
  }
}

function section(title: string, lines: readonly string[]): string[] {
  if (lines.length === 0) return [];
  return [stdout.paint('bold', title), ...lines.map((line) => `  ${line}`), ''];
}

function toYaml(config: object): string[] {
  const document = new Document(config, { aliasDuplicateObjects: false });
  visit(document, {
    Pair(_, { key, value }) {
      const short = /^(buckets|wal|metrics_enabled|disabled_filters_by|permissions|spaces)$/;
      if (short.test(String(key))) Object.assign(value as object, { flow: true });
    },
  });
  return document
    .toString({ lineWidth: 0, blockQuote: false })
    .trimEnd()
    .split('\n')
    .map(printable);
}
