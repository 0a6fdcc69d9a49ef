/**
 * Most requests are publishes and commits. MessagePack takes several times as long over a map as
 * over a list, so these two travel as lists, with a number in place of their addressee and type.
 */
import { z } from 'zod';
import { countSchema as count, listOf, verify } from '../../../protocols/check.js';
import { invalidRequest } from '../../../protocols/errors.js';
import type { Commit, Offset } from '../../../protocols/groups.js';
import type { Store } from '../../../protocols/router.js';
import type { BodyReader, BodyWriter } from './frame.js';
import { packedPublicationsSchema, packPublications, unpackPublications } from './publications.js';

export const ShortForm = { store: 1, commit: 2 } as const;

export const shortText = z.string().max(100);

const originSchema = z.tuple([shortText, count.min(1), count, count, count.optional()]);
const storeSchema = z.tuple([
  z.string(),
  packedPublicationsSchema,
  originSchema.optional(),
  z.boolean().optional(),
]);

export function packStore(store: Store, body: BodyWriter): unknown[] {
  const { queue, publications, origin, chained } = store;
  return [
    queue,
    packPublications(publications, body),
    origin && [origin.producer, origin.sequence, origin.settled, origin.turn, origin.ageMs],
    chained,
  ];
}

export interface StoreReading {
  readonly bucketOf: (shardingKey: string) => number;
  /** Goes before each producer's name, so that no user can pass for another's. */
  readonly producerPrefix: string;
}

export function unpackStore(given: unknown, body: BodyReader, reading: StoreReading): Store {
  verify(storeSchema, given, 'event');
  const [queue, packed, from, chained] = given as z.output<typeof storeSchema>;
  // Only a redrive may address a message to one group.
  if (packed[3] !== undefined) throw invalidRequest('event', 'a publish has no audience');
  const origin = from && {
    producer: reading.producerPrefix + from[0],
    sequence: from[1],
    settled: from[2],
    turn: from[3],
    ageMs: from[4],
  };
  const publications = unpackPublications(packed, body, reading.bucketOf);
  return { type: 'store', queue, publications, origin, chained };
}

const commitSchema = z.tuple([
  shortText,
  listOf(listOf(count).min(3)),
  count.optional(),
  z.number().nonnegative().optional(),
]);

export function packCommit({ member, offsets, placing, stampMs }: Commit): unknown[] {
  return [member, offsets.map(packOffset), placing, stampMs];
}

export function unpackCommit(given: unknown): Commit {
  verify(commitSchema, given, 'event');
  const [member, offsets, placing, stampMs] = given as z.output<typeof commitSchema>;
  return { type: 'commit', member, offsets: offsets.map(unpackOffset), placing, stampMs };
}

function packOffset({ partition, epoch, position, done }: Offset): number[] {
  return done ? [partition, epoch, position].concat(done) : [partition, epoch, position];
}

function unpackOffset(packed: readonly number[]): Offset {
  const done = packed.length > 3 ? packed.slice(3) : undefined;
  return { partition: packed[0]!, epoch: packed[1]!, position: packed[2]!, done };
}
