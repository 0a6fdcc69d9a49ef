import { z } from 'zod';
import { checkFilter } from '../../../config/topology.js';
import { check, functionSchema, nameSchema } from '../../../protocols/check.js';
import { kindOfError } from '../../../protocols/errors.js';
import {
  type GroupOptions,
  groupOptionsShape,
  type RevokeReason,
} from '../../../protocols/groups.js';
import { filterOf } from '../../../protocols/messages.js';
import type { Link } from '../link.js';

export interface JoinOptions extends GroupOptions {
  /** Aborting it closes the member. */
  readonly signal?: AbortSignal | undefined;
  /** It has been given these partitions. */
  readonly onAssigned?: ((partitions: number[]) => unknown) | undefined;
  /** It reads these no more. After a `rebalance` it can still commit the batch that it has. */
  readonly onRevoked?: ((partitions: number[], reason: RevokeReason) => unknown) | undefined;
}

export const joinOptionsShape = {
  ...groupOptionsShape,
  signal: z.instanceof(AbortSignal).optional(),
  onAssigned: functionSchema.optional(),
  onRevoked: functionSchema.optional(),
};

/** Checks what can be checked at the call, and returns the options that the group is sent. */
export function groupOptionsOf(
  link: Link,
  queue: string,
  group: string,
  options: JoinOptions,
): GroupOptions {
  const { minBatch, maxBatch, maxProcessingTime } = options;
  const from = check(groupOptionsShape.from, options.from, 'options');
  const filter = filterOf(options);
  check(nameSchema, group, 'group name');
  checkFilter(link.queue(queue), filter);
  const { routingKeys: routingKey, shardingKeys: shardingKey } = filter;
  return { from, routingKey, shardingKey, minBatch, maxBatch, maxProcessingTime };
}

/** Calls one of the host's callbacks. If it fails, that is logged and costs nothing else. */
export function callHost(link: Link, name: string, call: () => unknown): void {
  new Promise((resolve) => resolve(call())).catch((error: unknown) =>
    link.here.logger.warn({ callback: name }, `${name} threw ${kindOfError(error)}.`),
  );
}

export function announceAssigned(
  link: Link,
  { onAssigned }: JoinOptions,
  partitions: number[],
): void {
  if (onAssigned) callHost(link, 'onAssigned', () => onAssigned([...partitions]));
}

export function announceRevoked(
  link: Link,
  { onRevoked }: JoinOptions,
  partitions: number[],
  reason: RevokeReason,
): void {
  if (onRevoked && partitions.length > 0)
    callHost(link, 'onRevoked', () => onRevoked([...partitions], reason));
}
