/** An etcd cluster from the installed program: on loopback, in a temporary directory. */
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { freePorts } from './ports.js';
import { ServerProcess } from './process.js';

const STATUS_TIMEOUT_MS = 1000;

export interface EtcdOptions {
  /** Default: 1. */
  readonly members?: number;
  /** Past it, etcd takes no more writes. Default: etcd's own. */
  readonly quotaBytes?: number;
  /** Clients must then use TLS, and show a certificate that `caFile` has signed. */
  readonly tls?: { readonly certFile: string; readonly keyFile: string; readonly caFile: string };
}

export interface EtcdServer {
  readonly endpoints: string[];
  /** In the order of `endpoints`. A member keeps its data and its ports over a restart. */
  readonly members: ServerProcess[];
  /** The member that leads now, if one does. */
  leader(): Promise<ServerProcess | undefined>;
  /** Ends every member, and deletes the data. */
  stop(): Promise<void>;
}

/** The program's path, if it is installed. */
export function findEtcd(): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((directory) => join(directory, 'etcd'))
    .find((path) => existsSync(path));
}

export async function startEtcd({
  members: count = 1,
  quotaBytes,
  tls,
}: EtcdOptions = {}): Promise<EtcdServer> {
  const program = findEtcd();
  if (!program) throw new Error('etcd is not installed. On Debian: apt install etcd-server');
  const directory = await mkdtemp(join(tmpdir(), 'spillway-etcd-'));
  const ports = await freePorts(3 * count);
  const places = Array.from({ length: count }, (_, index) => ({
    name: `etcd-${index + 1}`,
    client: `${tls ? 'https' : 'http'}://127.0.0.1:${ports.pop()}`,
    peer: `http://127.0.0.1:${ports.pop()}`,
    status: `http://127.0.0.1:${ports.pop()}`,
  }));
  const members = places.map(({ name, client, peer, status }) => {
    const settings = {
      name,
      'data-dir': join(directory, name),
      'listen-client-urls': client,
      'advertise-client-urls': client,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'listen-metrics-urls': status,
      'initial-cluster': places.map((place) => `${place.name}=${place.peer}`).join(','),
      'initial-cluster-token': directory,
      // A member that comes back does not depose the leader. The default from etcd 3.5 on.
      'pre-vote': true,
      ...(quotaBytes && { 'quota-backend-bytes': quotaBytes }),
      ...(tls && {
        'cert-file': tls.certFile,
        'key-file': tls.keyFile,
        'trusted-ca-file': tls.caFile,
        'client-cert-auth': true,
      }),
    };
    const flags = Object.entries(settings).map(([key, value]) => `--${key}=${value}`);
    // etcd 3.4 runs on arm64 only when told to. No other ETCD_ variable is passed on.
    const env = { ETCD_UNSUPPORTED_ARCH: process.arch };
    const isReady = (): Promise<boolean> => says(`${status}/health`, /"health":"true"/);
    return new ServerProcess(name, [program, ...flags], env, isReady);
  });
  const server: EtcdServer = {
    endpoints: places.map(({ client }) => client),
    members,
    async leader() {
      const leading = places.map(({ status }) => says(`${status}/metrics`, /_is_leader 1$/m));
      return members[(await Promise.all(leading)).indexOf(true)];
    },
    async stop() {
      await Promise.all(members.map((member) => member.kill()));
      await rm(directory, { recursive: true, force: true });
    },
  };
  try {
    await Promise.all(members.map((member) => member.restart()));
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

function says(url: string, pattern: RegExp): Promise<boolean> {
  return fetch(url, { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) })
    .then(async (response) => pattern.test(await response.text()))
    .catch(() => false);
}
