/** Every fixed limit and size, each with what raising it costs. docs/limits.md lists the public ones. */

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

// Configuration

/** Parsing blocks the event loop for a time that grows with the file. */
export const MAX_CONFIG_BYTES = MiB;
/** Names of queues, shards, spill clients and memory holders appear in every dump and label. */
export const MAX_NAME_LENGTH = 255;
/** A record keeps its bucket in 24 bits. */
export const MAX_BUCKET_COUNT = 2 ** 24 - 1;
/** Each shard adds an actor for every queue, and 16 characters to every cursor. */
export const MAX_SHARDS = 256;
/** Queues times shards. Each is an actor, a directory and a few KiB of heap. */
export const MAX_QUEUE_SHARDS = 20_000;
/** Below this, the buffers of one busy queue alone exceed the budget. */
export const MIN_MEMORY_LIMIT_BYTES = MiB;
/** More IOWorkers only queue up in front of Node's thread pool. */
export const MAX_IO_WORKERS = 64;
/** Node's timers overflow past this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

// Messages

/** The most that `max_message_size` may be, and the most in one batch. It is copied in one turn. */
export const MAX_BATCH_BYTES = 256 * MiB;
/** A batch is checked and laid out in one turn of the event loop. Also caps `poll_max_batch`. */
export const MAX_BATCH_MESSAGES = 100_000;
