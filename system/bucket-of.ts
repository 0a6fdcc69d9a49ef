import { z } from 'zod';
import { bucketOfKey } from '../protocols/buckets.js';
import { check } from '../protocols/check.js';
import { MAX_BUCKET_COUNT } from '../protocols/limits.js';

const bucketCountSchema = z.int().min(1).max(MAX_BUCKET_COUNT);

/** The bucket of a sharding key, from 1 to `bucketCount`. It is the one that vshard computes. */
export function bucketOf(key: string, bucketCount = 3000): number {
  return bucketOfKey(check(z.string(), key, 'key'), check(bucketCountSchema, bucketCount, 'count'));
}
