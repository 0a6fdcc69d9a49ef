import { digestOf } from '../../config/credentials.js';
import type { Settings } from '../../config/settings.js';

const marks = new WeakMap<Settings, string>();

/** The same on nodes that have the same queues, and agree on what those store and keep. */
export function queuesMarkOf(settings: Settings): string {
  if (!marks.has(settings)) {
    const queues = [...settings.queues.values()].map(
      ({ name, walMode, deduplicationMode, retention }) =>
        JSON.stringify([name, walMode === 'none', deduplicationMode, retention]),
    );
    marks.set(settings, digestOf(queues.sort().join()).toString('base64url'));
  }
  return marks.get(settings)!;
}
