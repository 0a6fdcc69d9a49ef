/** The least behind the HTTP API: it appends each request's JSON to a file, and answers from memory with all that the API promises. */

import { join } from 'node:path';
import { type Message, type Queue, READ_BATCH } from '../queues/contender.js';
import { BareFile } from './bare-file.js';

const SHARD = 'core-1';

export interface BareApi extends Pick<Queue, 'reader' | 'stored' | 'close'> {
  /** Returns a result for each message. */
  store(body: string, messages: readonly Message[]): object[];
}

export function openBareApi(directory: string): BareApi {
  const file = new BareFile(join(directory, 'bodies'), false);
  const payloads: unknown[] = [];
  return {
    store(body, messages) {
      void file.append(Buffer.from(body));
      return messages.map(({ payload }) => ({
        id: payloads.push(payload),
        shard: SHARD,
        duplicate: false,
      }));
    },
    reader({ maxBatch = READ_BATCH }) {
      let id = 0;
      return async () => {
        const timestamp = Date.now();
        return payloads
          .slice(id, id + maxBatch)
          .map((payload) => ({ id: ++id, shard: SHARD, bucket: id % 3000, timestamp, payload }));
      };
    },
    stored: async () => ({ messages: payloads.length, bytes: file.size() }),
    close: () => file.close(),
  };
}
