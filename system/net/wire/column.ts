/**
 * One text field of many items. The body has a u32 for each item, with its text's length plus one or
 * else 0, and then the texts as one string, which costs one call to encode. The head has its size.
 */
import { type BodyReader, type BodyWriter, NUMBER_BYTES } from './frame.js';

/** Unset if no item has the field. */
export type ColumnBytes = number | undefined;

type Texts = (string | undefined)[];

export class Column {
  #texts: Texts | undefined;

  constructor(private readonly count: number) {}

  set(index: number, text: string | undefined): void {
    if (text !== undefined) (this.#texts ??= new Array<string>(this.count))[index] = text;
  }

  addTo(body: BodyWriter): ColumnBytes {
    const texts = this.#texts;
    if (!texts) return undefined;
    const lengths = body.addTable(texts.length * NUMBER_BYTES);
    for (let index = 0; index < texts.length; index++)
      lengths.setUint32(index * NUMBER_BYTES, (texts[index]?.length ?? -1) + 1, true);
    return body.add(texts.join(''));
  }
}

export function readColumn(
  body: BodyReader,
  count: number,
  sizeBytes: ColumnBytes,
): Texts | undefined {
  if (sizeBytes === undefined) return undefined;
  const lengths = body.table(count * NUMBER_BYTES);
  const joined = body.text(sizeBytes);
  const texts: Texts = new Array<string>(count);
  for (let index = 0, end = 0; index < count; index++) {
    const length = lengths.getUint32(index * NUMBER_BYTES, true) - 1;
    if (length >= 0) texts[index] = joined.slice(end, (end += length));
  }
  return texts;
}
