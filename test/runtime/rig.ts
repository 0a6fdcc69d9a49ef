import { Runtime } from '../../actors/runtime/runtime.js';
import { ManualClock } from '../support/manual-clock.js';

/** A bare runtime on a manual clock, for actors that misbehave on request. */
export class Rig {
  clock = new ManualClock();
  logs = [];
  runtime = new Runtime({
    clock: this.clock,
    logger: Object.fromEntries(
      ['info', 'warn', 'error'].map((level) => [level, (_, message) => this.logs.push(message)]),
    ),
    onOrphaned: () => this.logs.push('orphaned'),
  });

  /** An actor that runs each request's own `act(letter, context)`. */
  spawn(name, { parent = this.runtime.root, hooks = () => ({}), ...spec } = {}) {
    const create = (context) => ({
      receive: (letter) => letter.event.act(letter, context),
      ...hooks(context),
    });
    return this.runtime.spawn(parent, { kind: 'Puppet', name, create, ...spec });
  }

  ask(ref, act, type = 'act') {
    return this.runtime.request(ref, { type, act });
  }

  /** Returns the list that every reply to this request is added to, as its type or error code. */
  send(ref, act, type = 'act') {
    const replies = [];
    this.runtime.send(ref, { type, act }, (reply) => replies.push(reply.error?.code ?? reply.type));
    return replies;
  }

  node(name) {
    return this.runtime.describe().children.find((child) => child.name === name);
  }
}

export const reply = (letter) => letter.reply({ type: 'done' });
export const ignore = () => undefined;
export const crash = () => {
  throw new Error('broken invariant');
};

export function useRig() {
  let rig;
  beforeEach(() => void (rig = new Rig()));
  afterEach(() => rig.runtime.stop(rig.runtime.root));
  return () => rig;
}
