import { invalidRequest } from '../../protocols/errors.js';
import type { Sift } from '../../protocols/groups.js';
import type { Sifted } from '../../protocols/shard.js';
import type { Task } from '../runtime/task.js';
import { type GroupTools, queueOf } from './group-tools.js';

/** Asks each shard about its share of the messages. */
export function* sift(tools: GroupTools, { places }: Sift): Task<Sifted> {
  const { scope, topology } = tools;
  const { partitions } = topology();
  const { shards } = queueOf(tools);
  /** By shard: indexes into `places`. */
  const shares: number[][] = [];
  places.forEach(([partition], index) => {
    if (!partitions[partition]) throw invalidRequest('event', `there is no partition ${partition}`);
    (shares[partitions[partition].shard] ??= []).push(index);
  });
  const replies = yield* scope.all(
    shares.flatMap((share, shard) => [
      scope.ask(shards[shard]!, { type: 'sift', ids: share.map((index) => places[index]![1]) }),
    ]),
  );
  const dropped = Object.values(shares).flatMap((share, asked) =>
    replies[asked]!.dropped.map((index) => share[index]!),
  );
  return { type: 'sifted', dropped };
}
