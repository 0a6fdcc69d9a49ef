/** The serving end of one WebSocket. It reads no faster than the actors work and the client listens. */
import type { Socket } from 'node:net';
import Denque from 'denque';
import type { WebSocket } from 'ws';
import { expected, hasCode } from '../../../protocols/errors.js';
import type { Event, Failed } from '../../../protocols/exchange.js';
import type { Principal } from '../../../protocols/gateway.js';
import type { Join, Joined, MemberNotice } from '../../../protocols/groups.js';
import * as limits from '../../../protocols/limits.js';
import type { Account } from '../../../protocols/memory.js';
import { Outlet, type OutletTotal } from '../../../protocols/outlet.js';
import type { Cancel } from '../../../protocols/ports.js';
import type { ActorSystem } from '../../actor-system.js';
import type { NodeVisit, NodeAddressed } from '../../cluster/node-visit.js';
import { Visit } from '../../visit.js';
import { encodeReply, NEWS_ID } from '../wire/events.js';
import { Close, decodeFrame, headBytesOf, SUBPROTOCOL } from '../wire/frame.js';
import { Sender, watchSilence } from '../wire/socket.js';
import { RemoteWorkers } from './remote-workers.js';
import { isEnvelope, type Reading, readRequest } from './requests.js';

/** What a reply takes on the heap while it waits for the network, besides its bytes. */
const FRAME_HEAP_BYTES = 512;

/** More than pongs and polls come to between two heartbeats of an idle client. */
const UPLOAD_BYTES = 1024;

export interface Arrival {
  readonly peer: WebSocket;
  readonly socket: Socket;
  readonly principal: Principal;
  /** Counts the requests of all connections that wait for their reply. */
  readonly intake: Account;
  readonly outlets: OutletTotal;
}

export class Connection {
  /** Resolves when the socket has closed and all its requests have ended. */
  readonly ended: Promise<void>;
  readonly #outlet: Outlet;
  readonly #visit: Pick<NodeVisit, 'send'> & Pick<Visit, 'end'> & Partial<Pick<Visit, 'vouch'>>;
  readonly #sender: Sender;
  readonly #reading: Reading;
  /** Frames that had been read already when the connection was paused. */
  readonly #backlog = new Denque<Buffer>();
  readonly #workers: RemoteWorkers;
  #requests = 0;
  #intakeBytes = 0;
  /** A member's sync has come through since the last heartbeat. */
  #synced = false;
  #admitting = false;
  #leaving = false;

  constructor(
    private readonly system: ActorSystem,
    private readonly arrival: Arrival,
  ) {
    const { peer, socket, principal } = arrival;
    const isNode = principal.kind === 'node';
    // Clients that do not read must not slow the cluster.
    this.#outlet = new Outlet(isNode ? undefined : arrival.outlets);
    this.#visit = isNode
      ? system.cluster!.visit((news) => this.#send(NEWS_ID, news), this.#outlet)
      : new Visit(system, principal, { outlet: this.#outlet });
    this.#sender = new Sender(peer, socket);
    this.#workers = new RemoteWorkers(system, () => this.#send(NEWS_ID, { type: 'draining' }));
    this.#reading = {
      isNode,
      bucketOf: (key) => system.bucketOf(key),
      producerPrefix: principal.kind === 'user' ? `${principal.name} ` : '',
    };
    const stopWatching = watchSilence(socket, system.clock, (...heard) => this.#beat(...heard));
    this.ended = new Promise((resolve) =>
      peer.once('close', () => resolve(this.#end(stopWatching))),
    );
    // A broken frame closes the connection, which is all there is to do about it.
    peer.on('error', () => undefined).on('message', (frame: Buffer) => this.#receive(frame));
    // Pongs must not pile up for a client that does not listen.
    peer.on('ping', (data) => peer.bufferedAmount === 0 && peer.pong(data));
    this.#list();
    // A node is served until the roles have been handed over.
    if (isNode) return;
    system.afterChange.add(this.#list);
    system.beforeClose.add(this.leave);
    system.beforeGivingUp.add(this.cut);
  }

  /** Takes no more requests, answers those that it has, and says so as it closes. */
  readonly leave = async (): Promise<void> => {
    const { peer } = this.arrival;
    this.#leaving = true;
    this.#backlog.clear();
    await this.#visit.end(true);
    peer.resume();
    peer.close(Close.goingAway);
    await this.ended;
  };

  /** Its client sends again what has no reply, on its next connection or to the next server. */
  readonly cut = (): void => {
    this.#leaving = true;
    void this.#visit.end();
    this.arrival.peer.terminate();
  };

  async #end(stopWatching: Cancel): Promise<void> {
    const { system } = this;
    this.#leaving = true;
    this.#backlog.clear();
    stopWatching();
    this.#outlet.close();
    system.afterChange.delete(this.#list);
    system.beforeGivingUp.delete(this.cut);
    this.#workers.allLeft();
    await this.#visit.end();
    system.beforeClose.delete(this.leave);
  }

  /** A client whose login no longer holds is sent away, and learns why when it comes back. */
  readonly #list = (): void => {
    const { access, standIn } = this.system;
    const { principal } = this.arrival;
    if (!access.recognises(principal)) return void this.leave();
    const listing = { ...access.listing(principal), standIn };
    this.#send(NEWS_ID, listing);
  };

  #beat(silentMs: number, arrivedBytes: number): void {
    const { peer } = this.arrival;
    // While it is not read for our own slowness, its silence says nothing.
    const heard = peer.isPaused && this.#outlet.unsentBytes === 0;
    if (heard || (arrivedBytes > UPLOAD_BYTES && !this.#synced)) this.#visit.vouch?.();
    this.#synced = false;
    // The command line may be stopped for long, and is let in by the directory's permissions.
    const spared = this.arrival.principal.kind === 'owner' && this.#outlet.unsentBytes === 0;
    if (silentMs >= limits.CLIENT_SILENCE_MS && !heard && !spared) peer.terminate();
    else peer.ping();
  }

  #receive(frame: Buffer): void {
    if (this.#leaving) return;
    this.#backlog.push(frame);
    this.system.runtime.takeInFromSocket(this.#admit);
  }

  #hasRoom(): boolean {
    if (this.#outlet.unsentBytes >= limits.MAX_OUTLET_BYTES) return false;
    const crowded = this.arrival.intake.bytes >= limits.MAX_TOTAL_INTAKE_BYTES;
    const maxBytes = crowded ? limits.LIGHT_INTAKE_BYTES : limits.MAX_INTAKE_BYTES;
    return this.#requests < limits.MAX_CONNECTION_REQUESTS && this.#intakeBytes < maxBytes;
  }

  readonly #admit = (): void => {
    const { peer } = this.arrival;
    // A refusal is answered within `#serve`, and comes back here.
    if (this.#admitting || this.#leaving) return;
    this.#admitting = true;
    while (this.#backlog.length > 0 && this.#hasRoom()) this.#serve(this.#backlog.shift()!);
    this.#admitting = false;
    if (this.#backlog.length > 0) peer.pause();
    else if (peer.isPaused) peer.resume();
  };

  #serve(frame: Buffer): void {
    const decoded = tryToDecode(frame);
    if (!decoded || !isEnvelope(decoded.head)) {
      this.#leaving = true;
      this.#backlog.clear();
      return this.arrival.peer.close(Close.invalidData, `Expected a frame of ${SUBPROTOCOL}.`);
    }
    const [id, to, request] = decoded.head;
    let addressed: NodeAddressed;
    try {
      addressed = readRequest(to, request, decoded.body, this.#reading);
    } catch (error) {
      return this.#send(id, { type: 'failed', error: expected(error) } as Event);
    }
    if (addressed.to !== 'system' && this.system.closed && !this.#reading.isNode) void this.leave();
    else if (addressed.request.type === 'join') this.#join(id, addressed.request, frame.length);
    else this.#pass(id, addressed, frame.length);
  }

  #pass(
    id: number,
    addressed: NodeAddressed,
    sizeBytes: number,
    hear?: (reply: Event) => void,
  ): void {
    const { intake } = this.arrival;
    const { type } = addressed.request;
    // A poll waits for as long as there is nothing to read, and the Gateway bounds those.
    const weight = type === 'poll' || type === 'readTrace' ? 0 : 1;
    this.#synced ||= type === 'sync';
    this.#requests += weight;
    this.#intakeBytes += weight * sizeBytes;
    intake.add(weight * sizeBytes);
    this.#visit.send(addressed, (reply) => {
      this.#requests -= weight;
      this.#intakeBytes -= weight * sizeBytes;
      intake.add(-weight * sizeBytes);
      hear?.(reply);
      // What our own leaving has refused stays unanswered, and the client sends it again.
      if (!this.#leaving || !hasCode((reply as Failed).error, 'CLOSED')) this.#send(id, reply);
      if (type === 'leave') this.#workers.left(addressed.request.member);
      if (this.#backlog.length > 0) queueMicrotask(this.#admit);
    });
  }

  #join(id: number, request: Join, sizeBytes: number): void {
    const drains = !this.#reading.isNode;
    // It stays unanswered, and the client sends it again to whoever serves next.
    if (drains && this.system.closing) return;
    const notify = (notice: MemberNotice): void => {
      this.#send(id, notice);
      if (notice.type === 'revoked' && notice.reason !== 'rebalance')
        this.#workers.left(notice.member);
    };
    this.#pass(id, { to: 'orchestrator', request: { ...request, notify } }, sizeBytes, (reply) => {
      if (reply.type !== 'joined' || !request.pipelined || !drains || this.#leaving) return;
      this.#workers.joined((reply as Joined).member);
    });
  }

  #send(id: number, reply: Event): void {
    const { peer } = this.arrival;
    if (peer.readyState !== peer.OPEN) return;
    const frame = encodeReply(id, reply);
    const sizeBytes = frame.length + FRAME_HEAP_BYTES;
    this.#outlet.addUnsent(sizeBytes);
    this.#sender.send(frame, () => {
      this.#outlet.addUnsent(-sizeBytes);
      if (this.#backlog.length > 0) this.#admit();
    });
  }
}

function tryToDecode(frame: Buffer): ReturnType<typeof decodeFrame> | undefined {
  try {
    return headBytesOf(frame) > limits.MAX_REQUEST_HEAD_BYTES ? undefined : decodeFrame(frame);
  } catch {
    return undefined;
  }
}
