import type { ServerResponse } from 'node:http';
import { closedError, SpillwayError } from '../../../protocols/errors.js';
import { HEAVY_BODY_BYTES, MAX_POLL_BYTES, MAX_SENDING_BYTES } from '../../../protocols/limits.js';
import { SMALL_BODY_BYTES } from '../../../protocols/limits.js';
import type { Outlet, OutletTotal } from '../../../protocols/outlet.js';
import { formatBytes } from '../../../protocols/text.js';
import { stringify } from '../../json/stringify.js';
import { send } from '../page/reply.js';
import type { HeavyWork } from './heavy-work.js';

/** What the replies of all connections share. */
export interface Traffic {
  readonly heavy: HeavyWork;
  readonly outlets: OutletTotal;
  /** Of the replies that wait for their turn or for the network. */
  heldBytes: number;
}

/** One call's reply, which counts against its user's outlet until the network has taken it. */
export class Answer {
  #heldBytes = 0;

  constructor(
    private readonly response: ServerResponse,
    private readonly outlet: Outlet,
    private readonly traffic: Traffic,
  ) {}

  /** No reply can reach the caller. */
  get abandoned(): boolean {
    return !this.response.req.socket.writable;
  }

  /** Resolves when payloads of this size may be printed. */
  async prepare(sizeBytes: number): Promise<void> {
    const { heavy, heldBytes } = this.traffic;
    if (sizeBytes > HEAVY_BODY_BYTES && !this.abandoned) {
      if (heldBytes >= MAX_SENDING_BYTES) throw overloaded(heldBytes);
      this.#hold(sizeBytes);
      await heavy.turn();
    }
    if (this.abandoned) throw closedError('The connection');
  }

  send(value: object): void {
    if (this.abandoned) return;
    const json = stringify(value);
    // A large string would be measured, and then copied to join the headers.
    const body = json.length > SMALL_BODY_BYTES ? Buffer.from(json) : json;
    this.#hold(body.length);
    send(this.response, { status: 200, type: 'application/json', body });
  }

  /** The response has closed. */
  release(): void {
    this.#hold(0);
  }

  #hold(sizeBytes: number): void {
    const { traffic } = this;
    const grownBytes = sizeBytes - this.#heldBytes;
    // However large it is, one reply that is not being read must not hold up its user's other polls.
    const ownBytes =
      Math.min(sizeBytes, MAX_POLL_BYTES) - Math.min(this.#heldBytes, MAX_POLL_BYTES);
    this.#heldBytes = sizeBytes;
    traffic.heldBytes += grownBytes;
    traffic.outlets.bytes += grownBytes - ownBytes;
    this.outlet.add(ownBytes);
  }
}

function overloaded(heldBytes: number): SpillwayError {
  const problem = `The reply is large, and ${formatBytes(heldBytes)} of others have yet to be read.`;
  return new SpillwayError('OVERLOADED', `${problem} Try again.`);
}
