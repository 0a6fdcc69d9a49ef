/** Turns `sharding` into a layout in which every bucket has exactly one shard. */
import { MAX_QUEUE_SHARDS, MAX_SHARDS } from '../protocols/limits.js';
import { quote } from '../protocols/text.js';
import type { Report } from './report.js';
import { orchestrator, sharding, type ShardingConfig } from './schema/native.js';
import type { BucketRange, Layout, ShardLayout } from './settings.js';
import { closest, find, itemsOf, type Node } from './tree.js';
import { valueOf } from './values.js';

export const DEFAULT_BUCKET_COUNT = 3000;
const DEFAULT_SHARD = 'core-1';
const DEFAULT_PARTITIONS = 10;

/** One item of a shard's `buckets`. */
interface Claim {
  readonly shard: string;
  readonly index: number;
  readonly from: number;
  readonly to: number;
}

export function layoutOf(config: ShardingConfig = {}, partitions?: number): Layout {
  const claims = claimsOf(config);
  const bucketCount = bucketCountOf(config, claims);
  const shards: ShardLayout[] =
    claims.length > 0 ? shardsOf(claims) : [{ name: DEFAULT_SHARD, buckets: [[1, bucketCount]] }];
  const fitting = Math.min(bucketCount, Math.max(DEFAULT_PARTITIONS, countRuns(shards)));
  return { bucketCount, shards, partitions: partitions ?? fitting };
}

export function checkLayout(root: Node, report: Report): void {
  const written = find(root, 'sharding');
  const config = written ? valueOf(written, sharding) : {};
  if (!config || !checkCoverage(config, closest(root, 'sharding', 'routing'), report)) return;

  const partitionsNode = find(root, 'orchestrator', 'partitions');
  const { bucketCount, shards, partitions } = layoutOf(
    config,
    valueOf(partitionsNode, orchestrator.shape.partitions),
  );
  if (shards.length > MAX_SHARDS) {
    report.add(
      closest(root, 'sharding', 'routing'),
      `makes ${shards.length} shards. Use at most ${MAX_SHARDS}.`,
    );
  }
  const queueCount = itemsOf(find(root, 'queues')).length;
  if (queueCount * shards.length > MAX_QUEUE_SHARDS) {
    report.add(
      closest(root, 'queues'),
      `queues times shards is ${queueCount} × ${shards.length}. Keep it within ${MAX_QUEUE_SHARDS}.`,
    );
  }
  const runs = countRuns(shards);
  if (partitionsNode && (partitions < runs || partitions > bucketCount)) {
    report.add(
      partitionsNode,
      `must be from ${runs} (one for each unbroken run of a shard's buckets) to ${bucketCount} ` +
        `(one for each bucket); it is ${partitions}.`,
    );
  }
}

/** Whether the map gives out every bucket once. */
function checkCoverage(config: ShardingConfig, routing: Node, report: Report): boolean {
  const claims = claimsOf(config);
  const bucketCount = bucketCountOf(config, claims);
  let sound = true;
  function refuse(claim: Claim | undefined, problem: string): void {
    report.add(claim ? closest(routing, claim.shard, 'buckets', claim.index) : routing, problem);
    sound = false;
  }
  function refuseGap(from: number, to: number): void {
    if (from > to) return;
    refuse(undefined, `no shard has ${describe(from, to)}. ${adviceOnGap(config, from, to)}`);
  }

  const backward = claims.filter(({ from, to }) => from > to);
  for (const claim of backward) {
    refuse(
      claim,
      `[${claim.from}, ${claim.to}] runs backwards. Write [${claim.to}, ${claim.from}].`,
    );
  }
  if (!sound || claims.length === 0) return sound;

  let furthest: Claim | undefined;
  for (const claim of claims) {
    const covered = furthest?.to ?? 0;
    refuseGap(covered + 1, Math.min(claim.from - 1, bucketCount));
    if (furthest && claim.from <= covered) {
      const shared = describe(claim.from, Math.min(claim.to, covered));
      const owners =
        claim.shard === furthest.shard
          ? `twice to ${quote(claim.shard)}`
          : `to both ${quote(furthest.shard)} and ${quote(claim.shard)}`;
      refuse(claim, `the map gives ${shared} ${owners}. Give each bucket once.`);
    }
    if (claim.to > bucketCount) {
      const excess = describe(Math.max(claim.from, bucketCount + 1), claim.to);
      refuse(
        claim,
        `bucket_count is ${bucketCount}, which leaves no ${excess}. Change one of the two.`,
      );
    }
    if (claim.to > covered) furthest = claim;
  }
  refuseGap((furthest?.to ?? 0) + 1, bucketCount);
  return sound;
}

function adviceOnGap({ routing = {} }: ShardingConfig, from: number, to: number): string {
  const meantAsRange = Object.values(routing).some(
    ({ buckets }) => buckets.length === 2 && buckets[0] === from - 1 && buckets[1] === to + 1,
  );
  const pair = `[${from - 1}, ${to + 1}]`;
  return meantAsRange
    ? `${pair} is two buckets; the range is [${pair}].`
    : 'Give every bucket to a shard.';
}

function describe(from: number, to: number): string {
  return from === to ? `bucket ${from}` : `buckets ${from}-${to}`;
}

/** In order of their first bucket. */
function claimsOf({ routing = {} }: ShardingConfig): Claim[] {
  const claims = Object.entries(routing).flatMap(([shard, { buckets }]) =>
    buckets.map((item, index) => {
      const [from, to] = typeof item === 'number' ? [item, item] : item;
      return { shard, index, from, to };
    }),
  );
  return claims.sort((first, second) => first.from - second.from);
}

function bucketCountOf(config: ShardingConfig, claims: readonly Claim[]): number {
  const highest = claims.reduce((most, { to }) => Math.max(most, to), 0);
  return config.bucket_count ?? (highest || DEFAULT_BUCKET_COUNT);
}

function shardsOf(claims: readonly Claim[]): ShardLayout[] {
  const runsByShard = new Map<string, BucketRange[]>();
  for (const { shard, from, to } of claims) {
    const runs = runsByShard.get(shard) ?? [];
    const last = runs.at(-1);
    if (last?.[1] === from - 1) runs[runs.length - 1] = [last[0], to];
    else runs.push([from, to]);
    runsByShard.set(shard, runs);
  }
  const shards = [...runsByShard].map(([name, buckets]) => ({ name, buckets }));
  return shards.sort((first, second) => (first.name < second.name ? -1 : 1));
}

function countRuns(shards: readonly ShardLayout[]): number {
  return shards.reduce((count, { buckets }) => count + buckets.length, 0);
}
