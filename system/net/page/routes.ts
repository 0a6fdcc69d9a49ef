/** What each path answers. Nothing here changes the system. */
import type { Principal } from '../../../protocols/gateway.js';
import type { ActorSystem } from '../../actor-system.js';
import { takeDump } from '../../inspect/dump.js';
import { formatDump } from '../../inspect/format-dump.js';
import { illnessOf } from '../../inspect/health.js';
import { scrape } from '../../inspect/metrics.js';
import { assetAt, assetReply } from './assets.js';
import { failureReply, jsonReply, NOT_FOUND, type Reply, textReply } from './reply.js';
import { takeView } from './take-view.js';

const READ_ONLY = { ...textReply(405, 'This is read-only.'), headers: { allow: 'GET, HEAD' } };

function health(system: ActorSystem): Reply {
  const illness = illnessOf(system);
  if (!illness) return textReply(200, 'ok');
  // Anybody may ask, and the cause names queues.
  return textReply(503, system.topology.settings.credentials ? 'Not healthy. See /dump.' : illness);
}

async function metrics(system: ActorSystem): Promise<Reply> {
  return { status: 200, type: 'text/plain; version=0.0.4', body: await scrape(system) };
}

const ENDPOINTS = new Map<string, (system: ActorSystem) => Reply | Promise<Reply>>([
  ['/metrics', metrics],
  ['/healthz', health],
  ['/dump', (system) => jsonReply(takeDump(system))],
  ['/dump.txt', (system) => textReply(200, formatDump(takeDump(system)))],
  ['/view.json', (system) => jsonReply(takeView(system))],
]);

export function pathOf(url = '/'): string {
  return url.split('?', 1)[0]!;
}

export function isRoute(route: string): boolean {
  return ENDPOINTS.has(route) || assetAt(route) !== undefined;
}

async function authorisedReply(
  system: ActorSystem,
  route: string,
  method: string | undefined,
  identify: () => Promise<Principal>,
): Promise<Reply> {
  if (route !== '/healthz') {
    system.access.check(await identify(), route === '/metrics' ? 'monitor' : 'inspect');
  }
  if (method !== 'GET' && method !== 'HEAD') return READ_ONLY;
  const asset = assetAt(route);
  return asset ? assetReply(asset) : (ENDPOINTS.get(route)?.(system) ?? NOT_FOUND);
}

export function replyTo(
  system: ActorSystem,
  route: string,
  method: string | undefined,
  identify: () => Promise<Principal>,
): Promise<Reply> {
  return authorisedReply(system, route, method, identify).catch((error: unknown) =>
    failureReply(error, system.logger),
  );
}
