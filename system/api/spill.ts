import type { Duplex } from 'node:stream';
import { check, nameSchema } from '../../protocols/check.js';
import { invalidRequest } from '../../protocols/errors.js';
import { Channel } from '../operators/channel.js';
import { itemCodec } from '../operators/encoding/item-codec.js';
import type { Key } from '../operators/encoding/key-format.js';
import type { Batches } from '../operators/job/batch.js';
import { Feed, readsOnce, type Source } from '../operators/job/feed.js';
import { Job, type OperatorKind } from '../operators/job/job.js';
import { Results } from '../operators/job/results.js';
import { TimeShare } from '../operators/job/time-share.js';
import { grouped, joined, sorted } from '../operators/on-demand.js';
import {
  type ChannelOptions,
  channelOptionsSchema,
  type GroupByOptions,
  groupByOptionsSchema,
  type HashJoinOptions,
  joinOptionsSchema,
  type JoinPair,
  type JoinType,
  type OperatorOptions,
  type SortOptions,
  sortOptionsSchema,
  sourceSchema,
} from '../operators/options.js';
import { BlobStore } from './blob-store.js';
import type { LocalLink } from './local-link.js';

/** Temporary storage on disk, through the SpillingService, and the operators that are built on it. */
export class Spill {
  readonly #link: LocalLink;
  readonly #time = new TimeShare();

  /** @internal */
  constructor(link: LocalLink) {
    this.#link = link;
  }

  /** A new client. The name is for errors and the dump: two stores never share blobs. */
  open(name: string): BlobStore {
    this.#link.checkOpen();
    return new BlobStore(this.#link, check(nameSchema, name, 'name'));
  }

  /** A first-in, first-out stream that overflows to disk, so its reader never holds up its writer. */
  channel<Item = unknown>(options: ChannelOptions<Item> = {}): Duplex {
    this.#link.checkOpen();
    check(channelOptionsSchema, options, 'options');
    const job = new Job(this.#link, this.#time, 'channel', options);
    const codec = options.objectMode ? itemCodec(job.own('item'), options.codec) : undefined;
    return new Channel(job, codec);
  }

  /** Copies of the items in order. Equal ones keep the order of the source. */
  sort<Item>(source: Source<Item>, options: SortOptions<Item>): Results<Item> {
    check(sourceSchema, source, 'source');
    check(sortOptionsSchema, options, 'options');
    return this.#start('sort', options, (job) => sorted(job, new Feed(job, source), options));
  }

  /** Each key with its accumulator, in no particular order. */
  groupBy<Item, GroupKey extends Key, Accumulator>(
    source: Source<Item>,
    options: GroupByOptions<Item, GroupKey, Accumulator>,
  ): Results<[key: GroupKey, accumulator: Accumulator]> {
    check(sourceSchema, source, 'source');
    check(groupByOptionsSchema, options, 'options');
    return this.#start('groupBy', options, (job) => grouped(job, new Feed(job, source), options));
  }

  /** The pairs with equal keys, in no particular order. `right` is read first: put the smaller there. */
  join<Left, Right, Type extends JoinType = 'inner'>(
    left: Source<Left>,
    right: Source<Right>,
    options: HashJoinOptions<Left, Right, Type>,
  ): Results<JoinPair<Left, Right, Type>> {
    check(sourceSchema, left, 'left source');
    check(sourceSchema, right, 'right source');
    check(joinOptionsSchema, options, 'options');
    if (Object.is(left, right) && readsOnce(left)) {
      const problem =
        'both sides are one iterator or stream, which can be read once. Open it twice';
      throw invalidRequest('sources', problem);
    }
    return this.#start('join', options, (job) => {
      const pairs = joined(job, new Feed(job, left), new Feed(job, right), options);
      return pairs as Batches<JoinPair<Left, Right, Type>>;
    });
  }

  #start<Item>(
    kind: OperatorKind,
    options: OperatorOptions,
    bodyOf: (job: Job) => Batches<Item>,
  ): Results<Item> {
    this.#link.checkOpen();
    const job = new Job(this.#link, this.#time, kind, options);
    try {
      return new Results(job, bodyOf(job));
    } catch (error) {
      job.fail(error);
      throw error;
    }
  }
}
