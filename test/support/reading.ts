/** Every message that a subscription has now. The queue needs `poll_batch_timeout: 0` to be quick. */
export async function readAll(queue, options = {}) {
  const subscription = queue.subscribe(options);
  const all = [];
  for (;;) {
    const { messages } = await subscription.poll();
    if (messages.length === 0) return all;
    for (const message of messages) all.push(message);
  }
}

export async function readPayloads(queue, options) {
  return (await readAll(queue, options)).map(({ payload }) => payload);
}

export function payloadsOf({ messages }) {
  return messages.map(({ payload }) => payload);
}
