import type { Session } from './session.js';
import { stdout } from './terminal.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** `timeout` signals both its child and its group, and `npx` passes on what the terminal sent. */
const ECHO_MS = 500;

/**
 * Aborts at the first SIGINT or SIGTERM, with its name. The next one ends the process at once,
 * unless it comes so soon that it is an echo of the first.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const stopListening = (): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (name: NodeJS.Signals): void => {
    setTimeout(stopListening, ECHO_MS).unref();
    controller.abort(name);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  return controller.signal;
}

/** Runs a command that only reads, until it is interrupted or its reader has gone. */
export async function untilStopped(
  { client }: Session,
  work: (stopped: AbortSignal) => Promise<void>,
): Promise<void> {
  const stopped = AbortSignal.any([interruption(), stdout.closed]);
  stopped.addEventListener('abort', () => {
    void client.close();
    client.link.abandon?.();
  });
  try {
    await work(stopped);
  } catch (error) {
    if (!stopped.aborted) throw error;
  }
}
