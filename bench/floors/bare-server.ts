/**
 * Serves bare files over `ws`, by the URL's path. A binary frame is an append. A text frame is a
 * read's position and size, or empty to ask for the file's size.
 */

import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { WebSocketServer } from 'ws';
import { LOOPBACK } from '../queues/redis-server.js';
import { BareFile } from './bare-file.js';

const STORED = Buffer.of(1);
const [directory = '', walMode] = process.argv.slice(2);
const files = new Map<string, BareFile>();

const server = new WebSocketServer({ host: LOOPBACK, port: 0 });
server.on('connection', (peer, { url = '' }) => {
  const file = files.get(url) ?? new BareFile(join(directory, url), walMode === 'fsync');
  files.set(url, file);
  peer.on('message', (frame: Buffer, isAppend) => {
    if (!isAppend && frame.length === 0) return peer.send(String(file.size()));
    if (!isAppend)
      return peer.send(file.read(...(JSON.parse(frame.toString()) as [number, number])));
    const synced = file.append(frame);
    if (synced) void synced.then(() => peer.send(STORED));
    else peer.send(STORED);
  });
});
server.once('listening', () => console.log(`port ${(server.address() as AddressInfo).port}.`));
