import type { ConnectionOptions } from 'node:tls';
import type { Client, ClientDuplexStream, Metadata, ServiceError } from '@grpc/grpc-js';
import type * as Rpc from 'etcd3';
import type { Host } from 'etcd3/lib/connection-pool.js';
import { messageOf } from '../../protocols/errors.js';
import { ETCD_CALL_MS, MAX_ETCD_REPLY_BYTES } from '../../protocols/limits.js';
import type { EtcdSettings } from '../settings.js';
import type { EtcdAddress } from './address.js';
import type { Library } from './library.js';
import { socketCredentials } from './sockets.js';

/** The request and the reply of each call that is used. */
interface Calls {
  'Auth.authenticate': [Rpc.IAuthenticateRequest, Rpc.IAuthenticateResponse];
  'KV.range': [Rpc.IRangeRequest, Rpc.IRangeResponse];
  'KV.txn': [Rpc.ITxnRequest, Rpc.ITxnResponse];
  'Lease.leaseGrant': [Rpc.ILeaseGrantRequest, Rpc.ILeaseGrantResponse];
  'Lease.leaseRevoke': [Rpc.ILeaseRevokeRequest, Rpc.ILeaseRevokeResponse];
}

interface Connection {
  readonly host: Host;
  readonly stubs: Set<Client>;
  readonly closing: AbortController;
}

type Stub = Record<string, (...parameters: unknown[]) => unknown>;
type Stream<Reply> = ClientDuplexStream<object, Reply>;

const STALE_TOKEN = /invalid auth token|user name is empty|revision of auth store is old/;

/** One member of etcd. It connects on first use, and again after a failure. */
export class Endpoint {
  #connection: Connection | undefined;
  #heardAtMs = 0;
  /** Empty where etcd asks for none. */
  #token: string | undefined;

  constructor(
    readonly address: EtcdAddress,
    private readonly library: Library,
    private settings: EtcdSettings,
    private tls: ConnectionOptions,
  ) {}

  /** For its next login and its next connection. */
  useCredentials(settings: EtcdSettings, tls: ConnectionOptions): void {
    if (settings.username !== this.settings.username) this.#token = undefined;
    this.settings = settings;
    this.tls = tls;
  }

  call<Name extends keyof Calls>(name: Name, request: Calls[Name][0]): Promise<Calls[Name][1]> {
    return this.#loggedIn(() => this.#unary(name, request));
  }

  async renew(lease: string, timeoutMs: number): Promise<void> {
    await this.#loggedIn(() =>
      this.#observed<Rpc.ILeaseKeepAliveResponse>((resolve, reject) => {
        const options = { deadline: Date.now() + timeoutMs };
        const stream = this.#invoke('Lease.leaseKeepAlive', this.#metadata(), options);
        (stream as Stream<Rpc.ILeaseKeepAliveResponse>)
          .on('data', resolve)
          .on('error', reject)
          .on('close', () => reject(new Error('the stream was closed')))
          .end({ ID: lease });
      }),
    );
  }

  /** Has no deadline. Make a call first, so that the token is fresh. */
  watch(request: Rpc.IWatchCreateRequest): Stream<Rpc.IWatchResponse> {
    const stream = this.#invoke('Watch.watch', this.#metadata()) as Stream<Rpc.IWatchResponse>;
    stream.write({ create_request: request });
    return stream;
  }

  disconnect(): void {
    // The host's own `close` lingers for a second on one that is still connecting.
    for (const stub of this.#connection?.stubs ?? []) stub.close();
    this.#connection?.closing.abort();
    this.#connection = undefined;
  }

  async #loggedIn<Reply>(call: () => Promise<Reply>): Promise<Reply> {
    if (this.settings.username === undefined) return call();
    if (this.#token !== undefined) {
      try {
        return await call();
      } catch (error) {
        if (!STALE_TOKEN.test(messageOf(error))) throw error;
      }
    }
    this.#token = undefined;
    this.#token = await this.#logIn();
    return call();
  }

  async #logIn(): Promise<string> {
    const { username: name, password } = this.settings;
    try {
      return (await this.#unary('Auth.authenticate', { name, password })).token;
    } catch (error) {
      if (messageOf(error).includes('authentication is not enabled')) return '';
      throw error;
    }
  }

  #unary<Name extends keyof Calls>(name: Name, request: Calls[Name][0]): Promise<Calls[Name][1]> {
    return this.#observed((resolve, reject) => {
      const settle = (error: ServiceError | null, reply: Calls[Name][1]): void =>
        error ? reject(error) : resolve(reply);
      const options = { deadline: Date.now() + ETCD_CALL_MS };
      this.#invoke(name, request, this.#metadata(), options, settle);
    });
  }

  /** Gives up a connection that has failed or gone silent, where gRPC would wait on it. */
  async #observed<Reply>(
    begin: (resolve: (reply: Reply) => void, reject: (error: Error) => void) => void,
  ): Promise<Reply> {
    const outcome = new Promise(begin);
    const used = this.#connection;
    try {
      const reply = await outcome;
      this.#heardAtMs = performance.now();
      return reply;
    } catch (error) {
      const { UNAVAILABLE, DEADLINE_EXCEEDED } = this.library.grpc.status;
      const { code } = error as ServiceError;
      const silent = performance.now() - this.#heardAtMs >= ETCD_CALL_MS;
      const broken = code === UNAVAILABLE || (code === DEADLINE_EXCEEDED && silent);
      if (broken && used === this.#connection) this.disconnect();
      throw error;
    }
  }

  #invoke(name: string, ...parameters: unknown[]): unknown {
    const [service, method] = name.split('.') as [keyof typeof Rpc.Services, string];
    const { host, stubs } = (this.#connection ??= this.#connect());
    const stub = host.getServiceClient(service);
    stubs.add(stub);
    return (stub as unknown as Stub)[method]!(...parameters);
  }

  #connect(): Connection {
    const closing = new AbortController();
    const credentials = socketCredentials(this.library, this.address, this.tls, closing.signal);
    const host = new this.library.Host(`dns:${this.address.authority}`, credentials, {
      'grpc.max_receive_message_length': MAX_ETCD_REPLY_BYTES,
      'grpc.enable_channelz': 0,
      'grpc.enable_http_proxy': 0,
      'grpc.service_config_disable_resolution': 1,
    });
    this.#heardAtMs = performance.now();
    return { host, stubs: new Set(), closing };
  }

  #metadata(): Metadata {
    const metadata = new this.library.grpc.Metadata();
    // A member that is cut off from the others then refuses calls and ends its watches.
    metadata.set('hasleader', 'true');
    if (this.#token) metadata.set('token', this.#token);
    return metadata;
  }
}
