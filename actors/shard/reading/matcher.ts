import type { Partition, PartitionFinder } from '../../../config/partitions.js';
import { firstIndex } from '../../../protocols/search.js';
import type { Selection } from '../../../protocols/shard.js';
import { Flag, type RecordView } from '../format/record.js';
import type { Block, Segment } from '../log/segment.js';
import { KeySet } from './key-set.js';

/** A selection for the shard's own work, which also sees the messages addressed to one group. */
export interface OwnSelection extends Selection {
  readonly everyAudience?: boolean;
}

/** Decides which segments, blocks and records a selection needs. */
export class Matcher {
  /** The index of the partition of the record that last matched, in a group. */
  partition = 0;
  readonly #routing: KeySet | undefined;
  readonly #sharding: KeySet | undefined;
  readonly #notBeforeMs: number;
  /** By partition index. `Infinity` for a partition that is not selected. */
  readonly #positions: number[] | undefined;
  readonly #done: ReadonlySet<number> | undefined;
  readonly #partitionBits: number = -1;

  constructor(
    private readonly selection: OwnSelection,
    partitions: readonly Partition[],
    private readonly finder: PartitionFinder,
  ) {
    const { routingKeys, shardingKeys } = selection.filter;
    this.#routing = routingKeys && KeySet.of(routingKeys);
    this.#sharding = shardingKeys && KeySet.of(shardingKeys);
    this.#notBeforeMs = selection.notBeforeMs ?? -Infinity;
    if (!selection.group) return;
    if (selection.group.done?.length) this.#done = new Set(selection.group.done);
    // `map` gives another kind of array once V8 has compiled it, which would undo the hot loop's code.
    this.#positions = new Array<number>(partitions.length).fill(Infinity);
    this.#partitionBits = 0;
    for (const [partition, position] of selection.group.positions) {
      const index = firstIndex(partitions, ({ id }) => id >= partition);
      if (partitions[index]?.id !== partition) continue;
      this.#positions[index] = position;
      this.#partitionBits |= 1 << (index % 32);
    }
  }

  mayMatchIn(segment: Segment): boolean {
    if (segment.messages === 0 || segment.lastTimestamp < this.#notBeforeMs) return false;
    if (!this.#positions || segment.addressedMessages > 0) return true;
    return this.#positions.some(
      (position, index) => position < segment.endId && segment.partitionMessages[index]! > 0,
    );
  }

  mayMatchInBlock(block: Block): boolean {
    return (
      (block.partitions & this.#partitionBits) !== 0 &&
      block.lastTimestamp >= this.#notBeforeMs &&
      (this.#routing?.mayBeIn(block.routingBloom) ?? true) &&
      (this.#sharding?.mayBeIn(block.shardingBloom) ?? true)
    );
  }

  /** Reads the record's fields, if it comes to them. */
  matches(record: RecordView): boolean {
    if (this.#positions) {
      this.partition = this.finder.indexOf(record.bucket);
      if (record.id < this.#positions[this.partition]! || this.#done?.has(record.id)) return false;
    }
    if (record.timestamp < this.#notBeforeMs) return false;
    if (this.#routing && !record.hasKeyIn(this.#routing, Flag.routingKey)) return false;
    if (this.#sharding && !record.hasKeyIn(this.#sharding, Flag.shardingKey)) return false;
    record.readFields();
    if (!record.audience.present || this.selection.everyAudience) return true;
    return record.text(record.audience) === this.selection.group?.name;
  }
}
