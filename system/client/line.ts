import type { SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import type { News, WireRequest } from '../net/wire/events.js';

/** One connection, from its opening to its end. */
export interface Line {
  /** Throws if the request cannot travel. */
  send(id: number, to: unknown, request: WireRequest): void;
  /** Nothing more is heard of it. Resolves once the other end knows, or cannot be told. */
  close(): Promise<void>;
}

export interface LineListener {
  /** The request that waits for its reply under this id. */
  requestOf(id: number): WireRequest | undefined;
  /** A reply, or a notice for the member that the request made. */
  hear(id: number, event: Event): void;
  hearNews(news: News): void;
  /** `orderly`: the other end has taken none of the requests that it left unanswered. */
  ended(cause: SpillwayError, orderly: boolean): void;
}

/** Opens a line, or rejects. One that is not `retryable` is not tried again until it is needed. */
export type Dial = (listener: LineListener, signal: AbortSignal) => Promise<Line>;
