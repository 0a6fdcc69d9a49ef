/** The few calls into nact. Its queries and crash policies are never used. */
import nact from 'nact';
import { z } from 'zod';
import type { NactRef } from '../../protocols/exchange.js';

export function isNactRef(value: unknown): value is NactRef {
  return typeof (value as { system?: { name?: unknown } })?.system?.name === 'string';
}

export const nactRefSchema = z.custom<NactRef>(isNactRef, 'expected a nact reference');

/** A reference from the host that nact cannot follow gets nothing, as one to a stopped actor does. */
export function dispatch(to: NactRef, message: unknown): void {
  try {
    (nact.dispatch as typeof dispatch)(to, message);
  } catch {
    // It must not crash the actor that answers.
  }
}

export const stop: (actor: NactRef) => void = nact.stop;
export const startSystem: () => NactRef = nact.start;

export interface NactHooks {
  /** Must not throw: nact's default policy would print the message. */
  receive(message: unknown, sender: unknown): void;
  stopped(): void;
}

/** Spawns under `name`, or under `name-2` and so on where that is taken. */
export function spawn(parent: NactRef, name: string, hooks: NactHooks): NactRef {
  const handler = (_state: undefined, message: unknown, context: object): undefined => {
    hooks.receive(message, (context as { sender?: unknown }).sender);
  };
  for (let copy = 1; ; copy++) {
    try {
      const unique = copy === 1 ? name : `${name}-${copy}`;
      return nact.spawn(parent, handler, unique, { afterStop: () => hooks.stopped() });
    } catch (error) {
      if (!String(error).includes('already exists')) throw error;
    }
  }
}
