import { types } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { Packr, RESET_BUFFER_MODE, REUSE_BUFFER_MODE } from 'msgpackr';
import { crc32 } from '../../../protocols/crc.js';
import { invalidRequest, SpillwayError } from '../../../protocols/errors.js';
import { MAX_ITEM_BYTES } from '../../../protocols/limits.js';
import { localCopy } from '../../../protocols/realms.js';
import { formatBytes } from '../../../protocols/text.js';
import { ValueInspection } from '../../../protocols/value-inspection.js';
import { decodeValue, encodeValue, PACKR_OPTIONS } from '../../../protocols/values.js';
import { HeapMeter, OpaqueMeter } from './heap-meter.js';
import { Page, Slice } from './slice.js';

/** The caller's own encoding, for values that are more than data, such as instances of a class. */
export interface Codec<Value> {
  encode(value: Value): Uint8Array;
  /** It may keep the bytes. */
  decode(bytes: Buffer): Value;
}

/** How one operator turns its items or accumulators into bytes and back. */
export interface ItemCodec<Item> {
  readonly meter: HeapMeter;
  /** Throws what `encode` would. */
  check(item: Item): void;
  /** Copy the slice at once: the next encoding, by anybody, may overwrite it. */
  encode(item: Item): Slice;
  decode(value: Slice): Item;
}

/** `what` names the values in errors. */
export function itemCodec<Item>(what: string, codec: Codec<Item> | undefined): ItemCodec<Item> {
  return codec ? new CallersCodec(what, codec) : new DataCodec(what);
}

/** The one byte that MessagePack never uses. A value without records follows it. */
const MARK = 0xc1;
/** The first byte of V8's own format. In MessagePack it would be the whole value. */
const V8_START = 0xff;

/** With `REUSE_BUFFER_MODE`, msgpackr returns its own buffer and notes the range on it. */
type Packed = Buffer & { readonly start: number; readonly end: number };

/** msgpackr has 32 places. In the value that takes the last, it gives two unshared shapes one id. */
const MAX_SHARED_SHAPES = 31;
const MAX_SHARED_FIELDS = 1024;
const REMEMBERED_SHAPES = 1024;

/**
 * Tells the shapes that have come before from those of dictionaries, which come once. msgpackr keeps
 * the shared ones for good, and indexes all their fields again after each thousand other fields.
 */
function recurringShapes(): (fields: string[]) => boolean {
  const seen = new Set<number>();
  let shared = 0;
  return (fields) => {
    if (shared === MAX_SHARED_SHAPES || fields.length > MAX_SHARED_FIELDS) return false;
    if (seen.size === REMEMBERED_SHAPES) seen.clear();
    const shape = crc32(fields.join());
    const recurs = seen.has(shape);
    if (recurs) shared += 1;
    else seen.add(shape);
    return recurs;
  };
}

class DataCodec<Item> implements ItemCodec<Item> {
  readonly meter = new HeapMeter();
  /** The field names of common shapes stay here, in place of being written with every item. */
  readonly #packr = new Packr({
    ...PACKR_OPTIONS,
    structures: [],
    shouldShareStructure: recurringShapes(),
    mapsAsObjects: false,
  });
  readonly #inspection: ValueInspection;
  readonly #slice = new Slice();

  constructor(what: string) {
    const fixForContent = ' from disk; pass plain data, or give a codec';
    this.#inspection = new ValueInspection(what, MAX_ITEM_BYTES, 'Split it.', fixForContent);
  }

  check(item: Item): void {
    this.#inspection.inspect(item);
  }

  encode(given: Item): Slice {
    const item = this.#inspection.inspect(given);
    const { altered, hasMap, hasNumberedFields, hasByteOrderMark } = this.#inspection;
    const delicate = altered !== undefined || hasByteOrderMark;
    if (delicate || hasNumberedFields) {
      // V8's is slow, but a partial sum that happens to be -0 must not fail only because it was spilled.
      // It takes no Proxy, hence the copy.
      const encoded = delicate || hasMap ? serialize(localCopy(item)) : encodeValue(item);
      const bytes = Buffer.concat([Buffer.of(MARK), encoded]);
      return this.#slice.point(new Page(bytes), 0, bytes.length);
    }
    const packed = this.#packr.pack(item, REUSE_BUFFER_MODE | RESET_BUFFER_MODE) as Packed;
    const { page } = this.#slice;
    return this.#slice.point(
      page.bytes === packed ? page : new Page(packed),
      packed.start,
      packed.end,
    );
  }

  decode(value: Slice): Item {
    const { bytes } = value.page;
    if (bytes[value.start] !== MARK) return this.#packr.unpack(bytes, value) as Item;
    if (bytes[value.start + 1] !== V8_START)
      return decodeValue(bytes, value.start + 1, value.end) as Item;
    return deserialize(Buffer.from(bytes.subarray(value.start + 1, value.end))) as Item;
  }
}

class CallersCodec<Item> implements ItemCodec<Item> {
  readonly meter = new OpaqueMeter((item) => this.#bytesOf(item as Item).length);
  readonly #slice = new Slice();

  constructor(
    private readonly what: string,
    private readonly codec: Codec<Item>,
  ) {}

  check(item: Item): void {
    this.#bytesOf(item);
  }

  encode(item: Item): Slice {
    const bytes = this.#bytesOf(item);
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    return this.#slice.point(new Page(buffer), 0, bytes.length);
  }

  decode({ page, start, end }: Slice): Item {
    return this.codec.decode(Buffer.from(page.bytes.subarray(start, end)));
  }

  #bytesOf(item: Item): Uint8Array {
    const bytes = this.codec.encode(item);
    if (!types.isUint8Array(bytes)) {
      throw invalidRequest('codec', 'encode must return a Buffer or a Uint8Array');
    }
    if (bytes.length <= MAX_ITEM_BYTES) return bytes;
    const problem = `The ${this.what} is larger than ${formatBytes(MAX_ITEM_BYTES)}.`;
    throw new SpillwayError('TOO_LARGE', `${problem} Split it.`);
  }
}
