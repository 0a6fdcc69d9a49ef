import type { Cancel } from '../../protocols/ports.js';

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

function tellWatchers(this: AbortSignal): void {
  for (const watcher of watchers.get(this)!) watcher();
}

/** All handles share one listener on a signal, since Node prints a warning at the eleventh. */
export function onAbort(signal: AbortSignal | undefined, watcher: () => void): Cancel {
  if (!signal) return () => undefined;
  const all = watchers.get(signal) ?? new Set();
  watchers.set(signal, all.add(watcher));
  signal.addEventListener('abort', tellWatchers);
  return () => {
    all.delete(watcher);
    if (all.size === 0) signal.removeEventListener('abort', tellWatchers);
  };
}
