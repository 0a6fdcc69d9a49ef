import { SpillwayError } from '../../../protocols/errors.js';
import { filterOf, type From, type Message } from '../../../protocols/messages.js';
import { EncodedPayload } from '../../../protocols/payloads.js';
import { newReaderKey } from '../../api/link.js';
import { jsonMessage } from '../../json/stringify.js';
import type { Call } from './call.js';
import * as schemas from './schemas.js';

/** No cursor starts with a digit. */
function toFrom(from: string | undefined): From | undefined {
  if (from === undefined || !/^\d/.test(from)) return from;
  if (schemas.time.safeParse(from).success) return new Date(from);
  const examples = '"2030-01-01T00:00:00Z" or "2030-01-01T00:00:00+02:00"';
  const problem = 'As a time, `from` needs a date, a time of day and a zone';
  throw new SpillwayError('CURSOR_INVALID', `${problem}: ${examples}.`);
}

function toJson(message: Message): object {
  if (message.payload instanceof EncodedPayload) message.payload = message.payload.decode();
  return jsonMessage(message);
}

async function print({ answer }: Call, messages: readonly Message[]): Promise<object[]> {
  let sizeBytes = 0;
  for (const { payload } of messages)
    if (payload instanceof EncodedPayload) sizeBytes += payload.end - payload.start;
  await answer.prepare(sizeBytes);
  return messages.map(toJson);
}

export async function poll(call: Call): Promise<object> {
  const { desk, subject: queue } = call;
  const options = await call.json(schemas.poll);
  const { from, minBatch, maxBatch } = options;
  const reader = newReaderKey();
  const asked = desk.ask('router', {
    ...{ type: 'poll', queue, reader, minBatch, maxBatch },
    from: toFrom(from),
    filter: filterOf(options),
  } as const);
  const { messages, cursor } = await call.cancelling(asked, () =>
    desk.tell({ to: 'router', request: { type: 'cancel', reader } }),
  );
  return { messages: await print(call, messages), cursor };
}

export async function join(call: Call): Promise<object> {
  const options = await call.json(schemas.join);
  const request = {
    ...options,
    type: 'join',
    queue: call.subject,
    from: toFrom(options.from),
  } as const;
  const { id, syncTimeoutMs } = await call.desk.members.join(call, request);
  return { member: id, syncTimeoutMs };
}

export async function pollAsMember(call: Call): Promise<object> {
  const { received } = await call.json(schemas.memberPoll);
  const { batch, messages, offsets } = await call.desk.members
    .get(call.subject)
    .poll(call, received);
  return { batch, messages: await print(call, messages), offsets };
}

export async function commit(call: Call): Promise<object> {
  const { offsets } = await call.json(schemas.commit);
  await call.desk.members.get(call.subject).commit(offsets);
  return {};
}

export async function sync(call: Call): Promise<object> {
  await call.json(schemas.nothing);
  const { partitions, syncTimeoutMs } = await call.desk.members.get(call.subject).sync();
  return { partitions, syncTimeoutMs };
}

export async function leave(call: Call): Promise<object> {
  await call.json(schemas.nothing);
  await call.desk.members.leave(call.subject);
  return {};
}

export async function stats({ desk, subject: queue }: Call): Promise<object> {
  return (await desk.ask('router', { type: 'stats', queue })).stats;
}

export function listQueues({ desk }: Call): object {
  const queues = desk.listing.queues.map(({ name, maxMessageBytes, deduplicationMode }) => ({
    name,
    maxMessageBytes,
    deduplicationMode,
  }));
  return { queues };
}
