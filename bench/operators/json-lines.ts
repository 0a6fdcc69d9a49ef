/** Files of JSON Lines. Every contender in JavaScript reads and writes them through this. */

import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';

const WRITE_CHARACTERS = 64 * 1024;

export async function* readBatches<Item>(path: string): AsyncGenerator<Item[]> {
  let rest = '';
  for await (const chunk of createReadStream(path, 'utf8') as AsyncIterable<string>) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    yield lines.map((line) => JSON.parse(line) as Item);
  }
}

/** For a peer that takes one item at a time. It costs a third of what a generator would. */
export function oneByOne<Item>(batches: AsyncIterator<Item[]>): AsyncIterable<Item> {
  let batch: Item[] = [];
  let index = 0;
  const next = (): Promise<IteratorResult<Item>> => {
    if (index < batch.length) return Promise.resolve({ value: batch[index++] as Item });
    return batches.next().then((result) => {
      if (result.done) return result;
      [batch, index] = [result.value, 0];
      return next();
    });
  };
  return { [Symbol.asyncIterator]: () => ({ next }) };
}

export class LineWriter {
  #text = '';
  #writing: Promise<unknown> | undefined;

  private constructor(private readonly file: Awaited<ReturnType<typeof open>>) {}

  static async create(path: string): Promise<LineWriter> {
    return new LineWriter(await open(path, 'w'));
  }

  /** True if it is time to await `flush`. */
  add(item: unknown): boolean {
    this.#text += `${JSON.stringify(item)}\n`;
    return this.#text.length >= WRITE_CHARACTERS;
  }

  /** Waits for the write before this one only. */
  async flush(): Promise<void> {
    await this.#writing;
    this.#writing = this.file.writeFile(this.#text);
    this.#text = '';
  }

  async close(): Promise<void> {
    await this.flush();
    await this.#writing;
    await this.file.close();
  }
}

type AnyIterable<Item> = Iterable<Item> | AsyncIterable<Item>;

export async function writeBatches(
  path: string,
  batches: AnyIterable<Iterable<unknown>>,
): Promise<void> {
  const writer = await LineWriter.create(path);
  for await (const batch of batches) {
    for (const item of batch) if (writer.add(item)) await writer.flush();
  }
  await writer.close();
}
