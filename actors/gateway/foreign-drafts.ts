import { checkSize, type Draft, PayloadKind, type Publication } from '../../protocols/drafts.js';
import { invalidRequest } from '../../protocols/errors.js';
import type { QueueFacts } from '../../protocols/gateway.js';
import { DECODING_STEP_BYTES } from '../../protocols/limits.js';
import { NO_SLAB, Slab } from '../../protocols/payloads.js';
import { ValueInspection } from '../../protocols/value-inspection.js';
import type { Task } from '../runtime/task.js';

/** What another process has drafted is held to the queue's limit, and has to be readable. */
export function* checkForeign(
  publications: readonly Publication[],
  queue: QueueFacts,
  afterStep: () => Task,
): Task {
  let slab = NO_SLAB;
  let decodedBytes = 0;
  for (const { drafts } of publications) {
    for (const draft of drafts) {
      checkSize(draft.sizeBytes, queue.maxMessageBytes);
      if (draft.kind !== PayloadKind.value) continue;
      if (slab.bytes !== draft.payload) slab = new Slab(draft.payload);
      checkValue(slab, draft, queue.maxMessageBytes);
      if ((decodedBytes += draft.payloadBytes) < DECODING_STEP_BYTES) continue;
      decodedBytes = 0;
      yield* afterStep();
    }
  }
}

/** One value that cannot be decoded would stop every reader of the queue. */
function checkValue(
  slab: Slab,
  { kind, payloadStart, payloadBytes }: Draft,
  maxBytes: number,
): void {
  try {
    const value = slab.decode(kind, payloadStart, payloadStart + payloadBytes);
    new ValueInspection('payload', maxBytes, '').inspect(value);
  } catch {
    throw invalidRequest('message', 'payload: is not a value as the client encodes it');
  }
}
