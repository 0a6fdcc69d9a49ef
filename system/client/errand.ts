import { fenced, SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import { isChange } from '../../protocols/gateway.js';
import type { MemberNotice } from '../../protocols/groups.js';
import { inDoubt } from '../../protocols/outcomes.js';
import type { ReaderKey } from '../../protocols/router.js';
import type { Origin } from '../../protocols/shard.js';
import type { WireRequest } from '../net/wire/events.js';

export interface ErrandRequest extends WireRequest {
  readonly queue?: string;
  readonly member?: string;
  readonly reader?: ReaderKey | undefined;
  readonly origin?: Origin | undefined;
  readonly notify?: (notice: MemberNotice) => void;
}

/** One request, from its call to its reply, over however many lines. */
export class Errand {
  /** It is on the present line. */
  sent = false;
  settled = false;
  /** When it went out on a line that then broke, so that it may have taken effect. */
  lostAtMs: number | undefined = undefined;
  sentAtMs = 0;
  /** When it is given up. Set once it has had to wait for a line. */
  dueMs = Infinity;
  /** Its reader has closed, so it does not wait for another line. */
  withdrawn = false;
  /** For publications that have no origin of their own: their place among this producer's. */
  numbering: Pick<Origin, 'sequence' | 'turn'> | undefined = undefined;

  constructor(
    readonly id: number,
    readonly to: unknown,
    readonly request: ErrandRequest,
    readonly onReply: (reply: Event) => void,
  ) {}

  /** A membership or a trace ends with its line, and other changes could take effect twice. */
  get repeatable(): boolean {
    const { request, lostAtMs } = this;
    if (request.member !== undefined || request.type === 'readTrace') return false;
    return lostAtMs === undefined || request.publications !== undefined || !isChange(request);
  }

  /** The reply when no line will bring one. */
  giveUp(cause: SpillwayError): Event {
    const { type, member } = this.request;
    if (type === 'leave') return { type: 'left' };
    const unreached = member === undefined ? cause : fenced('The connection was lost');
    const error =
      this.lostAtMs !== undefined && isChange(this.request) ? inDoubt(cause) : unreached;
    return { type: 'failed', error } as Event;
  }
}
