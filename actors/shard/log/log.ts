import { isDeepStrictEqual } from 'node:util';
import { PartitionFinder } from '../../../config/partitions.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { firstIndex } from '../../../protocols/search.js';
import type { FrameView, Note, OpeningNote } from '../format/frame.js';
import { RecordView } from '../format/record.js';
import { hashKey, type KeyHash } from '../keys/key-table.js';
import { KeyIndex } from '../keys/key-index.js';
import type { ShardTools } from '../shard-tools.js';
import { BlockBuilder } from './block-builder.js';
import { BlockCache } from './block-cache.js';
import { BlockTables } from './block-tables.js';
import { GroupCursors } from './group-cursors.js';
import { IdSet } from './id-set.js';
import { Producers } from './producers.js';
import { type Segment, weightOf } from './segment.js';

/**
 * What the shard knows of its messages. All of it follows from the frames, through `apply`, which
 * is the same for a frame that was just written and for one that is replayed.
 */
export class Log {
  /** In the order of their ids. The last one takes the appends. */
  segments: Segment[] = [];
  identity = 0;
  /** Retention has dropped all below it. */
  firstId = 1;
  /** Messages that are neither trimmed nor superseded, and their size. */
  messages = 0;
  bytes = 0;
  readonly superseded: IdSet;
  readonly groups = new GroupCursors();
  readonly producers = new Producers();
  readonly finder: PartitionFinder;
  readonly keys: KeyIndex;
  readonly cache: BlockCache;
  readonly tables: BlockTables;
  readonly builder: BlockBuilder;
  readonly #record = new RecordView();

  constructor(private readonly tools: ShardTools) {
    this.superseded = new IdSet((bytes) => tools.account.add(bytes));
    this.finder = PartitionFinder.of(tools.partitions);
    this.keys = new KeyIndex(tools, () => this.firstId);
    this.cache = new BlockCache(tools);
    this.tables = new BlockTables(tools);
    this.builder = new BlockBuilder(tools, this.cache, this.tables);
  }

  get active(): Segment | undefined {
    return this.segments[this.segments.length - 1];
  }

  /** Above every stored id. */
  get endId(): number {
    return this.active?.endId ?? this.firstId;
  }

  get lastTimestamp(): number {
    return this.active?.lastTimestamp ?? 0;
  }

  /** The segment that covers an id below `endId`. */
  segmentAt(id: number): Segment {
    return this.segments[firstIndex(this.segments, (segment) => segment.endId > id)]!;
  }

  /** Where the block ends that covers a retained id. */
  blockEndAt(id: number): number {
    if (id >= this.endId) return this.endId;
    const blocks = this.tables.of(this.segmentAt(id));
    return blocks[firstIndex(blocks, (block) => block.endId > id)]?.endId ?? id;
  }

  addSegment(segment: Segment): void {
    segment.lastTimestamp = Math.max(segment.lastTimestamp, this.lastTimestamp);
    this.segments.push(segment);
    this.messages += segment.messages;
    this.bytes += segment.bytes;
  }

  opening(): OpeningNote {
    return {
      type: 'opening',
      identity: this.identity,
      ...this.#layout(),
      disabledFilters: this.tools.settings().disabledFilters,
      groups: this.groups.all,
      ...this.producers.summary(),
    };
  }

  /** Adds a view's frames to the active segment. Their writer can spare it hashing keys and decoding notes. */
  apply(frame: FrameView, hashes: readonly KeyHash[] = [], notes?: readonly Note[]): void {
    const segment = this.active!;
    const record = this.#record;
    let keyed = 0;
    while (frame.next()) {
      for (const note of notes && frame.start === 0 ? notes : frame.notes)
        this.#applyNote(note, frame);
      this.builder.addFrame(segment, frame);
      for (record.open(frame); record.next();) {
        this.builder.addRecord(record, this.count(segment, record, 1));
        if (!record.deduplicationKey.present || record.audience.present) continue;
        const hash = hashes[keyed++] ?? hashKey(record.text(record.deduplicationKey)!);
        if (record.replaces) this.#supersede(hash);
        this.keys.add(hash, record);
      }
    }
  }

  /** Counts a message in or out, and returns the index of its partition. */
  count(segment: Segment, record: RecordView, sign: 1 | -1): number {
    return this.#count(segment, record.bucket, record.sizeBytes, record.audience.present, sign);
  }

  /** Counts all of a segment's messages out. */
  countOut(segment: Segment): void {
    this.messages -= segment.messages;
    this.bytes -= segment.bytes;
    segment.messages = segment.bytes = segment.addressedMessages = 0;
    segment.partitionMessages.fill(0);
  }

  #count(
    segment: Segment,
    bucket: number,
    bytes: number,
    addressed: boolean,
    sign: number,
  ): number {
    const partition = this.finder.indexOf(bucket);
    this.messages += sign;
    this.bytes += sign * bytes;
    segment.messages += sign;
    segment.bytes += sign * bytes;
    if (addressed) segment.addressedMessages += sign;
    else segment.partitionMessages[partition]! += sign;
    return partition;
  }

  #supersede(hash: KeyHash): void {
    const holder = this.keys.find(hash);
    if (!holder) return;
    const segment = this.segmentAt(holder.id);
    this.superseded.add(holder.id);
    segment.supersededWeight += weightOf(1, holder.sizeBytes);
    this.#count(segment, holder.bucket, holder.sizeBytes, false, -1);
  }

  #applyNote(note: Note, frame: FrameView): void {
    if (note.type === 'opening') this.open(note);
    else if (note.type === 'producer') this.producers.apply(note, frame.timestamp);
    else this.groups.apply(note);
  }

  /** Takes on what a segment's opening or a snapshot says, if the layout is still the same. */
  open(note: OpeningNote): void {
    const { identity, bucketCount, buckets, partitions, groups } = note;
    if (!isDeepStrictEqual({ bucketCount, buckets, partitions }, this.#layout())) {
      throw new SpillwayError(
        'LAYOUT_CHANGED',
        `${this.tools.directory} holds the buckets ${JSON.stringify(buckets)} of ${bucketCount}, ` +
          `with ${partitions} partitions in all. Configure that layout again.`,
      );
    }
    this.identity = identity;
    this.groups.restore(groups);
    this.producers.restore(note);
  }

  #layout(): Pick<OpeningNote, 'bucketCount' | 'buckets' | 'partitions'> {
    const { bucketCount, shards, partitions } = this.tools.layout;
    return { bucketCount, buckets: shards[this.tools.shardIndex]!.buckets, partitions };
  }
}
