import { z } from 'zod';
import { check, invalidRequest } from '../../protocols/check.js';
import { expected } from '../../protocols/errors.js';
import type { Event, NactRef } from '../../protocols/exchange.js';
import type { Cell } from './cell.js';
import { dispatch, nactRefSchema } from './nact.js';

const requestIdSchema = z.union([z.string(), z.number()]).optional();

function isNactRef(value: unknown): value is NactRef {
  return nactRefSchema.safeParse(value).success;
}

/** Takes a message that one of the host's actors dispatched, and sees that it gets its reply. */
export function receiveRaw(cell: Cell, message: unknown, sender: unknown): void {
  const { logger, liveness } = cell.environment;
  const { replyTo, requestId, ...request } = Object(message) as Record<string, unknown>;
  const addressed = isNactRef(replyTo);
  const recipient = addressed ? replyTo : sender;
  if (!addressed && !isNactRef(sender)) {
    logger.warn({ actor: cell.path }, 'An event was dropped: it has no nact reference in replyTo.');
    return;
  }
  const answer = (reply: Event): void => {
    dispatch(recipient as NactRef, { ...reply, requestId });
    liveness.release();
  };
  liveness.hold();
  try {
    if (!addressed) throw invalidRequest('event', 'replyTo: expected a nact reference');
    if (!cell.spec.admit) throw invalidRequest('event', `${cell.spec.kind} takes no raw events`);
    check(requestIdSchema, requestId, 'requestId');
    cell.post(cell.spec.admit(request), answer, replyTo);
  } catch (error) {
    const failed = { type: 'failed', error: expected(error) };
    answer(failed);
  }
}
