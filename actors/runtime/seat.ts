import type { NactRef } from '../../protocols/exchange.js';
import { encodeName } from '../../protocols/names.js';
import type { Cell } from './cell.js';
import { dispatch, spawn, stop } from './nact.js';
import { receiveRaw } from './raw-events.js';
import { WakeUp } from './scheduler.js';

/** Calls back once nact has delivered all that was dispatched before it. */
class Marker {
  constructor(readonly reached: () => void) {}
}

let roots = 0;

/** A nact reference is only a path, so one into a stopped tree would reach a new tree of its name. */
function rootName(name: string): string {
  return ++roots === 1 ? name : `${name}-${roots}`;
}

/** A cell's place in nact's tree: the actor in whose turns it runs, and that the host can reach. */
export class Seat {
  ref: NactRef;
  readonly #markers = new Set<Marker>();
  #nursery: NactRef | undefined;
  #left = false;

  constructor(
    private readonly cell: Cell,
    parent: NactRef,
  ) {
    this.ref = this.#spawn(parent);
  }

  /** Where its children spawn. nact would copy the map of them for each raw event. */
  get nursery(): NactRef {
    if (!this.cell.spec.admit) return this.ref;
    return (this.#nursery ??= spawn(this.ref, 'children', { receive() {}, stopped() {} }));
  }

  wakeUp(call: WakeUp): void {
    const { parent, children } = this.cell;
    // A timer that fired as the actor stopped may still put it in line.
    if (this.#left) parent?.seat.wakeUp(call);
    // nact copies an actor's map of children for each message, and any actor's turn will do.
    else if (children.size > 0) children.values().next().value!.seat.wakeUp(call);
    else dispatch(this.ref, call);
  }

  /** Calls `reached` after the raw events that are on their way. It never comes if we are cut off. */
  mark(reached: () => void): void {
    const marker = new Marker(reached);
    this.#markers.add(marker);
    dispatch(this.ref, marker);
  }

  /** Takes a new place, with all descendants, after the host has cut the old one off. */
  move(parent: NactRef): void {
    this.ref = this.#spawn(parent);
    this.#nursery = undefined;
    for (const marker of this.#markers) dispatch(this.ref, marker);
    for (const child of this.cell.children) child.seat.move(this.nursery);
  }

  leave(): void {
    this.#left = true;
    stop(this.ref);
    this.cell.environment.scheduler.rewake();
  }

  #spawn(parent: NactRef): NactRef {
    const name = encodeName(this.cell.spec.name);
    const ref = spawn(parent, this.cell.parent ? name : rootName(name), {
      receive: (message, sender) => this.#receive(message, sender),
      stopped: () => {
        if (!this.#left && this.ref === ref) this.cell.environment.orphaned();
      },
    });
    return ref;
  }

  #receive(message: unknown, sender: unknown): void {
    const { scheduler } = this.cell.environment;
    if (message instanceof WakeUp) scheduler.woken(message);
    else if (!(message instanceof Marker))
      scheduler.takeIn(() => receiveRaw(this.cell, message, sender));
    else if (this.#markers.delete(message)) message.reached();
  }
}
