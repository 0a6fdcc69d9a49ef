/** A payload on its way from the bytes that store or carry it to its reader. */
import { PayloadKind } from './drafts.js';
import { decodeValue } from './values.js';

/** The constructor behind `subarray`. `Buffer.from` makes a native call to check its argument. */
const BufferView = Reflect.get(Buffer, Symbol.species) as new (
  memory: ArrayBufferLike,
  offset: number,
  sizeBytes: number,
) => Buffer;

/** Holds many payloads. A Buffer's `buffer` is a slow getter, so it is read once for all of them. */
export class Slab {
  readonly #memory: ArrayBufferLike;
  readonly #offset: number;
  /** msgpackr hangs a DataView on what it reads, which would slow all other readers of `bytes`. */
  #forValues: Buffer | undefined;
  #numbers: DataView | undefined;

  constructor(readonly bytes: Buffer) {
    this.#memory = bytes.buffer;
    this.#offset = bytes.byteOffset;
  }

  /** V8 inlines a DataView's methods, and calls a Buffer's, which take ten times as long. */
  get numbers(): DataView {
    return (this.#numbers ??= new DataView(this.#memory, this.#offset, this.bytes.length));
  }

  view(start: number, end: number): Buffer {
    return new BufferView(this.#memory, this.#offset + start, end - start);
  }

  /** UTF-8 is the default, and an encoding that is named has to be looked up on each call. */
  text(start: number, end: number): string {
    return this.bytes.toString(undefined, start, end);
  }

  /** Bytes share the slab's memory. Strings and values do not. */
  decode(kind: PayloadKind, start: number, end: number): unknown {
    if (kind === PayloadKind.bytes) return this.view(start, end);
    if (kind === PayloadKind.text) return this.text(start, end);
    return decodeValue((this.#forValues ??= this.view(0, this.bytes.length)), start, end);
  }
}

export const NO_SLAB = new Slab(Buffer.alloc(0));

/** A payload that passes through this process without being decoded. */
export class EncodedPayload {
  constructor(
    readonly kind: PayloadKind,
    readonly slab: Slab,
    readonly start: number,
    readonly end: number,
  ) {}

  decode(): unknown {
    return this.slab.decode(this.kind, this.start, this.end);
  }
}
