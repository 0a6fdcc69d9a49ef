import { isDeepStrictEqual } from 'node:util';
import { withoutPassword } from '../config/database-url.js';
import type { EtcdSettings, Settings } from '../config/settings.js';
import { SpillwayError } from '../protocols/errors.js';
import { quote } from '../protocols/text.js';

/** A login and certificates may change under a client of etcd. */
function placeOf(etcd: EtcdSettings | undefined): unknown {
  return etcd && [etcd.endpoints, etcd.prefix, Boolean(etcd.ssl)];
}

function fixedOfCluster({ cluster }: Settings): unknown {
  if (!cluster) return undefined;
  const journals = [...cluster.journals.values()].map(withoutPassword);
  return { ...cluster, etcd: placeOf(cluster.etcd), journals };
}

/** What new settings change that only a restart can. */
export function fixedChanges(current: Settings, next: Settings): string[] {
  const fixed: string[] = [];
  if (next.dataDir !== current.dataDir) fixed.push('data_dir');
  if (!isDeepStrictEqual(next.listen, current.listen)) fixed.push('listen');
  if (!next.tls !== !current.tls) fixed.push('whether there is tls');
  // A file that is saved halfway must not open a server to everybody.
  if (current.listen && current.credentials && !next.credentials)
    fixed.push('a server with credentials to one without');
  // Another layout has other journals too, and gets its own error.
  const sameLayout = !current.cluster || isDeepStrictEqual(next.layout, current.layout);
  if (sameLayout && !isDeepStrictEqual(fixedOfCluster(next), fixedOfCluster(current)))
    fixed.push('cluster');
  if (next.spilling.root !== current.spilling.root) fixed.push('spilling.root');
  if (next.spilling.workersCount !== current.spilling.workersCount) {
    fixed.push('spilling.io_thread_pool.workers_count');
  }
  if (next.spilling.inline !== current.spilling.inline)
    fixed.push('spilling.io_thread_pool.inline');
  for (const { name, walMode } of next.queues.values()) {
    const before = current.queues.get(name)?.walMode ?? walMode;
    if ((before === 'none') !== (walMode === 'none')) {
      fixed.push(`wal.mode of ${quote(name)} from ${before} to ${walMode}`);
    }
  }
  if (!isDeepStrictEqual(placeOf(next.inEtcd?.etcd), placeOf(current.inEtcd?.etcd)))
    fixed.push('config.etcd');
  return fixed;
}

export function checkReloadable(current: Settings, next: Settings): void {
  const fixed = fixedChanges(current, next);
  if (fixed.length === 0) return;
  throw new SpillwayError(
    'CONFIG_INVALID',
    `A reload cannot change ${fixed.join(', ')}. Nothing was changed. Close and start again.`,
  );
}
