import nact from 'nact';

/** One of the host's own nact actors, which talks to Spillway with `dispatch` alone. */
export class HostActor {
  system = nact.start();
  /** Events that answer no request of `ask`, such as `pressure`. */
  notices = [];
  #waiting = new Map();
  #requests = 0;
  ref = nact.spawn(this.system, (_state, event) => this.#receive(event), 'host');

  /** Resolves to the reply, which may be `failed`. */
  ask(to, event) {
    const requestId = ++this.#requests;
    nact.dispatch(to, { ...event, replyTo: this.ref, requestId });
    return new Promise((resolve) => this.#waiting.set(requestId, resolve));
  }

  stop() {
    nact.stop(this.system);
  }

  #receive(event) {
    const resolve = this.#waiting.get(event.requestId);
    this.#waiting.delete(event.requestId);
    if (resolve) resolve(event);
    else this.notices.push(event);
  }
}
