/** The least that a queue with a file of its own must do. Its payloads are bytes of one size. */

import { join } from 'node:path';
import { type Message, type Queue, type QueueOptions, READ_BATCH } from '../queues/contender.js';
import { spread } from '../queues/spread.js';
import { MESSAGE_BYTES } from '../workloads/traffic.js';
import { BareFile, type Bytes } from './bare-file.js';

/** The publishes of one tick share an append. */
export function bareQueue(bytes: Bytes, options: QueueOptions): Omit<Queue, 'close'> {
  const { sizeBytes = MESSAGE_BYTES } = options;
  let payloads: Buffer[] = [];
  let appended: Promise<unknown>;
  const append = (): Promise<unknown> | undefined => {
    const joined = payloads.length === 1 ? payloads[0]! : Buffer.concat(payloads);
    payloads = [];
    return bytes.append(joined);
  };
  const publish = ({ payload }: Message): Promise<unknown> => {
    if (payloads.push(payload as Buffer) === 1)
      appended = new Promise((resolve) => process.nextTick(() => resolve(append())));
    return appended;
  };
  return {
    publish,
    publishBatch: (messages) => messages.map(publish)[0]!,
    reader({ maxBatch = READ_BATCH }) {
      let position = 0;
      return async () => {
        const batch = await bytes.read(position, maxBatch * sizeBytes);
        position += batch.length;
        return Array.from({ length: batch.length / sizeBytes }, (_, index) => ({
          payload: batch.subarray(index * sizeBytes, (index + 1) * sizeBytes),
        }));
      };
    },
    async stored() {
      const storedBytes = await bytes.size();
      return { messages: storedBytes / sizeBytes, bytes: storedBytes };
    },
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const files: BareFile[] = [];
  const open = (name: string): Omit<Queue, 'close'> => {
    files.push(new BareFile(join(directory, name), options.walMode === 'fsync'));
    return bareQueue(files.at(-1)!, options);
  };
  return {
    ...spread(options, open),
    close: async () => void (await Promise.all(files.map((file) => file.close()))),
  };
}
