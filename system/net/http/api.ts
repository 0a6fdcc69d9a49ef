/** The JSON API of one listener. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { PublishGate } from '../../../actors/router/publish-gate.js';
import { closedError } from '../../../protocols/errors.js';
import type { Principal } from '../../../protocols/gateway.js';
import { DRAIN_MS, HEAVY_BODY_BYTES } from '../../../protocols/limits.js';
import type { ActorSystem } from '../../actor-system.js';
import { Answer, type Traffic } from './answer.js';
import { Bodies } from './bodies.js';
import { Call } from './call.js';
import { Desk } from './desk.js';
import { HeavyWork } from './heavy-work.js';
import { findRoute } from './routes.js';

const HELD_UP =
  'Polls over HTTP wait, since clients of the same user have not read their earlier replies.';

export function isApiPath(path: string): boolean {
  return path.startsWith('/v1/') || path === '/v1';
}

export class Api {
  /** By login. */
  readonly #desks = new Map<string, Desk>();
  readonly #traffic: Traffic = { heavy: new HeavyWork(), outlets: { bytes: 0 }, heldBytes: 0 };
  readonly #bodies: Bodies;
  /** Its own, so that other processes cannot have the host's publishes refused. */
  readonly #gate: PublishGate;
  /** Requests whose replies the network has not taken. */
  #open = 0;
  #onQuiet: (() => void) | undefined;

  constructor(private readonly system: ActorSystem) {
    const { clock, ledger } = system;
    this.#bodies = new Bodies(clock, ledger.open('HTTP bodies'), this.#traffic.heavy);
    // Every body has passed its route's schema, whatever `validation_enabled` says.
    this.#gate = system.openGate('HTTP publishes in flight', () => false, HEAVY_BODY_BYTES);
    system.afterChange.add(() => this.#review());
    system.remarks.add(() =>
      [...this.#desks.values()].some(({ outlet }) => outlet.holdsUp) ? [HELD_UP] : [],
    );
    system.beforeClose.add(() => this.#close());
  }

  /** Sends the reply, or throws what has to be sent in its place. */
  async serve(
    path: string,
    request: IncomingMessage,
    response: ServerResponse,
    principal: Principal,
  ): Promise<void> {
    const [route, subject] = findRoute(request.method, path);
    if (this.system.closed) throw closedError();
    const desk = this.#deskOf(principal);
    const answer = new Answer(response, desk.outlet, this.#traffic);
    if (answer.abandoned) return;
    this.#open += 1;
    response.on('close', () => {
      answer.release();
      if (--this.#open === 0) this.#onQuiet?.();
    });
    const call = new Call(request, response, answer, desk, subject, this.#bodies);
    answer.send(await route.answer(call));
  }

  #deskOf(principal: Principal): Desk {
    const login =
      principal.kind === 'user' ? principal.passwordDigest.toString('base64') + principal.name : '';
    let desk = this.#desks.get(login);
    if (!desk)
      this.#desks.set(
        login,
        (desk = new Desk(this.system, principal, this.#gate, this.#traffic.outlets)),
      );
    return desk;
  }

  #review(): void {
    for (const [login, desk] of this.#desks) {
      desk.settingsChanged();
      if (this.system.access.recognises(desk.principal)) continue;
      this.#desks.delete(login);
      void desk.end();
    }
  }

  async #close(): Promise<void> {
    this.#bodies.close();
    await Promise.all([...this.#desks.values()].map((desk) => desk.end()));
    if (this.#open === 0) return;
    await new Promise<void>((resolve) => {
      const cancel = this.system.clock.after(DRAIN_MS, resolve);
      this.#onQuiet = () => resolve(cancel());
    });
  }
}
