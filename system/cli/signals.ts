import { stdout } from './terminal.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** Aborts at the first SIGINT or SIGTERM, with its name. The next one ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const interrupt = (name: NodeJS.Signals): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    controller.abort(name);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  return controller.signal;
}

/** Runs a command that has no end of its own, until it is interrupted or its reader has gone. */
export async function untilStopped(
  stop: () => void,
  work: (stopped: AbortSignal) => Promise<void>,
): Promise<void> {
  const stopped = AbortSignal.any([interruption(), stdout.closed]);
  stopped.addEventListener('abort', stop);
  try {
    await work(stopped);
  } catch (error) {
    if (!stopped.aborted) throw error;
  }
}
