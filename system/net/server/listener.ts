/** The server at `listen`. Like the rest of an idle system, it does not keep the process alive. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { NODE } from '../../../actors/gateway/access.js';
import { formatAddress } from '../../../config/listen.js';
import type { ListenAddress, TlsSettings } from '../../../config/settings.js';
import { closedError, messageOf, SpillwayError, systemCodeOf } from '../../../protocols/errors.js';
import type { Principal } from '../../../protocols/gateway.js';
import type { ActorSystem } from '../../actor-system.js';
import { Api, isApiPath } from '../http/api.js';
import { limitLingering, sendUnread, waitInPipeline } from '../http/pace.js';
import { SERVER_OPTIONS } from '../http/upgrades.js';
import { failureReply, type Reply, send } from '../page/reply.js';
import { pathOf, replyTo } from '../page/routes.js';
import { identify, isFromNode, refuseOtherSites } from './caller.js';
import { type Certificate, lapsesOf, readCertificate } from './certificate.js';
import { Connections } from './connections.js';
import { Doorway } from './doorway.js';

class Listener {
  readonly doorway: Doorway;
  readonly #connections: Connections;
  readonly #api: Api;

  constructor(private readonly system: ActorSystem) {
    this.doorway = new Doorway(system.clock, system.logger);
    this.#connections = new Connections(system);
    this.#api = new Api(system);
  }

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { system } = this;
    const path = pathOf(request.url);
    const forApi = isApiPath(path);
    try {
      refuseOtherSites(system, request);
      if (!response.socket) await waitInPipeline(request, response);
      const caller = (): Promise<Principal> => this.#identify(request);
      if (forApi) await this.#api.serve(path, request, response, await caller());
      else this.#send(response, await replyTo(system, path, request.method, caller));
    } catch (error) {
      this.#send(response, failureReply(error, system.logger, forApi ? 'json' : 'text'));
    }
    limitLingering(system.clock, request, response);
  }

  async upgrade(request: IncomingMessage, socket: Socket, head: Buffer): Promise<void> {
    const { system } = this;
    // Node has let go of the socket, and `close` follows.
    socket.on('error', () => undefined);
    try {
      const principal = isFromNode(system, request) ? NODE : await this.#admitClient(request);
      this.doorway.recognise(socket);
      this.#connections.accept(request, socket, head, principal);
    } catch (error) {
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      response.assignSocket(socket);
      send(response, failureReply(error, system.logger));
      socket.destroySoon();
    }
  }

  /** A probe of /healthz never logs in, and must not count on a connection that will be cut. */
  #send(response: ServerResponse, reply: Reply): void {
    const { socket, headers } = response.req;
    // Node itself closes after a body that it has not asked for.
    if (this.doorway.isStranger(socket) && !headers.expect) response.shouldKeepAlive = false;
    sendUnread(response, reply);
  }

  async #admitClient(request: IncomingMessage): Promise<Principal> {
    refuseOtherSites(this.system, request);
    // A node with a token of this one's earlier life must not pass for an anonymous client.
    if (request.headers.authorization?.startsWith('Bearer ') && this.system.cluster)
      throw closedError();
    const principal = await this.#identify(request);
    if (this.system.closing) throw closedError();
    return principal;
  }

  async #identify(request: IncomingMessage): Promise<Principal> {
    const { cluster, listen } = this.system.topology.settings;
    if (cluster && !listen) throw new SpillwayError('FORBIDDEN', 'This port is for other nodes.');
    const principal = await identify(this.system, request);
    this.doorway.recognise(request.socket);
    return principal;
  }
}

/** A reload reads the files again, and is refused if they are of no use. */
async function createTlsServer(system: ActorSystem, tls: TlsSettings): Promise<Server> {
  const server = (await import('node:https')).createServer(SERVER_OPTIONS);
  let inUse: Certificate;
  const lapses = (): string[] => lapsesOf(inUse, system.clock.now());
  const use = (certificate: Certificate): void => {
    server.setSecureContext((inUse = certificate));
    for (const lapse of lapses()) system.logger.warn({}, lapse);
  };
  use(await readCertificate(tls));
  system.remarks.add(lapses);
  system.beforeChange.add(async (settings) => {
    const certificate = await readCertificate(settings.tls!);
    return () => use(certificate);
  });
  return server;
}

function listenError(address: ListenAddress, cause: unknown): SpillwayError {
  const problem = systemCodeOf(cause) === 'EADDRINUSE' ? 'the port is in use' : messageOf(cause);
  const fix = 'Set listen to another address, or to port 0 for any free port.';
  const message = `Could not listen on ${formatAddress(address)}: ${problem}. ${fix}`;
  return new SpillwayError('CONFIG_INVALID', message, { cause });
}

/** Resolves to the URL. The page is served until the system has closed, to look into a slow close. */
export async function listen(system: ActorSystem, address: ListenAddress): Promise<string> {
  const { tls } = system.topology.settings;
  const listener = new Listener(system);
  const server = (tls ? await createTlsServer(system, tls) : createServer(SERVER_OPTIONS))
    .on('connection', (socket) => listener.doorway.enter(socket))
    .on('request', (request, response) => void listener.answer(request, response))
    // Node would otherwise ask for the body before the login has passed.
    .on('checkContinue', (request, response) => void listener.answer(request, response))
    .on(
      'upgrade',
      (request, socket, head) => void listener.upgrade(request, socket as Socket, head),
    );
  server.listen({ host: address.host.replace(/[[\]]/g, ''), port: address.port, exclusive: true });
  await once(server, 'listening').catch((error: unknown) => {
    throw listenError(address, error);
  });
  server.unref().on('error', (err) => system.logger.warn({ err }, 'The listener failed.'));
  const { port } = server.address() as AddressInfo;
  const stop = (): void => {
    server.close();
    listener.doorway.expelAll();
  };
  if (system.closing) stop();
  else system.afterClose.add(stop);
  return `${tls ? 'https' : 'http'}://${formatAddress({ ...address, port })}`;
}
