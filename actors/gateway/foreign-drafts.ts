import { checkSize, type Draft, PayloadKind, type Publication } from '../../protocols/drafts.js';
import { invalidRequest } from '../../protocols/errors.js';
import type { QueueFacts } from '../../protocols/gateway.js';
import { ValueInspection } from '../../protocols/value-inspection.js';
import { decodeValue } from '../../protocols/values.js';

/** What another process has drafted is held to the queue's limit, and has to be readable. */
export function checkForeign(publications: readonly Publication[], queue: QueueFacts): void {
  for (const { drafts } of publications) {
    for (const draft of drafts) {
      checkSize(draft.sizeBytes, queue.maxMessageBytes);
      if (draft.kind === PayloadKind.value) checkValue(draft, queue.maxMessageBytes);
    }
  }
}

/** One value that cannot be decoded would stop every reader of the queue. */
function checkValue({ payload, payloadStart, payloadBytes }: Draft, maxBytes: number): void {
  try {
    const value = decodeValue(payload.subarray(payloadStart, payloadStart + payloadBytes));
    new ValueInspection('payload', maxBytes, '').inspect(value);
  } catch {
    throw invalidRequest('message', 'payload: is not a value as the client encodes it');
  }
}
