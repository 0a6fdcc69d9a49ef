import type { Report } from './report.js';
import type { ListenAddress } from './settings.js';
import { find, type Node } from './tree.js';

const ADDRESS = /^(?:(\[[^\]\s]+\]|[^:\s]+):)?(\d{1,5})$/;
const LOOPBACK = /^(localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3})$/i;
const MAX_PORT = 65_535;

/** `host` is as in a URL: an IPv6 address has its brackets. */
export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host);
}

/** Reads `host:port`, or a port alone. `localhost` is pinned, so that no resolver has a say. */
export function readAddress(value: unknown): ListenAddress | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const [, host = 'localhost', port] = ADDRESS.exec(String(value).trim().toLowerCase()) ?? [];
  if (port === undefined || Number(port) > MAX_PORT) return undefined;
  return { host: host === 'localhost' ? '127.0.0.1' : host, port: Number(port) };
}

export function formatAddress({ host, port }: ListenAddress): string {
  return `${host}:${port}`;
}

/** The listener asks for no password, so it must not show the dump to more people than it should. */
export function checkListen(root: Node, report: Report): void {
  const node = find(root, 'listen');
  const address = readAddress(node?.value);
  if (!node || !address) return;
  if (!isLoopback(address.host)) {
    report.add(
      node,
      `must be a loopback address, since the page has no password and no TLS. Use 127.0.0.1:${address.port} behind a tunnel, or mount sw.handler in a server of your own.`,
    );
  }
  if (find(root, 'credentials')) {
    report.add(
      node,
      'cannot be used with credentials in this version: it would show anybody the dump, which is for the role super. Remove one of them, or mount sw.handler behind a login of your own.',
    );
  }
}
