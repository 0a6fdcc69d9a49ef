import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** The message that ends a statement, and commits it. */
const SYNC_BYTES = 5;

/** Stands on loopback between a client and a test's PostgreSQL, and mishandles one statement. */
export class Proxy {
  url;
  /** New connections are cut at once. */
  refusing = false;
  #sockets = new Set();
  #trap;
  #server;

  static async before(postgres) {
    const proxy = new Proxy();
    proxy.#server = createServer((client) => proxy.#relay(client, postgres.port));
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    proxy.url = postgres.url.replace(`:${postgres.port}`, `:${proxy.#server.address().port}`);
    return proxy;
  }

  /** Cuts the connection in place of the next statement that has `marker`. */
  async loseRequest(marker) {
    (await this.#catch(marker)).client.destroy();
  }

  /** Lets it commit, and cuts the connection in place of the answer. */
  async loseAnswer(marker, beforeCut = () => {}) {
    const { client, deliver } = await this.#catch(marker);
    await deliver();
    await beforeCut();
    client.destroy();
  }

  /** Cuts the connection, and resolves to a function that delivers the statement after all. */
  async delay(marker) {
    const { client, deliver } = await this.#catch(marker);
    client.destroy();
    return deliver;
  }

  /** Lets it commit, and then passes nothing on and keeps the connection open. */
  async goSilent(marker) {
    await (await this.#catch(marker)).deliver();
  }

  /** Lets it run and keeps back its commit, as a client does that freezes just then. */
  async freeze(marker) {
    const { server, bytes } = await this.#catch(marker);
    server.write(bytes.subarray(0, -SYNC_BYTES));
  }

  cutAll() {
    for (const socket of this.#sockets) socket.destroy();
  }

  close() {
    this.cutAll();
    return once(this.#server.close(), 'close');
  }

  #catch(marker) {
    return new Promise((resolve) => (this.#trap = { marker, resolve }));
  }

  #relay(client, port) {
    if (this.refusing) return client.destroy();
    const server = connect(port, '127.0.0.1');
    let caught = false;
    for (const socket of [client, server]) {
      this.#sockets.add(socket.setNoDelay().on('error', () => {}));
    }
    client.on('close', () => caught || server.destroy());
    server.on('close', () => client.destroy());
    server.on('data', (bytes) => caught || client.write(bytes));
    client.on('data', (bytes) => {
      if (caught) return;
      if (!this.#trap || !bytes.includes(this.#trap.marker)) return void server.write(bytes);
      caught = true;
      client.pause();
      const deliver = () => {
        server.write(bytes);
        // A large statement comes in several pieces.
        client.on('data', (rest) => server.write(rest)).resume();
        return once(server, 'data');
      };
      this.#trap.resolve({ client, server, bytes, deliver });
      this.#trap = undefined;
    });
  }
}
