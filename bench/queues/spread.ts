import type { Queue, QueueOptions } from './contender.js';

/** `options.queues` queues as one. Each publish goes to the next, and a reader reads one. */
export function spread(
  options: QueueOptions,
  open: (name: string) => Omit<Queue, 'close'>,
): Omit<Queue, 'close'> {
  const queues = queueNames(options).map(open);
  const first = queues[0]!;
  if (queues.length === 1) return first;
  let turn = 0;
  const next = (): Omit<Queue, 'close'> => queues[turn++ % queues.length]!;
  return {
    publish: (message) => next().publish(message),
    publishBatch: (messages) => next().publishBatch(messages),
    reader: ({ queue = 0, ...readOptions }) => queues[queue]!.reader(readOptions),
    async stored() {
      const all = await Promise.all(queues.map((queue) => queue.stored()));
      return {
        messages: all.reduce((sum, { messages }) => sum + messages, 0),
        bytes: all.reduce((sum, { bytes }) => sum + bytes, 0),
      };
    },
  };
}

export const QUEUE_NAME = 'bench';

export function queueNames({ queues = 1 }: QueueOptions): string[] {
  return Array.from({ length: queues }, (_, index) => `${QUEUE_NAME}${index || ''}`);
}
