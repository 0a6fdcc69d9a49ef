/** Serves under a prefix that only the host knows, and that it may or may not have stripped. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ActorSystem } from '../../actor-system.js';
import { identify } from '../server/caller.js';
import { send, textReply } from './reply.js';
import { isRoute, pathOf, replyTo } from './routes.js';

/** Express and Connect keep the whole URL here when they strip a prefix. */
type Request = IncomingMessage & { readonly originalUrl?: string };

/** The longest end of a path that is a route. */
function routeAtEnd(path: string): string | undefined {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(index)).find(isRoute);
}

export async function serveMounted(
  system: ActorSystem,
  request: Request,
  response: ServerResponse,
): Promise<void> {
  // A probe with a slash too many must not take the page for a sign of health.
  const route = routeAtEnd(pathOf(request.url).replace(/(?<=\/healthz)\/$/, '')) ?? '/';
  const lastSegment = pathOf(request.originalUrl ?? request.url).replace(/^.*\//, '');
  if (route !== '/' || lastSegment === '')
    return send(
      response,
      await replyTo(system, route, request.method, () => identify(system, request)),
    );
  // The page's links are relative, so its own address has to end in a slash.
  send(response, { ...textReply(307, 'Add a slash.'), headers: { location: `./${lastSegment}/` } });
}
