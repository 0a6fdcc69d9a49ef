import { setTimeout as delay } from 'node:timers/promises';
import type { IRangeRequest, IRangeResponse, ITxnRequest, ITxnResponse } from 'etcd3';
import { closedError, expected, messageOf, SpillwayError } from '../../protocols/errors.js';
import { ETCD_PATIENCE_MS, ETCD_RETRY_MS } from '../../protocols/limits.js';
import { printable } from '../../protocols/text.js';
import type { EtcdSettings } from '../settings.js';
import { readEndpoint } from './address.js';
import { Endpoint } from './endpoint.js';
import { loadLibrary } from './library.js';
import { tlsOptionsOf } from './sockets.js';

const REFUSED = /authentication failed|user name is empty|permission denied/;
const NO_LEASE = /requested lease not found/;
const CERTIFICATE_REFUSED = /alert (bad certificate|certificate (expired|required)|unknown ca)/;
const FULL = /database space exceeded/;

/**
 * Calls to etcd, for the configuration and for ownership. It stays with a member while that one
 * answers, and otherwise tries each in turn, so a call must be safe to repeat. A failure is
 * `UNAVAILABLE`, or `CONFIG_INVALID` if etcd refuses the user.
 */
export class EtcdClient {
  #preferred = 0;
  #closed = false;

  private constructor(
    private readonly endpoints: readonly Endpoint[],
    private settings: EtcdSettings,
  ) {}

  /** Loads etcd3 and the certificates. The first call connects. */
  static async create(settings: EtcdSettings): Promise<EtcdClient> {
    const library = loadLibrary();
    const tls = await tlsOptionsOf(settings.ssl);
    const addresses = settings.endpoints.map((one) => readEndpoint(one, Boolean(settings.ssl))!);
    return new EtcdClient(
      addresses.map((one) => new Endpoint(one, library, settings, tls)),
      settings,
    );
  }

  /** Reads the certificates again, and tries a new login on `directory`. Returns what puts both in force. */
  async prepareCredentials(settings: EtcdSettings, directory: string): Promise<() => void> {
    const tls = await tlsOptionsOf(settings.ssl);
    const { username, password } = this.settings;
    if (settings.username !== username || settings.password !== password)
      await tryLogin(settings, directory);
    return () => {
      this.settings = settings;
      for (const endpoint of this.endpoints) endpoint.useCredentials(settings, tls);
    };
  }

  range(request: IRangeRequest): Promise<IRangeResponse> {
    return this.onAnyMember((endpoint) => endpoint.call('KV.range', request));
  }

  transact(request: ITxnRequest): Promise<ITxnResponse> {
    return this.onAnyMember((endpoint) => endpoint.call('KV.txn', request));
  }

  async onAnyMember<Reply>(call: (endpoint: Endpoint) => Promise<Reply>): Promise<Reply> {
    const { endpoints } = this;
    const first = this.#preferred;
    const problems: string[] = [];
    for (let step = 0; step < endpoints.length; step++) {
      if (this.#closed) throw closedError('The client of etcd');
      const index = (first + step) % endpoints.length;
      const endpoint = endpoints[index]!;
      try {
        return await call(endpoint);
      } catch (error) {
        const problem = `${endpoint.address.authority} (${reasonOf(error)})`;
        if (REFUSED.test(problem)) throw refusal(problem);
        if (FULL.test(problem)) throw full(problem);
        if (NO_LEASE.test(problem))
          throw new SpillwayError('UNAVAILABLE', "This node's lease in etcd has ended.");
        problems.push(problem);
        if (this.#preferred === index) this.#preferred = (index + 1) % endpoints.length;
      }
    }
    throw new SpillwayError(
      'UNAVAILABLE',
      `etcd does not answer at ${problems.join(', ')}. Check that most of its members run, and etcd.endpoints and etcd.ssl.`,
    );
  }

  close(): void {
    this.#closed = true;
    for (const endpoint of this.endpoints) endpoint.disconnect();
  }
}

/** Throws if etcd refuses it. One that does not answer has no say. */
async function tryLogin(settings: EtcdSettings, directory: string): Promise<void> {
  const client = await EtcdClient.create(settings);
  try {
    await client.range({ ...keysUnder(directory), count_only: true });
  } catch (error) {
    if (expected(error).code !== 'UNAVAILABLE') throw error;
  } finally {
    client.close();
  }
}

/** Every key that starts with `directory`, which ends in a slash. */
export function keysUnder(directory: string): { key: Buffer; range_end: Buffer } {
  return { key: Buffer.from(directory), range_end: Buffer.from(`${directory.slice(0, -1)}0`) };
}

/** For a caller that waits: repeats `work` for a few seconds while etcd does not answer. */
export async function patiently<Result>(work: () => Promise<Result>): Promise<Result> {
  const deadline = performance.now() + ETCD_PATIENCE_MS;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (expected(error).code !== 'UNAVAILABLE' || performance.now() > deadline) throw error;
    }
    await delay(ETCD_RETRY_MS);
  }
}

/** A wait in the background, which `signal` ends early and which keeps no process alive. */
export function pause(durationMs: number, signal: AbortSignal): Promise<void> {
  return delay(durationMs, undefined, { signal, ref: false }).catch(() => undefined);
}

function refusal(problem: string): SpillwayError {
  const fix = 'Check etcd.username and etcd.password, and the rights of that user to etcd.prefix.';
  return new SpillwayError('CONFIG_INVALID', `etcd refuses access at ${problem}. ${fix}`);
}

function full(problem: string): SpillwayError {
  const fix = 'Compact and defragment it, and then run `etcdctl alarm disarm`.';
  return new SpillwayError('UNAVAILABLE', `etcd is at its space quota at ${problem}. ${fix}`);
}

/** gRPC's message, without its codes and its notes for debugging. */
function reasonOf(error: unknown): string {
  const message = messageOf(error);
  if (message.includes('DEADLINE_EXCEEDED')) return 'no answer in time';
  if (CERTIFICATE_REFUSED.test(message))
    return 'it refuses etcd.ssl.ssl_cert, which may be missing or have expired';
  const reason = message
    .replace(/^\d+ [A-Z_]+: (No connection established\. Last error: )?(Error: )?/, '')
    .replace(/( \(\d{4}-[\d\-T:.]+Z\))?\.? Resolution note:.*$/s, '');
  // A connection that ends while it is being made leaves gRPC with no last error.
  return reason === 'null' ? 'no connection' : printable(reason.trim());
}
