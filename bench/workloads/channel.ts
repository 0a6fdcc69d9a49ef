/** A stream of bytes whose reader starts once the writer has finished. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { timed } from '../harness/probes.js';
import { scaled, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import { MiB } from '../harness/units.js';
import { noiseBuffers } from './noise.js';

const MEMORY_LIMIT_BYTES = 64 * MiB;
/** fs-capacitor's buffers, as large as the channel's blocks. Its default is 16 KiB. */
const CAPACITOR_BUFFER_BYTES = MiB;
const VARIANTS = 1021;

export interface Pipe {
  readonly writable: Writable;
  openReadable(): Readable;
  close(): Promise<unknown>;
}

async function openCapacitor(directory: string, highWaterMark: number | undefined): Promise<Pipe> {
  const { WriteStream } = await import('fs-capacitor');
  const writable = new WriteStream({ highWaterMark, tmpdir: () => directory });
  return {
    writable,
    openReadable: () => writable.createReadStream({ highWaterMark }),
    close: () => once(writable.destroy(), 'close'),
  };
}

const engines = {
  async spillway(directory: string): Promise<Pipe> {
    const { start } = await import('../library.js');
    const sw = await start({
      memory: { limit: MEMORY_LIMIT_BYTES },
      spilling: { root: directory },
    });
    const channel = sw.spill.channel();
    return { writable: channel, openReadable: () => channel, close: () => sw.close() };
  },

  'fs-capacitor': (directory: string) => openCapacitor(directory, CAPACITOR_BUFFER_BYTES),
  untuned: (directory: string) => openCapacitor(directory, undefined),
};

export type ChannelEngine = keyof typeof engines;

/** Checks the length, and the first byte of each piece that is read. */
export async function passThrough(
  pipe: Omit<Pipe, 'close'>,
  chunkBytes: number,
  count: number,
): Promise<void> {
  const chunks = noiseBuffers(VARIANTS, chunkBytes);
  const chunkAt = (index: number): Buffer => chunks[index % VARIANTS] as Buffer;
  for (let index = 0; index < count; index++) {
    if (!pipe.writable.write(chunkAt(index))) await once(pipe.writable, 'drain');
  }
  await once(pipe.writable.end(), 'finish');
  let offset = 0;
  const readable = pipe.openReadable().on('data', (piece: Buffer) => {
    assert.equal(piece[0], chunkAt(Math.floor(offset / chunkBytes))[offset % chunkBytes]);
    offset += piece.length;
  });
  await once(readable, 'end');
  assert.equal(offset, count * chunkBytes);
}

/** The time includes deleting the file, which the channel does as it is read. */
export function writeThenRead(engine: ChannelEngine, chunkBytes: number, fullCount: number): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const count = scaled(fullCount, run, 1);
      const pipe = await engines[engine](run.directory);
      return timed(count, async () => {
        await passThrough(pipe, chunkBytes, count);
        await pipe.close();
      });
    },
  };
}
