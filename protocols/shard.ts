/**
 * The Router sends a QueueShard publications to `append` and selections to `scan`. A scan never
 * waits for messages: one that reaches the end leaves its `watcher`, who is told `advanced` at the
 * next append. A ConsumerGroup keeps its cursors here with `record`. After a crash the next
 * incarnation answers the open requests, but for those in the write that was under way.
 */
import type { Publication } from './drafts.js';
import type { Done, Exchange, Notice } from './exchange.js';
import type { Filter, Message } from './messages.js';
import type { Outcomes } from './outcomes.js';
import type { DirectoryEntry } from './ports.js';

/** A position is the lowest id that has not been read. This one means the oldest that is kept. */
export const START = 0;

export type PartitionPosition = readonly [partition: number, position: number];

export type DoneMessage = readonly [partition: number, id: number];

/** Which of a shard's messages a reader wants. */
export interface Selection {
  readonly filter: Filter;
  /** Without `group`, a position that retention overtook is `CURSOR_EXPIRED`. */
  readonly position: number;
  readonly notBeforeMs?: number;
  readonly group?: GroupSelection;
}

export interface GroupSelection {
  readonly name: string;
  /** Only these partitions, each from its own position. */
  readonly positions: readonly PartitionPosition[];
  /** Ids past those positions that are committed all the same. */
  readonly done?: readonly number[];
}

/** Marks publications whose sender sends them again if it gets no reply. They are stored once. */
export interface Origin {
  readonly producer: string;
  /** Rises with each event of the producer's. */
  readonly sequence: number;
  /** Up to this one, the producer has its replies or has given up. */
  readonly settled: number;
  /** How many publications it has sent to the queue before. Places those without a key. */
  readonly turn: number;
  /** Set for a repeat: the time since the first attempt. */
  readonly ageMs?: number | undefined;
}

export interface Append {
  readonly type: 'append';
  readonly publications: readonly Publication[];
  readonly origin?: Origin | undefined;
  /** The first refusal is also the outcome of all later publications. */
  readonly chained?: boolean | undefined;
}

export interface Appended {
  readonly type: 'appended';
  readonly outcomes: Outcomes;
  /** They are those of an earlier attempt. */
  readonly repeated?: boolean;
}

export interface Scan {
  readonly type: 'scan';
  readonly selection: Selection;
  /** The `identity` and the `stampMs` that the position came with, or 0. */
  readonly identity: number;
  readonly stampMs: number;
  /** See `CursorPosition`. */
  readonly neededId?: number | undefined;
  /** It reads only below this id, and misses nothing from there on. */
  readonly endId?: number | undefined;
  /** With this many in hand, a long scan may end early. */
  readonly minCount: number;
  readonly maxCount: number;
  readonly maxBytes: number;
  /** The reader has nothing yet, so one message fits whatever its size. */
  readonly emptyHanded: boolean;
  /** Payloads stay `EncodedPayload`s. */
  readonly encoded?: boolean | undefined;
  /** Tells the scanner, by an event, that there is more. */
  readonly watcher: () => void;
}

/** A place in one shard. A queue that is deleted and made again has other identities. */
export interface ShardPosition {
  readonly identity: number;
  readonly position: number;
}

/** One that is kept outside the journal, and so may outlive what it points to. */
export interface StampedPosition extends ShardPosition {
  /** By the shard's clock. No message below the position is newer. */
  readonly stampMs: number;
}

export interface Scanned extends StampedPosition {
  readonly type: 'scanned';
  readonly messages: Message[];
  readonly sizeBytes: number;
  /** What they count towards `maxBytes`: see `DECODED_WEIGHT`. */
  readonly weightBytes: number;
  /** It stopped at `maxCount` or `maxBytes`. */
  readonly full: boolean;
  /** It stopped before the end. */
  readonly more: boolean;
}

/** A key, a pair of keys, or a partition's id. */
export type Trait = string | number;

/** For the field `bothKeys`. */
export function pairOf(routingKey: string, shardingKey: string): Trait {
  return `${routingKey.length} ${routingKey}${shardingKey}`;
}

/** Reads one field of the messages from a position on, for all polls that sleep there. */
export interface Survey {
  readonly type: 'survey';
  readonly field: 'routingKey' | 'shardingKey' | 'bothKeys' | 'partition';
  readonly position: number;
  /** As a scan's. */
  readonly watcher: () => void;
}

export type Sighting = [Trait, firstId: number, lastId: number];

export interface Surveyed extends StampedPosition {
  readonly type: 'surveyed';
  /** When the shard started. Only a scan can tell whether a position with an older stamp holds. */
  readonly startedAtMs: number;
  /** In the order of their first ids. Absent if retention has dropped messages unread. */
  readonly sightings: readonly Sighting[] | undefined;
  /** It stopped before the end. */
  readonly more: boolean;
}

/** Finds the first message that is no older than a time. `Infinity` finds the end. */
export interface Locate {
  readonly type: 'locate';
  readonly notBeforeMs: number;
  /** A cursor's, which it must not be before. */
  readonly from?: StampedPosition | undefined;
}

export interface Located extends StampedPosition {
  readonly type: 'located';
}

/** Finds those of these messages that retention, a purge or `keep_latest` has dropped. */
export interface SiftIds {
  readonly type: 'sift';
  readonly ids: readonly number[];
}

export interface Sifted {
  readonly type: 'sifted';
  /** Indexes into the request's list. */
  readonly dropped: readonly number[];
}

/** What one shard keeps of a group. */
export interface GroupState {
  readonly name: string;
  readonly filter: Filter;
  /** Committed, for each of the shard's partitions. */
  readonly positions: readonly PartitionPosition[];
  /** Messages past those positions that were finished out of turn before a hand-over. */
  readonly done?: readonly DoneMessage[];
  /** Drawn at random whenever the cursors are put somewhere: at creation, and by a seek. */
  readonly placing?: number;
  /** The highest epoch that has committed. */
  readonly epoch: number;
  /** Messages that retention dropped before they were committed, counted up to `missedUpToId`. */
  readonly missed: number;
  readonly missedUpToId: number;
  /** How far each dead-letter queue has been redriven, by its shards. */
  readonly redriven: readonly RedriveMark[];
}

export interface RedriveMark {
  readonly queue: string;
  readonly shards: readonly ShardPosition[];
}

/** What a frame holds besides messages. */
export type GroupNote =
  | { readonly type: 'group'; readonly group: GroupState }
  | { readonly type: 'redriven'; readonly name: string; readonly marks: readonly RedriveMark[] }
  | { readonly type: 'groupDeleted'; readonly name: string }
  | {
      readonly type: 'commit';
      readonly name: string;
      readonly epoch: number;
      readonly positions: readonly PartitionPosition[];
      readonly done?: readonly DoneMessage[];
      /** Added by the shard: once the cursors have passed what was dropped, no replay can count it. */
      readonly missed?: readonly [missed: number, upToId: number];
    };

/** Stores a note as durably as a message. A commit of a group that it lacks is `INVALID_REQUEST`. */
export interface RecordNote {
  readonly type: 'record';
  readonly note: GroupNote;
}

export interface ListGroups {
  readonly type: 'listGroups';
  /** Only this one. */
  readonly group?: string;
}

export interface GroupsListed {
  readonly type: 'groupsListed';
  readonly groups: readonly GroupState[];
}

export interface Measure {
  readonly type: 'measure';
  /** Default: all groups. */
  readonly group?: string;
}

export interface GroupLag {
  readonly name: string;
  readonly missed: number;
  readonly lags: readonly (readonly [partition: number, lag: number])[];
}

export interface Measured {
  readonly type: 'measured';
  readonly messages: number;
  readonly bytes: number;
  readonly groups: readonly GroupLag[];
}

/** Drops every message that is stored now. */
export interface Purge {
  readonly type: 'purge';
}

/** From another shard of the queue, when together they have reached `max_bytes`. */
export interface Shed {
  readonly type: 'shed';
  /** To make room for a publish. Unset for the queue's excess. */
  readonly bytes: number | undefined;
  readonly committedOnly: boolean;
}

/** From its node, which has found the queue above `max_bytes` with no publish to notice it. */
export interface Overflowed {
  readonly type: 'overflowed';
}

/** Fixes what a backup copies, at once, and keeps those files until `releaseFiles`. */
export interface HoldFiles {
  readonly type: 'holdFiles';
}

export interface FilesHeld {
  readonly type: 'filesHeld';
  /** In the shard's directory. They may grow, and only this much of each counts. */
  readonly segments: readonly DirectoryEntry[];
  /** The head file that goes with them. */
  readonly head: { readonly name: string; readonly content: Uint8Array };
}

export interface ReleaseFiles {
  readonly type: 'releaseFiles';
}

export interface ShardPressure {
  readonly type: 'pressure';
  readonly bytes: number;
}

/** The queue's settings have been replaced. */
export interface Reconfigured {
  readonly type: 'reconfigured';
}

export type ShardProtocol =
  | Exchange<Append, Appended>
  | Exchange<Scan, Scanned>
  | Exchange<Survey, Surveyed>
  | Exchange<Locate, Located>
  | Exchange<SiftIds, Sifted>
  | Exchange<RecordNote, Done>
  | Exchange<ListGroups, GroupsListed>
  | Exchange<Measure, Measured>
  | Exchange<Purge, Done>
  | Exchange<Shed, Done>
  | Exchange<HoldFiles, FilesHeld>
  | Exchange<ReleaseFiles, Done>
  | Notice<ShardPressure>
  | Notice<Overflowed>
  | Notice<Reconfigured>;
