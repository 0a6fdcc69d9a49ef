// For msgpackr's native string decoder, which `spillway/client` does without.
import 'msgpackr';
import { z } from 'zod';
import { nactRefSchema } from '../actors/runtime/nact.js';
import type { ReadonlyConfig } from '../config/index.js';
import type { ClusterSettings, Settings } from '../config/settings.js';
import { check, functionSchema } from '../protocols/check.js';
import type { NactRef } from '../protocols/exchange.js';
import type { Logger, Ports } from '../protocols/ports.js';
import { ActorSystem, type SystemOptions } from './actor-system.js';
import { systemPorts } from './adapters/index.js';
import { guardLogger, loggerSchema } from './adapters/logger.js';
import { Spillway } from './api/spillway.js';
import { ConfigSource } from './config-source.js';
import { type HostRegistry, registerMetrics } from './inspect/metrics.js';
import { answerLocalSocket } from './net/server/local-socket.js';

export interface StartOptions {
  /** The host's nact actor or system. Spillway closes when it stops. Default: a system of its own. */
  readonly parent?: NactRef | undefined;
  /** The host's prom-client registry, which has Spillway's metrics until it closes. */
  readonly registry?: HostRegistry | undefined;
  /** Shaped like pino's. Default: nothing is logged. */
  readonly logger?: Logger | undefined;
  /** This node's name in a cluster, and the instance whose settings to take from a Tarantool 3 file. */
  readonly instance?: string | undefined;
}

const optionsSchema = z.strictObject({
  parent: nactRefSchema.optional(),
  registry: z.object({ registerMetric: functionSchema }).optional(),
  logger: loggerSchema.optional(),
  instance: z.string().optional(),
});

/**
 * Starts Spillway from a YAML file's path or from the same keys in an object, and resolves when its
 * queues have recovered. With no configuration it has no queues, and only spills.
 */
export function start(
  config?: string | ReadonlyConfig,
  options: StartOptions = {},
): Promise<Spillway> {
  return startOn(systemPorts(), config, options);
}

/** `start` on any clock, disk and index. */
export async function startOn(
  ports: Ports,
  config: string | ReadonlyConfig | undefined,
  options: StartOptions = {},
): Promise<Spillway> {
  check(optionsSchema, options, 'options');
  const { parent, registry, logger, instance } = options;
  const source = new ConfigSource(config, instance);
  const settings = await source.read();
  const joinCluster = settings.cluster && (await loadCluster(settings.cluster));
  const system = new ActorSystem(settings, {
    ports,
    parent,
    joinCluster,
    logger: guardLogger(logger),
  });
  try {
    if (registry) await registerMetrics(system, registry);
    await system.configure(() => Promise.resolve(settings));
    const spillway = new Spillway(system, source, await openListener(system, settings));
    await system.cluster?.join(instance, spillway.url);
    answerLocalSocket(system);
    const { inEtcd } = settings;
    if (inEtcd) await (await import('./config-watch.js')).watchConfig(spillway, inEtcd.etcd);
    return spillway;
  } catch (error) {
    await system.close().catch(() => undefined);
    throw error;
  }
}

/** Imported here, so that a program without `listen` loads no HTTP code. */
async function openListener(
  system: ActorSystem,
  { listen }: Settings,
): Promise<string | undefined> {
  return listen && (await import('./net/server/listener.js')).listen(system, listen);
}

async function loadCluster(settings: ClusterSettings): Promise<SystemOptions['joinCluster']> {
  const { Cluster } = await import('./cluster/cluster.js');
  return (system) => new Cluster(system, settings);
}
