import type { Dump } from '../../protocols/dump.js';
import type { ActorSystem } from '../actor-system.js';
import { diagnose } from './diagnosis.js';

/** Reads the actors' state past their mailboxes. */
export function takeDump(system: ActorSystem): Dump {
  const { runtime, orchestrator, ledger, meters, refusals, remarks } = system;
  const root = runtime.describe();
  refusals.mark(root);
  const memory = ledger.describe();
  // For the next dump: this one cannot wait for a count.
  runtime.tell(orchestrator, { type: 'measureLag' });
  const diagnosis = [
    ...diagnose(root, memory, [...meters.groups.values()]),
    ...[...remarks].flatMap((read) => read()),
  ];
  return { diagnosis, memory, root };
}
