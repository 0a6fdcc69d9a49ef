import type { Socket } from 'node:net';
import { HANDSHAKE_TIMEOUT_MS, MAX_CONNECTIONS } from '../../../protocols/limits.js';
import type { Cancel, Clock, Logger } from '../../../protocols/ports.js';

const REPEAT_WARNING_MS = 60_000;

/** The same for a TCP socket and for the TLS socket on top of it. */
function endpointOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress}`;
}

/** Bounds the listener's sockets, and the time that one may stay without saying who it is. */
export class Doorway {
  readonly #sockets = new Set<Socket>();
  /** The oldest comes first. */
  readonly #strangers = new Map<string, { socket: Socket; cancel: Cancel }>();
  #warnedAtMs = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  enter(socket: Socket): void {
    const endpoint = endpointOf(socket);
    const cancel = this.clock.after(HANDSHAKE_TIMEOUT_MS, () => this.#expel(socket, endpoint));
    this.#sockets.add(socket);
    this.#strangers.set(endpoint, { socket, cancel });
    socket.unref().once('close', () => this.#expel(socket, endpoint));
    if (this.#sockets.size <= MAX_CONNECTIONS) return;
    // So strangers cannot keep users out. Where all others are known, it is the newcomer itself.
    const [oldest, stranger] = this.#strangers.entries().next().value!;
    this.#expel(stranger.socket, oldest);
    this.#warnOfCrowd();
  }

  /** Its caller has logged in. */
  recognise(socket: Socket): void {
    if (this.#strangers.size > 0) this.#forget(endpointOf(socket));
  }

  /** Whether it is to be cut soon, unless its caller logs in. */
  isStranger(socket: Socket): boolean {
    return this.#strangers.has(endpointOf(socket));
  }

  expelAll(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #warnOfCrowd(): void {
    const nowMs = this.clock.elapsedMs();
    if (nowMs - this.#warnedAtMs < REPEAT_WARNING_MS) return;
    this.#warnedAtMs = nowMs;
    const problem = `The listener has ${MAX_CONNECTIONS} connections, its limit, and cuts more.`;
    this.logger.warn(
      {},
      `${problem} Look for clients that keep many, such as one for each long poll.`,
    );
  }

  #expel(socket: Socket, endpoint: string): void {
    socket.destroy();
    this.#sockets.delete(socket);
    if (this.#strangers.get(endpoint)?.socket === socket) this.#forget(endpoint);
  }

  #forget(endpoint: string): void {
    this.#strangers.get(endpoint)?.cancel();
    this.#strangers.delete(endpoint);
  }
}
