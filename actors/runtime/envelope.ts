import type { SpillwayError } from '../../protocols/errors.js';
import type { Event, Failed, NactRef } from '../../protocols/exchange.js';
import type { LetterOf } from './actor.js';
import { Link } from './chain.js';

export type OnReply = (reply: Event) => void;

/** The side of an actor that its envelopes report to. */
export interface Addressee {
  answered(envelope: Envelope, reply: Event): void;
}

/** An event on its way, and the promise of exactly one reply if it is a request. */
export class Envelope extends Link implements LetterOf<Event, Event> {
  readonly type: string;
  redelivered = false;
  #onReply: OnReply | undefined;

  constructor(
    readonly addressee: Addressee,
    readonly event: Event,
    readonly sentAtMs: number,
    onReply: OnReply | undefined,
    readonly replyTo: NactRef | undefined,
  ) {
    super();
    this.type = event.type;
    this.#onReply = onReply;
  }

  get unanswered(): boolean {
    return this.#onReply !== undefined;
  }

  reply(reply: Event): void {
    const onReply = this.#onReply;
    if (!onReply) return;
    this.#onReply = undefined;
    this.addressee.answered(this, reply);
    onReply(reply);
  }

  fail(error: SpillwayError): void {
    const failed: Failed = { type: 'failed', error };
    this.reply(failed);
  }
}
