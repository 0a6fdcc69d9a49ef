import { forwardingRef } from '../../actors/runtime/references.js';
import { hasCode } from '../../protocols/errors.js';
import type { Failed, Ref } from '../../protocols/exchange.js';
import { RETRY_TIMEOUT_MS } from '../../protocols/limits.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import { printable } from '../../protocols/text.js';
import type { Courier } from '../client/courier.js';
import { isOfGroups, passedOn, type ShardRequest } from './node-events.js';
import type { Peers } from './peers.js';
import { shardRole } from './role.js';

/** Takes this node's requests for one shard to its owner, in order, and again to the next owner. */
export class ShardRelay {
  readonly #courier: Courier;
  /** By queue: those of the scans since the owner last reported more. */
  readonly #watchers = new Map<string, Set<() => void>>();

  constructor(
    private readonly peers: Peers,
    private readonly name: string,
    private readonly index: number,
    private readonly onDeposed: (term: number) => void,
  ) {
    this.#courier = peers.courierTo(shardRole(name), {
      retryTimeoutMs: RETRY_TIMEOUT_MS,
      onNews: (news) => news.type === 'advanced' && this.#wake(news.queue),
      // The next owner knows of no waiting poll.
      onChange: () => [...this.#watchers.keys()].forEach((queue) => this.#wake(queue)),
    });
  }

  refTo(queue: string, durable: boolean): Ref<ShardProtocol> {
    return forwardingRef<ShardProtocol>(
      printable(`spillway/${this.name}/${queue}`),
      (event, onReply) => {
        if ('watcher' in event) {
          const watchers = this.#watchers.get(queue) ?? new Set();
          this.#watchers.set(queue, watchers.add(event.watcher));
        }
        const term = isOfGroups(event) ? this.peers.ownTerm : undefined;
        const stores = durable && (event.type === 'append' || event.type === 'record');
        const request: ShardRequest = { ...event, queue, shard: this.index, term, durable: stores };
        this.#courier.send('shard', request, (reply) => {
          if (term !== undefined && hasCode((reply as Failed).error, 'FENCED'))
            this.onDeposed(term);
          onReply(passedOn(reply, () => this.peers.ownerName(shardRole(this.name))));
        });
      },
    );
  }

  #wake(queue: string): void {
    const watchers = this.#watchers.get(queue);
    this.#watchers.delete(queue);
    for (const watcher of watchers ?? []) watcher();
  }
}
