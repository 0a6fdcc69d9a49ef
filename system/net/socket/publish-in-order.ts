/** Stores batches up to the first that is refused, and yet lets them share appends and syncs. */
import type { QueueSettings } from '../../../config/settings.js';
import { findQueue } from '../../../config/topology.js';
import { expected } from '../../../protocols/errors.js';
import type { PublishResult } from '../../../protocols/messages.js';
import type { Spillway } from '../../api/spillway.js';
import type { Publish, Published, StoredBatch, WireBatch, WireError } from './events.js';

/** Whether a shard that works could refuse this batch and take the next. */
function isJudged(
  { messages }: WireBatch,
  { deduplicationMode, retention }: QueueSettings,
): boolean {
  if (retention.maxBytes < Infinity) return true;
  if (deduplicationMode === 'keep_first' || deduplicationMode === 'keep_latest') return false;
  return messages.some(({ deduplicationKey }) => deduplicationKey !== undefined);
}

function summarize(results: readonly PublishResult[]): StoredBatch {
  const duplicates: number[] = [];
  results.forEach(({ duplicate }, index) => duplicate && duplicates.push(index));
  return { shard: results[0]!.shard, ids: results.map(({ id }) => id), duplicates };
}

function refusalOf(error: unknown, later: readonly PromiseSettledResult<unknown>[]): WireError {
  const { code, message } = expected(error);
  // A shard has failed, and another has gone on.
  const overtaken = later.some(
    (one) => one.status === 'fulfilled' || expected(one.reason).code === 'OUTCOME_UNKNOWN',
  );
  return { code: overtaken ? 'OUTCOME_UNKNOWN' : code, message };
}

export async function publishInOrder(
  spillway: Spillway,
  { queue, batches }: Publish,
): Promise<Published> {
  const handle = spillway.queue(queue);
  const { settings } = findQueue(spillway.system.topology, queue);
  const sent: Promise<PublishResult[]>[] = [];
  let refused = false;
  for (const batch of batches) {
    const storing = handle.publishBatch(batch.messages, { shardingKey: batch.shardingKey });
    const settled = storing.catch(() => (refused = true));
    sent.push(storing);
    // One microtask shows a refusal at the call, and does not end the tick's bundle.
    await (isJudged(batch, settings) ? settled : Promise.resolve());
    if (refused) break;
  }
  const outcomes = await Promise.allSettled(sent);
  const stored: StoredBatch[] = [];
  for (const outcome of outcomes) {
    if (outcome.status === 'fulfilled') stored.push(summarize(outcome.value));
    else
      return {
        type: 'published',
        stored,
        refusal: refusalOf(outcome.reason, outcomes.slice(stored.length + 1)),
      };
  }
  return { type: 'published', stored };
}
