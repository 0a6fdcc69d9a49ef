import type { Session } from './session.js';
import { stdout, warn } from './terminal.js';

export const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** `timeout` signals both its child and its group, and `npx` passes on what the terminal sent. */
const ECHO_MS = 500;

/**
 * Aborts at the first of these signals, with its name. A terminal that closes sends SIGHUP. The next one ends the process at once,
 * unless it comes so soon that it is an echo of the first.
 */
export function interruption(
  signals: readonly NodeJS.Signals[] = [...STOP_SIGNALS, 'SIGHUP'],
): AbortSignal {
  const controller = new AbortController();
  const stopListening = (): void => {
    for (const signal of signals) process.off(signal, interrupt);
  };
  const interrupt = (name: NodeJS.Signals): void => {
    setTimeout(stopListening, ECHO_MS).unref();
    controller.abort(name);
  };
  for (const signal of signals) process.on(signal, interrupt);
  return controller.signal;
}

/** Waits for a change that nothing can call off, so that a signal does not pass for having done that. */
export function toItsEnd<Result>(change: Promise<Result>): Promise<Result> {
  const advice = 'Another signal ends this command, but not the work of a program that runs.';
  interruption().addEventListener('abort', () =>
    warn(`This cannot be called off, and goes on. ${advice}`),
  );
  return change;
}

/** Runs a command that only reads, until it is interrupted or its reader has gone. True for the first. */
export async function untilStopped(
  { client }: Session,
  work: (stopped: AbortSignal) => Promise<void>,
): Promise<boolean> {
  const interrupted = interruption();
  const stopped = AbortSignal.any([interrupted, stdout.closed]);
  stopped.addEventListener('abort', () => {
    void client.close();
    client.link.abandon?.();
  });
  try {
    await work(stopped);
  } catch (error) {
    if (!stopped.aborted) throw error;
  }
  return interrupted.aborted;
}
