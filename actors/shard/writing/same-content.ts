import { isDeepStrictEqual } from 'node:util';
import { type Draft, PayloadKind } from '../../../protocols/drafts.js';
import { decodeValue } from '../../../protocols/values.js';

function bytesOf({ payload, payloadStart, payloadBytes }: Draft): Uint8Array {
  return payload.subarray(payloadStart, payloadStart + payloadBytes);
}

function samePayload(left: Draft, right: Draft): boolean {
  if (left.kind !== right.kind) return false;
  const [leftBytes, rightBytes] = [bytesOf(left), bytesOf(right)];
  if (Buffer.compare(leftBytes, rightBytes) === 0) return true;
  if (left.kind !== PayloadKind.value) return false;
  return isDeepStrictEqual(decodeValue(leftBytes), decodeValue(rightBytes));
}

function sameMetadata(left = '{}', right = '{}'): boolean {
  return left === right || isDeepStrictEqual(JSON.parse(left), JSON.parse(right));
}

/** The first field in which two messages differ. The order of an object's keys does not count. */
export function firstDifference(left: Draft, right: Draft): string | undefined {
  if (!samePayload(left, right)) return 'payload';
  if (!sameMetadata(left.metadata, right.metadata)) return 'metadata';
  if (left.routingKey !== right.routingKey) return 'routing key';
  if (left.shardingKey !== right.shardingKey) return 'sharding key';
  return undefined;
}
