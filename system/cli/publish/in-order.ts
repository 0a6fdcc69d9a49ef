/** Stores batches up to the first that is refused, and yet lets them share appends and syncs. */
import type { Publication } from '../../../protocols/drafts.js';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import type { QueueFacts } from '../../../protocols/gateway.js';
import type { BatchItem, PublishResult } from '../../../protocols/messages.js';
import { OutcomeReader, type Outcomes } from '../../../protocols/outcomes.js';
import type { Client } from '../../api/client.js';

export interface KeyedBatch {
  readonly messages: readonly BatchItem[];
  readonly shardingKey: string | undefined;
}

export interface Outcome {
  readonly stored: readonly PublishResult[];
  /** Of the first batch that is not among `stored`. `OUTCOME_UNKNOWN` covers the later ones too. */
  readonly refusal?: SpillwayError | undefined;
}

/** Whether a shard that works could refuse this batch and take the next. */
function isJudged({ messages }: KeyedBatch, { deduplicationMode, retention }: QueueFacts): boolean {
  if (retention.maxBytes < Infinity) return true;
  if (deduplicationMode === 'keep_first' || deduplicationMode === 'keep_latest') return false;
  return messages.some(({ deduplicationKey }) => deduplicationKey !== undefined);
}

/** The first refusal, unless a shard has failed and another has gone on. */
function refusalOf({ refusals }: Outcomes, publications: number): SpillwayError {
  const [first, refusal] = refusals[0]!;
  const overtaken =
    refusals.length < publications - first ||
    refusals.slice(1).some(([, { code }]) => code === 'OUTCOME_UNKNOWN');
  return overtaken ? new SpillwayError('OUTCOME_UNKNOWN', refusal.message) : refusal;
}

export async function publishInOrder(
  { link }: Client,
  queue: string,
  batches: readonly KeyedBatch[],
): Promise<Outcome> {
  const { gate } = link.here;
  const facts = link.queue(queue);
  const publications: Publication[] = [];
  let unsent: SpillwayError | undefined;
  try {
    for (const { messages, shardingKey } of batches)
      publications.push(gate.admitBatch(facts, messages, shardingKey));
  } catch (error) {
    unsent = expected(error);
  }
  if (publications.length === 0) return { stored: [], refusal: unsent };
  const chained = batches.slice(0, -1).some((batch) => isJudged(batch, facts));
  const { outcomes } = await link
    .ask('router', { type: 'store', queue, publications, chained })
    .finally(() => gate.release(publications));
  const stored: PublishResult[] = [];
  const reader = new OutcomeReader(outcomes);
  for (const publication of publications) {
    if (reader.nextPublication())
      return { stored, refusal: refusalOf(outcomes, publications.length) };
    stored.push(...reader.nextResults(publication));
  }
  return { stored, refusal: unsent };
}
