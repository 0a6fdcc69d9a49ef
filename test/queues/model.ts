import { bucketOf } from '../../system/index.js';

/** A queue as plain arrays: what the real one has to agree with. */
export class Model {
  /** By shard: the retained messages, and the highest id that retention has dropped. */
  shards = new Map();

  constructor(mode, shardNames) {
    this.mode = mode;
    for (const name of shardNames) this.shards.set(name, { messages: [], droppedId: 0, lastId: 0 });
  }

  get messages() {
    return [...this.shards.values()].flatMap(({ messages }) => messages);
  }

  get bytes() {
    return this.messages.reduce((sum, message) => sum + sizeOf(message), 0);
  }

  /** Where a message with a deduplication key goes. Equal thirds, if there are three shards. */
  shardOf(shardingKey) {
    const names = [...this.shards.keys()];
    return names[Math.floor(((bucketOf(shardingKey ?? 'q') - 1) * names.length) / 3000)];
  }

  /** The code with which a batch is refused, if any. */
  refusal(batch, shardingKey) {
    const held = [...this.shards.get(this.shardOf(shardingKey)).messages];
    for (const item of batch) {
      const message = { ...item, shardingKey };
      const holder = holderOf(held, message);
      if (!holder) held.push(message);
      else if (this.mode === 'basic') return 'DUPLICATE';
      else if (this.mode === 'extended' && !sameContent(holder, message)) return 'PAYLOAD_MISMATCH';
    }
    return undefined;
  }

  /** Stores one message of an accepted batch, and returns the result that it should have had. */
  store(message) {
    const shard = this.shards.get(message.shard);
    const holder = holderOf(shard.messages, message);
    if (holder && this.mode !== 'keep_latest') {
      return { id: holder.id, shard: message.shard, duplicate: true };
    }
    shard.messages = [...shard.messages.filter((one) => one !== holder), message];
    shard.lastId = Math.max(shard.lastId + 1, message.id);
    return { id: shard.lastId, shard: message.shard, duplicate: holder !== undefined };
  }

  drop(dropped) {
    for (const shard of this.shards.values()) {
      shard.droppedId = shard.messages.findLast(dropped)?.id ?? shard.droppedId;
      shard.messages = shard.messages.filter((message) => !dropped(message));
    }
  }

  /** Each shard's highest id. */
  end() {
    return new Map([...this.shards].map(([name, { lastId }]) => [name, lastId]));
  }
}

function sizeOf({ payload, routingKey = '', shardingKey = '', deduplicationKey = '' }) {
  return payload.length + routingKey.length + shardingKey.length + deduplicationKey.length;
}

function holderOf(messages, { deduplicationKey }) {
  if (deduplicationKey === undefined) return undefined;
  return messages.find((message) => message.deduplicationKey === deduplicationKey);
}

function sameContent(left, right) {
  return (
    left.payload.equals(right.payload) &&
    left.routingKey === right.routingKey &&
    left.shardingKey === right.shardingKey
  );
}
