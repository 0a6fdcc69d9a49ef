import { START_AGAIN } from '../../../protocols/cursor.js';
import { PayloadKind } from '../../../protocols/drafts.js';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import { DECODED_WEIGHT, DECODING_STEP_BYTES } from '../../../protocols/limits.js';
import {
  type GroupMessage,
  isFiltered,
  type Message,
  PlainMessage,
} from '../../../protocols/messages.js';
import { EncodedPayload } from '../../../protocols/payloads.js';
import { type Scan, type Scanned, START } from '../../../protocols/shard.js';
import { quote } from '../../../protocols/text.js';
import type { Task } from '../../runtime/task.js';
import type { RecordView } from '../format/record.js';
import type { Log } from '../log/log.js';
import type { ShardTools } from '../shard-tools.js';
import { PayloadCopier } from './payload-copier.js';
import type { Provenance } from './provenance.js';
import { type Source, type Visitor, Walk } from './walk.js';

/** A filtered scan that has its minimum stops looking for more after this long. */
const LONG_SCAN_MS = 20;

/** Builds a reader's messages. They share no memory with the cache or with another reader's. */
class Batch implements Visitor {
  readonly messages: Message[] = [];
  sizeBytes = 0;
  weightBytes = 0;
  full = false;
  /** Of objects and metadata, since the last look at the time. */
  #decodedBytes = 0;
  readonly #copier = new PayloadCopier();
  #firstWaitMs: number | undefined;
  readonly #sparse: boolean;

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly scan: Scan,
    private readonly walk: Walk,
    private readonly endId: number,
  ) {
    const { filter, group } = scan.selection;
    const partitions = group?.positions.length ?? Infinity;
    this.#sparse = isFiltered(filter) || partitions < tools.partitions.length;
  }

  /** A group moves on when retention overtakes it, and so does a reader that has seen nothing here yet. */
  get needsAll(): boolean {
    const { selection, neededId = Infinity } = this.scan;
    if (selection.group) return false;
    const lost = Math.min(this.log.firstId, this.endId) > neededId;
    return selection.position !== START || this.messages.length > 0 || lost;
  }

  visit(record: RecordView): 'more' | 'enough' | 'refuse' {
    const { messages, scan } = this;
    const { metadata } = record;
    const metadataBytes = metadata.present ? metadata.end - metadata.start : 0;
    const valueBytes =
      record.kind === PayloadKind.value ? record.payloadEnd - record.payloadStart : 0;
    const weightBytes = record.sizeBytes + (DECODED_WEIGHT - 1) * (valueBytes + metadataBytes);
    this.full = this.weightBytes + weightBytes > scan.maxBytes;
    if (this.full && (messages.length > 0 || !scan.emptyHanded)) return 'refuse';
    const message = this.#decode(record);
    if (scan.selection.group) {
      (message as GroupMessage).partition = this.tools.partitions[this.walk.matcher.partition]!.id;
    }
    this.sizeBytes += record.sizeBytes;
    this.weightBytes += weightBytes;
    this.#decodedBytes += scan.encoded ? metadataBytes : metadataBytes + valueBytes;
    if (this.#decodedBytes >= DECODING_STEP_BYTES) {
      this.#decodedBytes = 0;
      if (this.tools.scope.isTurnOver()) this.walk.tire();
    }
    this.full = messages.push(message) === scan.maxCount || this.full;
    return this.full ? 'enough' : 'more';
  }

  leaveBlock(): void {
    this.#copier.flush();
  }

  content(): boolean {
    if (!this.#sparse) return false;
    const nowMs = this.tools.scope.clock.elapsedMs();
    this.#firstWaitMs ??= nowMs;
    return this.messages.length >= this.scan.minCount && nowMs - this.#firstWaitMs > LONG_SCAN_MS;
  }

  /** The messages that may yet come. A reader that has caught up, or skips most, needs no large slab. */
  #expected({ id }: RecordView): number {
    const count = this.messages.length;
    const share = this.#sparse ? (count + 1) / (id + 1 - this.scan.selection.position) : 1;
    return Math.min(this.scan.maxCount - count, Math.ceil((this.endId - id) * share));
  }

  #decode(record: RecordView): Message {
    const { id, bucket, timestamp } = record;
    const { shardName: shard, directory } = this.tools;
    try {
      const message = new PlainMessage(id, shard, bucket, timestamp, this.#payloadOf(record));
      if (record.flags !== 0) addFields(message, record);
      return message;
    } catch (cause) {
      this.walk.position = id;
      const problem = `The message ${id} in ${directory} cannot be decoded.`;
      throw new SpillwayError('CORRUPT', `${problem} Restore it from a backup.`, { cause });
    }
  }

  #payloadOf(record: RecordView): unknown {
    const { slab: block, kind, payloadStart, payloadEnd } = record;
    const { encoded } = this.scan;
    if (!encoded && kind !== PayloadKind.bytes) return block.decode(kind, payloadStart, payloadEnd);
    const copier = this.#copier;
    const sizeBytes = payloadEnd - payloadStart;
    if (!copier.hasRoom(sizeBytes)) copier.makeRoom(sizeBytes, this.#expected(record));
    const start = copier.take(block, payloadStart, payloadEnd);
    const end = start + sizeBytes;
    const { slab } = copier;
    return encoded ? new EncodedPayload(kind, slab, start, end) : slab.view(start, end);
  }
}

function addFields(message: Message, record: RecordView): void {
  const { routingKey, shardingKey, deduplicationKey, metadata } = record;
  if (routingKey.present) message.routingKey = record.text(routingKey)!;
  if (shardingKey.present) message.shardingKey = record.text(shardingKey)!;
  if (deduplicationKey.present) message.deduplicationKey = record.text(deduplicationKey)!;
  if (metadata.present) {
    message.metadata = JSON.parse(record.text(metadata)!) as Record<string, string>;
  }
}

export function* scanLog(source: Source, scan: Scan, provenance: Provenance): Task<Scanned> {
  const { tools, log } = source;
  const from = {
    identity: scan.identity,
    position: scan.selection.position,
    stampMs: scan.stampMs,
  };
  if (!provenance.isSure(from)) yield* provenance.check(from);
  const walk = new Walk(source, scan.selection);
  const endId = (): number => Math.min(log.endId, scan.endId ?? Infinity);
  const batch = new Batch(tools, log, scan, walk, endId());
  try {
    yield* walk.to(endId(), batch);
  } catch (error) {
    // What came before the failure is delivered. The next scan starts at it, and reports it.
    if (batch.messages.length === 0) throw error;
    expected(error);
  }
  const { messages, sizeBytes, weightBytes, full } = batch;
  const { position } = walk;
  const more = position < endId();
  if (more && position < log.firstId && messages.length === 0 && batch.needsAll) {
    const problem = `Retention has dropped messages of ${quote(tools.settings().name)} that the cursor had not reached.`;
    throw new SpillwayError('CURSOR_EXPIRED', `${problem} ${START_AGAIN}`);
  }
  const { identity } = log;
  const { stampMs } = provenance;
  return {
    type: 'scanned',
    identity,
    position,
    stampMs,
    messages,
    sizeBytes,
    weightBytes,
    full,
    more,
  };
}
