import type { BatchItem, Message } from '../../../protocols/messages.js';

/** One message, and all that the clients have been told about it. Moments are `History`'s. */
export class Sent {
  /** Attempts that were not refused. With none, it must be absent. */
  chances = 0;
  attempts = 0;
  sentAt = 0;
  sentMs = 0;
  /** Since when it must be kept. A fault that its `wal.mode` does not cover takes that back. */
  promised: { readonly at: number; readonly ms: number } | undefined;
  place: { readonly shard: string; readonly id: number } | undefined;
  /** Those that were published together with it. */
  batch: readonly Sent[] = [];

  constructor(
    readonly serial: number,
    readonly sizeBytes: number,
    readonly shardingKey: string | undefined,
    readonly key: string | undefined,
  ) {}

  /** Each kind of payload, with content that depends on the serial throughout. */
  get item(): BatchItem {
    const text = `${this.serial};`.repeat(1 + (this.sizeBytes >> 2));
    const payload = [text, Buffer.from(text), { text }][this.serial % 3];
    return { payload, deduplicationKey: this.key, routingKey: `r${this.serial % 4}` };
  }

  toString(): string {
    const place = this.place ? ` at ${this.place.shard}:${this.place.id}` : '';
    return `message ${this.serial}${place}`;
  }
}

export function serialOf({ payload }: Message): number {
  return parseInt(String((payload as { text?: string }).text ?? payload));
}
