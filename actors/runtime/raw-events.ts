import { z } from 'zod';
import { verify } from '../../protocols/check.js';
import { invalidRequest, messageOf, SpillwayError } from '../../protocols/errors.js';
import type { Event, Failed, NactRef } from '../../protocols/exchange.js';
import type { Cell } from './cell.js';
import { dispatch, isNactRef } from './nact.js';

const requestIdSchema = z
  .union([z.string(), z.number()], 'expected a string or a number')
  .optional();

interface ReturnAddress {
  readonly to: NactRef;
  readonly requestId: unknown;
}

/** Without a `replyTo`, nact's own sender can still be told what is wrong. */
function returnAddress(message: unknown, sender: unknown): ReturnAddress | undefined {
  try {
    const { replyTo, requestId } = Object(message) as Record<string, unknown>;
    const to = isNactRef(replyTo) ? replyTo : sender;
    return isNactRef(to) ? { to, requestId } : undefined;
  } catch {
    return undefined;
  }
}

/** Takes a message that one of the host's actors dispatched, and sees that it gets its reply. */
export function receiveRaw(cell: Cell, message: unknown, sender: unknown): void {
  const { logger, liveness } = cell.environment;
  const address = returnAddress(message, sender);
  if (!address) {
    logger.warn({ actor: cell.path }, 'An event was dropped: it has no nact reference in replyTo.');
    return;
  }
  const answer = (reply: Event): void => {
    dispatch(address.to, { requestId: address.requestId, ...reply });
    liveness.release();
  };
  liveness.hold();
  try {
    const { replyTo, requestId, ...request } = Object(message) as Record<string, unknown>;
    if (replyTo !== address.to) throw invalidRequest('event', 'replyTo: expected a nact reference');
    if (!cell.spec.admit) throw invalidRequest('event', `${cell.spec.kind} takes no raw events`);
    verify(requestIdSchema, requestId, 'requestId');
    cell.post(cell.spec.admit(request), answer, address.to);
  } catch (cause) {
    // A getter that throws is the sender's fault, and must not cost the actor its state.
    const error =
      cause instanceof SpillwayError ? cause : invalidRequest('event', messageOf(cause));
    const failed: Failed = { type: 'failed', error };
    answer(failed);
  }
}
