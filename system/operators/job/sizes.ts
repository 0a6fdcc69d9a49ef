import {
  KiB,
  MAX_RUN_BLOCK_BYTES,
  MAX_CHANNEL_BLOCK_BYTES,
  MIN_RUN_BLOCK_BYTES,
} from '../../../protocols/limits.js';
import type { Sizes } from './budget.js';

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

function blockBytesNear(sizeBytes: number, mostBytes: number): number {
  return clamp(2 ** Math.floor(Math.log2(sizeBytes)), MIN_RUN_BLOCK_BYTES, mostBytes);
}

/** Small blocks, since a merge or a partitioning holds hundreds. */
export function operatorSizes(limitBytes: number): Sizes {
  const blockBytes = blockBytesNear(limitBytes / 1024, MAX_RUN_BLOCK_BYTES);
  return { blockBytes, floorBytes: Math.min(16 * blockBytes, limitBytes / 16) };
}

/** Large blocks, since it holds few, and a low floor, since a server may have many channels. */
export function channelSizes(limitBytes: number): Sizes {
  return {
    blockBytes: blockBytesNear(limitBytes / 64, MAX_CHANNEL_BLOCK_BYTES),
    floorBytes: 16 * KiB,
  };
}
