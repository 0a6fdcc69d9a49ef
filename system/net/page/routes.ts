/** What each path answers. Nothing here changes the system. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ActorSystem } from '../../actor-system.js';
import { takeDump } from '../../inspect/dump.js';
import { formatDump } from '../../inspect/format-dump.js';
import { illnessOf } from '../../inspect/health.js';
import { scrape } from '../../inspect/metrics.js';
import { assetAt, assetReply } from './assets.js';
import { jsonReply, NOT_FOUND, type Reply, send, textReply } from './reply.js';
import { takeView } from './take-view.js';

const READ_ONLY = { ...textReply(405, 'This is read-only.'), headers: { allow: 'GET, HEAD' } };

function health(system: ActorSystem): Reply {
  const illness = illnessOf(system);
  return illness ? textReply(503, illness) : textReply(200, 'ok');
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

async function replyTo(system: ActorSystem, route: string, method?: string): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return READ_ONLY;
  const asset = assetAt(route);
  return asset ? assetReply(asset) : (ENDPOINTS.get(route)?.(system) ?? NOT_FOUND);
}

export async function serve(
  system: ActorSystem,
  route: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const reply = await replyTo(system, route, request.method).catch((err: unknown) => {
    system.logger.error({ err }, `Could not serve ${route}.`);
    return textReply(500, 'That failed. The log says why.');
  });
  send(response, reply);
}
