import { once } from 'node:events';
import { WebSocket } from 'ws';
import { SystemClock } from '../../system/adapters/clock.js';
import { connectOn } from '../../system/client/connect.js';
import { BodyWriter, decodeFrame, encodeFrame, SUBPROTOCOL } from '../../system/net/wire/frame.js';
import { ShortForm } from '../../system/net/wire/short-forms.js';
import { groupConfig } from '../groups/support.js';
import { until, useSandbox } from '../support/sandbox.js';
import { Proxy } from './proxy.js';

const COLUMNS = ['shardingKeys', 'audiences', 'routingKeys', 'deduplicationKeys', 'metadata'];

/** How a frame gives a payload. */
export const sized = (sizeBytes, kind = 0) => sizeBytes * 4 + kind;

/** What `RawPeer.send` takes for a publish to `jobs`. A column is its lengths and its joined text. */
export function rawStore(counts, sizes, payloads = '', { origin, chained, ...fields } = {}) {
  const columns = COLUMNS.map((name) => fields[name]);
  const packed = columns.map((one) => one && Buffer.byteLength(one[1]));
  const u32s = (numbers) => new Uint8Array(Uint32Array.from(numbers).buffer);
  return [
    ShortForm.store,
    ['jobs', [counts.length, sizes.length, ...packed], origin, chained],
    ...columns.flatMap((one) => (one ? [u32s(one[0].map((length) => length + 1)), one[1]] : [])),
    u32s([...counts, ...sizes]),
    payloads,
  ];
}

/** A WebSocket that sends whatever it is given. */
class RawPeer {
  replies = new Map();
  #lastId = 0;

  constructor(url, options) {
    this.socket = new WebSocket(url, SUBPROTOCOL, options).on('error', () => {});
    this.socket.on('message', (frame) => this.replies.set(...decodeFrame(frame).head));
    this.closed = new Promise((resolve) => this.socket.once('close', resolve));
  }

  send(to, request, ...parts) {
    const body = new BodyWriter();
    for (const part of parts) body.add(part);
    this.socket.send(encodeFrame([++this.#lastId, to, request], body));
    return this.#lastId;
  }

  async ask(...request) {
    const id = this.send(...request);
    await until(() => this.replies.has(id));
    return this.replies.get(id);
  }
}

/** Gives the calling suite servers, clients and proxies, and ends them after each test. */
export function useNetwork() {
  const ends = [];
  afterEach(async () => {
    for (const end of ends.splice(0).reverse()) await end();
  });
  const sandbox = useSandbox();
  const config = (more) => groupConfig({ listen: 0, ...more });
  return {
    sandbox,
    atEnd: (end) => ends.push(end),
    serve: (more, options) => sandbox().start(config(more), options),
    reload: (sw, more) => sw.reload(sandbox().config(config(more))),
    async connect(url, { clock = new SystemClock(), ...options } = {}) {
      const client = await connectOn(clock, url, options);
      ends.push(() => client.close().catch(() => {}));
      return client;
    },
    async proxy(url) {
      const proxy = await Proxy.to(url);
      ends.push(() => proxy.close());
      return proxy;
    },
    async raw(url, options) {
      const peer = new RawPeer(url, options);
      ends.push(() => peer.socket.terminate());
      await once(peer.socket, 'open');
      return peer;
    },
  };
}
