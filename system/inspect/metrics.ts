import { Registry } from 'prom-client';
import { invalidRequest } from '../../protocols/check.js';
import type { ActorSystem } from '../actor-system.js';
import { createMetrics } from './metric-list.js';

/** The part of the host's prom-client registry that Spillway uses. */
export type HostRegistry = Pick<
  Registry,
  'registerMetric' | 'getSingleMetric' | 'removeSingleMetric'
>;

/** Returns a registry of the system's own. The host's has the same metrics until the system closes. */
export function registerMetrics(system: ActorSystem, host: HostRegistry | undefined): Registry {
  const own = new Registry();
  for (const metric of createMetrics(system)) own.registerMetric(metric);
  if (!host) return own;
  const names = own.getMetricsAsArray().map(({ name }) => name);
  if (names.some((name) => host.getSingleMetric(name))) {
    throw invalidRequest('registry', 'it has the metrics of another Spillway; give each its own');
  }
  // Copies, because an OpenMetrics registry renames the counters that it is given.
  for (const metric of createMetrics(system)) host.registerMetric(metric);
  system.afterClose.add(() => names.forEach((name) => host.removeSingleMetric(name)));
  return own;
}
