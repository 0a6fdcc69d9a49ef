import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ActorSystem } from '../../actor-system.js';

/** Fits `http.createServer`, and frameworks that pass Node's request and response. */
export type PageHandler = (request: IncomingMessage, response: ServerResponse) => void;

/** The page's code is loaded by the first request. */
export function pageHandler(system: ActorSystem): PageHandler {
  return (request, response) => {
    import('./mount.js')
      .then(({ serveMounted }) => serveMounted(system, request, response))
      .catch((err: unknown) => {
        system.logger.error({ err }, 'The page could not be served.');
        response.destroy();
      });
  };
}
