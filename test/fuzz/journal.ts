import assert from 'node:assert/strict';
import { checksumOf, Field, FrameView } from '../../actors/shard/format/frame.js';
import { SEGMENT_HEADER_BYTES } from '../../actors/shard/format/segment-file.js';
import { Slab } from '../../protocols/payloads.js';
import type { Spillway } from '../../system/index.js';
import { ORDERS, STATES } from '../fixtures/format-1.js';
import type { Random } from '../support/random.js';
import { codeOf, FILES, simulated, type Target, withSystem } from './harness.js';
import { alter, mutate } from './mutate.js';

async function readPayloads(system: Spillway): Promise<unknown[]> {
  const payloads: unknown[] = [];
  for (const name of ['orders', 'Состояние/1']) {
    const queue = system.queue(name);
    for (const shardingKey of [['1'], ['other']]) {
      const subscription = queue.subscribe({ shardingKey });
      for (let batch; (batch = await subscription.poll()).messages.length > 0;) {
        assert(
          payloads.push(...batch.messages.map(({ payload }) => payload)) < 100,
          'it never ends',
        );
      }
    }
    await queue.stats();
    await queue.publish({ payload: 'new', shardingKey: '1' });
  }
  return payloads;
}

/** One frame is altered, and its checksum is made to fit, so that the parsers behind that meet it. */
function forgeFrame(random: Random, segment: Buffer): Buffer {
  const bytes = Buffer.from(segment);
  const frames: Buffer[] = [];
  for (const view = new FrameView(new Slab(bytes.subarray(SEGMENT_HEADER_BYTES))); view.next();) {
    frames.push(view.slab.view(view.start, view.end));
  }
  const frame = random.pick(frames);
  frame.set(alter(random, frame));
  frame.writeUInt32LE(checksumOf(new Slab(frame), 0, frame.length), Field.checksum);
  return bytes;
}

/** Damage to a segment, a head or the catalog: the exact content, or a refusal. */
export const files: Target = (seed) =>
  simulated(seed, async (world) => {
    const [path, content] = world.random.pick([...FILES]);
    const damaged = new Map(FILES).set(path, mutate(world.random, content));
    try {
      const expected = [...ORDERS, ...STATES].map(({ payload }) => payload);
      assert.deepEqual(await withSystem(world, damaged, readPayloads), expected);
      return 'intact';
    } catch (error) {
      return codeOf(error, 'CORRUPT', 'LAYOUT_CHANGED');
    }
  });

export const frames: Target = (seed) =>
  simulated(seed, (world) => {
    const [path, content] = world.random.pick([...FILES].filter(([one]) => one.endsWith('.seg')));
    const forged = new Map(FILES).set(path, forgeFrame(world.random, content));
    return withSystem(world, forged, readPayloads).then(
      () => 'read',
      (error: unknown) => codeOf(error, 'CORRUPT', 'LAYOUT_CHANGED'),
    );
  });
