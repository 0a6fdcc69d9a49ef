/** What callers give the operators, and its checks. */
import { z } from 'zod';
import { functionSchema, nameSchema } from '../../protocols/check.js';
import type { Codec } from './encoding/item-codec.js';
import type { Key } from './encoding/key-format.js';
import type { OnProgress } from './job/progress.js';

export interface OperatorOptions {
  /** Stands for the operator in the dump and in errors. Default: its kind, such as `sort`. */
  readonly name?: string | undefined;
  /** Ends the operator with the signal's reason, and frees everything. */
  readonly signal?: AbortSignal | undefined;
  /** Called at most ten times a second while the operator works, and once when it has finished. */
  readonly onProgress?: OnProgress | undefined;
}

export type ChannelOptions<Item = unknown> = OperatorOptions & {
  /** Carries values in place of bytes. Default: false. */
  readonly objectMode?: boolean | undefined;
  /** For object mode only. Default: plain data. */
  readonly codec?: Codec<Item> | undefined;
} & ({ readonly objectMode: true } | { readonly codec?: undefined });

export type SortOptions<Item> = OperatorOptions & {
  /** Reverses the order. Items that are equal still keep theirs. Default: false. */
  readonly descending?: boolean | undefined;
  /** Default: plain data. */
  readonly codec?: Codec<Item> | undefined;
} & (
    | { /** Called once for each item. */ readonly key: (item: Item) => Key; compare?: undefined }
    | {
        /** As for `Array.prototype.sort`. It is slower than `key`, and sees copies of the items. */
        readonly compare: (left: Item, right: Item) => number;
        key?: undefined;
      }
  );

export interface GroupByOptions<Item, GroupKey extends Key, Accumulator> extends OperatorOptions {
  readonly key: (item: Item) => GroupKey;
  /** An empty accumulator. It may be called several times for one key. */
  readonly init: (key: GroupKey) => Accumulator;
  /** Returns the accumulator. If the source reuses its objects, copy what you keep of the item. */
  readonly add: (accumulator: Accumulator, item: Item) => Accumulator;
  /** Joins two partial results of one key, and returns the accumulator. It may change either. */
  readonly merge: (earlier: Accumulator, later: Accumulator) => Accumulator;
  /** For the accumulators; items are never stored. Default: plain data. */
  readonly codec?: Codec<Accumulator> | undefined;
}

export type JoinType = 'inner' | 'left' | 'right' | 'full';

export interface HashJoinOptions<
  Left,
  Right,
  Type extends JoinType = JoinType,
> extends OperatorOptions {
  readonly leftKey: (item: Left) => Key;
  readonly rightKey: (item: Right) => Key;
  /** Whose items are also given when they have no match. Default: `inner`, for neither's. */
  readonly type?: Type | undefined;
  /** For the items of both sides. Default: plain data. */
  readonly codec?: Codec<Left | Right> | undefined;
}

/** The side that had no match is `undefined`. */
export type JoinPair<Left, Right, Type extends JoinType = JoinType> = [
  left: Type extends 'right' | 'full' ? Left | undefined : Left,
  right: Type extends 'left' | 'full' ? Right | undefined : Right,
];

const WAYS_TO_READ = ['batches', Symbol.asyncIterator, Symbol.iterator];

export const sourceSchema = z.custom(
  (source) =>
    WAYS_TO_READ.some(
      (way) => typeof (source as Record<PropertyKey, unknown> | undefined)?.[way] === 'function',
    ),
  'expected an iterable, an async iterable or an object with batches()',
);

const common = {
  name: nameSchema.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  onProgress: functionSchema.optional(),
  codec: z.object({ encode: functionSchema, decode: functionSchema }).optional(),
};

export const channelOptionsSchema = z.lazy(() =>
  z
    .strictObject({ ...common, objectMode: z.boolean().optional() })
    .refine(({ codec, objectMode }) => objectMode || !codec, 'a codec needs objectMode'),
);

export const sortOptionsSchema = z.lazy(() =>
  z
    .strictObject({
      ...common,
      key: functionSchema.optional(),
      compare: functionSchema.optional(),
      descending: z.boolean().optional(),
    })
    .refine(({ key, compare }) => !key !== !compare, 'expected either key or compare'),
);

export const groupByOptionsSchema = z.lazy(() =>
  z.strictObject({
    ...common,
    key: functionSchema,
    init: functionSchema,
    add: functionSchema,
    merge: functionSchema,
  }),
);

export const joinOptionsSchema = z.lazy(() =>
  z.strictObject({
    ...common,
    leftKey: functionSchema,
    rightKey: functionSchema,
    type: z.enum(['inner', 'left', 'right', 'full']).optional(),
  }),
);
