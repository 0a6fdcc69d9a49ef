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
/** Each shard adds an actor for every queue, and 22 characters to every cursor. */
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
/** A record keeps a key's length in 16 bits. */
export const MAX_KEY_BYTES = 8 * KiB;
/** In a larger payload, a list is checked only up to an item of a wrong type: zod takes 500 bytes for each mistake. */
export const MAX_EXPLAINED_BYTES = 16 * KiB;
/** Metadata sits with the keys, which every filtered scan walks. */
export const MAX_METADATA_BYTES = 256 * KiB;
/** Checking and encoding a value recurse once for each level. */
export const MAX_VALUE_DEPTH = 200;
/** A filter is tried against the Bloom filter of every block, key by key. */
export const MAX_FILTER_KEYS = 10_000;
/** A poll stops adding messages at this size. Its reply is outside the memory budget. */
export const MAX_POLL_BYTES = 4 * MiB;
/** A scan that has copied this much is delivered before others start. Thousands may hold less. */
export const BULKY_SCAN_BYTES = 16 * KiB;
/** Each poll that waits for a fuller batch has copies of its own. Past this in all, one returns early. */
export const MAX_SHORT_POLLS_BYTES = 8 * MAX_POLL_BYTES;
/** An object or metadata counts this many times its size in a poll. Decoded, it takes more still. */
export const DECODED_WEIGHT = 4;
/** After this much of them, an actor looks whether it has to give way. It takes up to a millisecond. */
export const DECODING_STEP_BYTES = 32 * KiB;
/** Unacknowledged messages. Each holds about 500 bytes of heap besides its content. */
export const MAX_IN_FLIGHT_MESSAGES = 250_000;
/** Unacknowledged content may take half the budget, and at least this. */
export const MIN_IN_FLIGHT_BYTES = 32 * MiB;
/** Publishes that travel as one event. More would lengthen the Router's turn. */
export const MAX_BUNDLE_MESSAGES = 2048;

/** How long an iterator's poll waits for a first message. Each return costs one more poll. */
export const PATIENT_POLL_MS = 5000;
/** Such a poll waits this much longer for each other one that sleeps, and each shard. */
export const IDLE_SCAN_SPACING_MS = 0.1;
/** Up to this many sleeping polls with filters all wake for a publish. Finding out which should costs more. */
export const MAX_WOKEN_BLIND = 4;
/** A poll with more keys or partitions wakes for every publish. Each is listed anew whenever it sleeps. */
export const MAX_WATCHED_TRAITS = 256;
/** Keys that one look at new messages reports. The Router goes through them in one turn. */
export const MAX_SURVEY_BYTES = 256 * KiB;
/** Batches that one request may bring a reader with a backlog. Together they are one poll's bytes. */
export const MAX_READ_AHEAD_BATCHES = 16;
/** A reader gives back those that it has not taken by then. */
export const READ_AHEAD_MS = 100;
/** Waiting messages that a worker asks about at once, to learn whether they are still retained. */
export const MAX_SIFTED_MESSAGES = 1000;
/** How often it asks that about messages that wait for a retry. */
export const RETRY_SIFT_MS = 1000;

// Groups

/** Each is an actor, and stands in the opening of every segment of its queue. */
export const MAX_GROUPS = 10_000;
/** A rebalance and a check of the sync timeouts each visit every member of a group. */
export const MAX_MEMBERS = 10_000;
/** The default of `maxProcessingTime`. */
export const MAX_PROCESSING_MS = 5 * 60_000;
/** Syncs for each `sync_timeout`: two may be late. */
export const SYNCS_PER_TIMEOUT = 3;
/** Members and handlers are timed in ticks, so a timeout comes at most two ticks late. */
export const TICKS_PER_TIMEOUT = 10;
export const MAX_TICK_MS = 1000;
/** What one `consume` reads ahead of its handlers. Past it, only idle partitions are read. */
export const PREFETCH_BYTES = 8 * MiB;
/** The part of an error's text that a dead letter keeps. */
export const MAX_ERROR_LENGTH = 2000;

// Other processes

/** One event on the wire: the largest batch, with room for its envelope. It is decoded in one turn. */
export const MAX_WIRE_BYTES = MAX_BATCH_BYTES + 16 * MiB;
/** A request without its messages' content. Decoded, it can take fifty times its size. */
export const MAX_REQUEST_HEAD_BYTES = 4 * MiB;
/** Each is a descriptor of the host's: at `listen`, and on the data directory's socket. */
export const MAX_CONNECTIONS = 1024;
export const MAX_LOCAL_CONNECTIONS = 64;
/** Unanswered requests of one connection, polls aside. At this many it is not read. */
export const MAX_CONNECTION_REQUESTS = 256;
/** Open polls of one connection, and its memberships. Each holds a few KiB. */
export const MAX_SESSION_READERS = 10_000;
/** Publishes that wait to be stored, of one connection and of all. Past either, each has one more. */
export const MAX_INTAKE_BYTES = 2 * MiB;
export const MAX_TOTAL_INTAKE_BYTES = 16 * MiB;
/** What a connection may have waiting however much the others have, so that they cannot slow a light one. */
export const LIGHT_INTAKE_BYTES = MAX_TOTAL_INTAKE_BYTES / MAX_CONNECTIONS;
/** What one connection's polls may have found and the network not yet taken. */
export const MAX_OUTLET_BYTES = 4 * MAX_POLL_BYTES;
/** The same for all clients. Past it, the next bounds each poll, and what waits for each network. */
export const MAX_TOTAL_OUTLET_BYTES = 4 * MAX_OUTLET_BYTES;
export const CROWDED_OUTLET_BYTES = 512 * KiB;
/** How long a peer may take to say who it is, and a client waits to be greeted. */
export const HANDSHAKE_TIMEOUT_MS = 10_000;
/** How often the server pings. Silence is counted in these ticks, so a blocked loop adds one. */
export const HEARTBEAT_MS = 2500;
/** The silence after which a client connects anew, and after which the server drops a client. */
export const SERVER_SILENCE_MS = 10_000;
export const CLIENT_SILENCE_MS = 30_000;
/** How long closing waits for the handlers of other processes' workers. */
export const DRAIN_MS = 10_000;
/** The default of `retryTimeout`, and its maximum, which has to stay below `PRODUCER_MEMORY_MS`. */
export const RETRY_TIMEOUT_MS = 30_000;
export const MAX_RETRY_TIMEOUT_MS = 5 * 60_000;
/** Unanswered events with publishes that a client has on the wire. A shard keeps a receipt of each. */
export const PRODUCER_WINDOW = 1024;
/** A shard remembers this many clients, and more while they are younger than this, up to the last. */
export const MIN_PRODUCERS = 128;
export const PRODUCER_MEMORY_MS = 10 * 60_000;
/** Each stands in the opening of every segment. */
export const MAX_PRODUCERS = 4096;
/** Wrong passwords for one user from one address that cost no time. The next waits then double. */
export const FREE_LOGIN_FAILURES = 3;
export const MAX_LOGIN_DELAY_MS = 5000;

// HTTP

/** A publish in JSON, with room for 16 MiB in base64. It is parsed in one turn. */
export const MAX_JSON_BODY_BYTES = 24 * MiB;
/** Bodies that are being received, on all connections. One that is alone may be larger. */
export const MAX_RECEIVING_BYTES = 64 * MiB;
/** Replies that wait for their turn or for the network, on all connections. Past it, heavy ones are refused. */
export const MAX_SENDING_BYTES = 2 * MAX_TOTAL_OUTLET_BYTES;
/** A larger body or reply waits for its turn to be parsed or printed. A crowded poll stays within it. */
export const HEAVY_BODY_BYTES = CROWDED_OUTLET_BYTES;
/** Such a body is never refused for the sake of others. Each connection can hold one. */
export const SMALL_BODY_BYTES = 64 * KiB;
/** Requests of one connection that wait behind the one being served. Each can hold a small body. */
export const MAX_PIPELINED_REQUESTS = 16;
/** Between two requests. Proxies reuse a connection for a minute, and fail a request if it has closed. */
export const KEEP_ALIVE_MS = 75_000;
/** The ended members of one user whose errors name the cause. */
export const MAX_ENDED_MEMBERS = 1000;
/** A body or a reply has this long, and a second more for each step. It holds memory meanwhile. */
export const TRANSFER_GRACE_MS = 10_000;
export const TRANSFER_STEP_BYTES = 256 * KiB;

// Between nodes

/** How long a shard that is handed over may take to finish its work, before that is cut short. */
export const HAND_OVER_MS = 5000;
/** How often a node asks for the sizes of other nodes' shards, of a queue that has `max_bytes`. */
export const SIZE_GOSSIP_MS = 250;
/** A node's local copies of blocks that have left RAM. Also at most a quarter of the spill quota. */
export const MAX_COLD_BYTES = 5 * GiB;
/** A shard's copies that wait for the disk, and so are still in RAM. Past it, none is made. */
export const MAX_COLD_WRITE_BYTES = 16 * MiB;

// Runtime

/** Requests that one actor has taken and not answered, its mailbox included. */
export const MAX_OPEN_REQUESTS = 262_144;
/** The actors give the event loop back after this long, or this many events. */
export const MAX_TURN_MS = 1;
export const MAX_TURN_EVENTS = 4096;
/** How long requests are served in their own ticks. Completions of I/O, ours too, wait meanwhile. */
export const MAX_TICKS_MS = 0.25;
/** How often a system under a host's actor checks that the host has not stopped it. */
export const HOST_PROBE_MS = 100;

// Files

/** Descriptors that the IOWorkers keep open, together. They count against the host's `ulimit -n`. */
export const MAX_OPEN_FILES = 24;
/** Operations that one actor has in Node's thread pool, which the host shares. */
export const POOL_SLOTS = 2;
/** A larger write or read would hold the event loop for too long even on a fast disk. */
export const MAX_INLINE_BYTES = 256 * KiB;
/** A small write or read that takes longer is slow, and the next ones go to the thread pool. */
export const SLOW_TRANSFER_MS = 2;
/** One that holds the event loop for longer is logged. */
export const LOGGED_STALL_MS = 1000;
/** Work may meet the same failure at every append. It is logged only this often. */
export const REPEAT_WARNING_MS = 10_000;
/** How often the owner of a data directory looks whether it is still there. */
export const LOCK_CHECK_MS = 250;
/** Disk that is given up when the disk is full, so that commits and trimming go on. */
export const RESERVE_BYTES = MiB;

// Journal

/** The unit of caching, reading and indexing. Larger blocks make a rare filter read more. */
export const BLOCK_BYTES = 128 * KiB;
/** A reader walks a frame's records from the first. */
export const MAX_FRAME_MESSAGES = 1024;
/** One append takes publishes up to these sizes. It is laid out in one turn. */
export const GROUP_COMMIT_BYTES = MiB;
export const GROUP_COMMIT_MESSAGES = 2048;
/** A segment is an eighth of its queue, within these sizes. Disk is freed a segment at a time. */
export const MIN_SEGMENT_BYTES = MiB;
export const MAX_SEGMENT_BYTES = 32 * MiB;
/** How long an append waits for its sync to start in `wal.mode: write`. */
export const SYNC_DELAY_MS = 500;
/** A shard begins no segment while two or more unsynced ones would take longer than this to sync. */
export const MAX_SYNC_BACKLOG_MS = 1000;
/** Segments that are replayed, and blocks that are loaded past the budget, at the same time. */
export const READ_SLOTS = 4;
/** Ids that one sync of the head file reserves. A crash skips those that were left. */
export const ID_LEASE = 2 ** 24;
/** Ids that a backup or a promoted standby skips, to stay clear of its source's later ones. Ids end at 2^48. */
export const BACKUP_ID_GAP = 2 ** 36;
/** A backup copies this much at a time, outside the memory budget. */
export const BACKUP_CHUNK_BYTES = MiB;
/** Blocks that a shard with `storage: disk` keeps in RAM, for all its readers. */
export const DISK_CACHE_BYTES = 4 * MiB;
/** How far a sequential reader's blocks are loaded ahead of it. */
export const READ_AHEAD_BYTES = 4 * BLOCK_BYTES;
/** Deduplication keys that a shard collects in RAM before it writes them as one run. */
export const MAX_RECENT_KEYS = 65_536;
/** Runs of one size that are merged into one. More make lookups slower and merges rarer. */
export const RUN_FAN_IN = 6;

// PostgreSQL

/** Connections of one node to one database. Each is a process there, of its `max_connections`. */
export const DATABASE_CONNECTIONS = 8;
/** A silent host holds up the search for the primary for this long. */
export const CONNECT_TIMEOUT_MS = 3000;
/** A statement without an answer is taken for lost after this long, and a large one later. */
export const STATEMENT_TIMEOUT_MS = 5000;
/** Requests wait this long for a database to come back, and hold their memory meanwhile. */
export const OUTAGE_MS = 10_000;
/** A take-over waits this long for the former owner's statements, and then ends their sessions. */
export const EVICT_AFTER_MS = 200;
/** Index entries that one statement loads or deletes. A batch is outside the memory budget. */
export const INDEX_BATCH_ROWS = 2000;
export const INDEX_BATCH_BYTES = 4 * MiB;

// Spilling and memory

/** A blob is checksummed in one turn, and read into one Buffer. */
export const MAX_BLOB_BYTES = GiB;
/** A client's blobs are listed in one Map, at about 150 bytes each. */
export const MAX_CLIENT_BLOBS = 10_000_000;
export const MAX_BLOB_ID_LENGTH = 1024;
/** Neighbouring blobs are written or read as one extent up to this size. */
export const MAX_EXTENT_BYTES = 256 * KiB;
/** A part is a quarter of its client's blobs, and at least this. Disk is freed a part at a time. */
export const MIN_PART_BYTES = 4 * MiB;
/** A part that stays less than half used for this long has its blobs moved, and is deleted. */
export const SPARSE_PART_MS = 1000;
/** The share of the limit at which the yellow zone ends. */
export const GREEN_PERCENT = 50;
/** How often holders are asked again while the yellow zone lasts. */
export const PRESSURE_REPEAT_MS = 100;
/** Buffers that were given back are kept from the collector for up to this long, and stay resident. */
export const SPARE_HOLD_MS = 5000;
/** A reservation that does not fit waits this long for others to give memory back. */
export const RESERVE_TIMEOUT_MS = 5000;

// Operators

/** An item or a key is encoded in one turn, and lies whole in one block. */
export const MAX_ITEM_BYTES = 256 * MiB;
/** Operators give the event loop back after this long. Each pause costs a turn of the loop. */
export const OPERATOR_SLICE_MS = 2;
/** A run's blocks are 1/1024 of the budget, within these sizes. Larger ones lower the fan-in. */
export const MIN_RUN_BLOCK_BYTES = 8 * KiB;
export const MAX_RUN_BLOCK_BYTES = 256 * KiB;
/** A channel's are 1/64 of the budget, up to this size. It holds five while it is read. */
export const MAX_CHANNEL_BLOCK_BYTES = MiB;
/** Results that are decoded together. More would outlive V8's young generation. */
export const MAX_RESULT_BATCH_ITEMS = 512;
/** Items in one sorted run. One native call sorts them, which takes about 10 ms. */
export const MAX_SORT_RUN_ITEMS = 131_072;
/** Runs that a sort merges at once, and partitions that one pass writes. Each holds a block or two. */
export const MAX_MERGE_FAN_IN = 256;
export const MAX_PARTITION_FAN_OUT = 128;
/** Entries in the hash table of a group-by or a join. It is rehashed in one turn. */
export const MAX_TABLE_ENTRIES = 1_000_000;
/** An accumulator of more values is set aside as a partial result: it is encoded in one turn. */
export const MAX_ACCUMULATOR_VALUES = 25_000;
/** The least time between two calls of `onProgress`. */
export const PROGRESS_INTERVAL_MS = 100;

// etcd

/** Clocks differ, and are corrected, by less than this. More shows in the diagnosis. */
export const CLOCK_SLACK_MS = 60_000;
/** One call to one member. A lower one moves off a hung member sooner, and off a slow one too. */
export const ETCD_CALL_MS = 2000;
/** How long a start or a command keeps trying, which outlasts an election. */
export const ETCD_PATIENCE_MS = 5000;
export const ETCD_RETRY_MS = 200;
/** How often a watch checks that its member still answers. Each check is one small read. */
export const ETCD_PROBE_MS = 1000;
/** All keys under a prefix come in one reply. */
export const MAX_ETCD_REPLY_BYTES = 16 * MiB;
/** A node tries again for a role that it failed to take after a pause, which doubles up to this. */
export const MAX_TAKE_PAUSE_MS = 1000;
/** Such a node is passed over for a time that doubles between these. Each new try costs a move. */
export const MIN_AILING_MS = 2000;
export const MAX_AILING_MS = 60_000;
