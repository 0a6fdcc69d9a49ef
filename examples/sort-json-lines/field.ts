import type { JsonLine, JsonLinesFile } from './records.js';

/** `undefined` stands for a line without the field. */
export type Scalar = string | number | boolean | null | undefined;

function isScalar(value: unknown): value is Scalar {
  return typeof value !== 'object' || value === null;
}

function childOf(value: unknown, name: string): unknown {
  if (isScalar(value) || !Object.hasOwn(value as object, name)) return undefined;
  return (value as Record<string, unknown>)[name];
}

/** A field of each line, such as `user` or `user.name`. */
export class Field {
  /** Whether any line has had it. */
  seen = false;
  readonly #path: readonly string[];

  constructor(
    private readonly file: JsonLinesFile,
    readonly name: string,
  ) {
    this.#path = name.split('.');
  }

  /** The first field of the first line that holds neither an object nor an array. */
  static async first(file: JsonLinesFile): Promise<Field> {
    for await (const [line] of file.batches()) {
      if (!line) continue;
      const fields = isScalar(line.value) ? [] : Object.entries(line.value as object);
      const name = fields.find(([, value]) => isScalar(value))?.[0];
      if (name !== undefined) return new Field(file, name);
      throw file.errorAt(line.number, 'has no plain field to sort by. Name one with --by');
    }
    throw new Error(`${file.path} has no records.`);
  }

  keyOf(line: JsonLine): Scalar {
    const value = childOf(line.value, this.name) ?? this.#path.reduce(childOf, line.value);
    if (!isScalar(value)) throw this.#errorAt(line, 'an object or an array');
    // JSON.parse rounds these, and two different ids would count as one.
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      throw this.#errorAt(line, 'a number too large to compare exactly');
    }
    this.seen ||= value !== undefined;
    return value;
  }

  /** A missing value counts as 0. */
  numberOf(line: JsonLine): number {
    const value = this.keyOf(line) ?? 0;
    if (typeof value !== 'number') throw this.#errorAt(line, `a ${typeof value}, not a number,`);
    return value;
  }

  checkSeen(): void {
    if (!this.seen) throw new Error(`No line of ${this.file.path} has the field "${this.name}".`);
  }

  #errorAt(line: JsonLine, found: string): Error {
    return this.file.errorAt(line.number, `has ${found} in "${this.name}"`);
  }
}
