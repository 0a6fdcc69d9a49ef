/** Stands in for protocols/limits.ts, so that a few hundred small messages reach every path. */
export * from '../../protocols/limits.js';

export const MIN_MEMORY_LIMIT_BYTES = 1024;
export const MAX_POLL_BYTES = 4096;
export const MAX_WOKEN_BLIND = 1;
export const MAX_SURVEY_BYTES = 48;
export const MAX_OPEN_FILES = 8;
export const RESERVE_BYTES = 4096;
export const BLOCK_BYTES = 1024;
export const MAX_FRAME_MESSAGES = 4;
export const GROUP_COMMIT_BYTES = 2048;
export const MIN_SEGMENT_BYTES = 2048;
export const MAX_SEGMENT_BYTES = 12_288;
export const ID_LEASE = 64;
export const BACKUP_CHUNK_BYTES = 2048;
export const DISK_CACHE_BYTES = 8192;
export const READ_AHEAD_BYTES = 2048;
export const MAX_RECENT_KEYS = 8;
export const RUN_FAN_IN = 3;
export const MAX_EXTENT_BYTES = 2048;
export const MIN_PART_BYTES = 4096;
