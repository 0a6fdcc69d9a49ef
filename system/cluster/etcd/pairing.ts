import type { EtcdClient } from '../../../config/etcd/client.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { quote } from '../../../protocols/text.js';

export const PAIRING = 'storage';

/**
 * Ties a prefix to the databases of its first node, for good. A node with others would take shards,
 * find them empty, and store where nobody else looks.
 */
export async function checkPairing(client: EtcdClient, name: string, mark: string): Promise<void> {
  const key = Buffer.from(name);
  const { succeeded, responses } = await client.transact({
    compare: [{ key, target: 'Create', result: 'Equal', create_revision: '0' }],
    success: [{ request_put: { key, value: Buffer.from(mark) } }],
    failure: [{ request_range: { key } }],
  });
  if (succeeded || responses[0]!.response_range.kvs[0]!.value.toString() === mark) return;
  throw new SpillwayError(
    'LAYOUT_CHANGED',
    'cluster.journal names other databases than this cluster began with, or they were emptied. ' +
      `Point it at the right ones. To begin anew on these, stop all nodes and delete ${quote(name)} in etcd.`,
  );
}
