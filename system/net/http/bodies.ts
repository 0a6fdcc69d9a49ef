import type { IncomingMessage, ServerResponse } from 'node:http';
import { closedError, SpillwayError } from '../../../protocols/errors.js';
import {
  HEAVY_BODY_BYTES,
  MAX_RECEIVING_BYTES,
  SMALL_BODY_BYTES,
} from '../../../protocols/limits.js';
import type { Account } from '../../../protocols/memory.js';
import type { Cancel, Clock } from '../../../protocols/ports.js';
import { formatBytes } from '../../../protocols/text.js';
import { HttpMistake } from '../page/reply.js';
import type { HeavyWork } from './heavy-work.js';
import { transferMs } from './pace.js';

/** Room that heavy bodies cannot take from the others. */
const LIGHT_RESERVE_BYTES = MAX_RECEIVING_BYTES / 8;

export interface BodyLimit {
  readonly maxBytes: number;
  /** A sentence for whoever sends more. */
  readonly fix: string;
}

/** Unset for a body that comes in chunks. */
export function declaredBytes({ headers }: IncomingMessage): number | undefined {
  return headers['transfer-encoding'] ? undefined : Number(headers['content-length'] ?? 0);
}

/** Receives the bodies of all connections. It counts what has come, so a mere promise holds no room. */
export class Bodies {
  readonly #refusers = new Set<(error: SpillwayError) => void>();
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly account: Account,
    private readonly heavy: HeavyWork,
  ) {}

  async read(
    request: IncomingMessage,
    response: ServerResponse,
    limit: BodyLimit,
  ): Promise<Buffer> {
    const sizeBytes = declaredBytes(request);
    if (this.#closed || request.destroyed) throw closedError();
    const refusal = this.#refusal(sizeBytes ?? 0, 0, limit);
    if (refusal) throw refusal;
    if (sizeBytes === 0) return Buffer.alloc(0);
    if (request.headers.expect && request.httpVersion === '1.1') response.writeContinue();
    const chunks = await this.#receive(request, limit);
    if (chunks.sizeBytes > HEAVY_BODY_BYTES) await this.#waitForTurn(chunks.sizeBytes);
    return chunks.join();
  }

  close(): void {
    this.#closed = true;
    for (const refuse of this.#refusers) refuse(closedError());
  }

  /** `countedBytes` of the body's `sizeBytes` are in the account. */
  #refusal(sizeBytes: number, countedBytes: number, limit: BodyLimit): SpillwayError | undefined {
    if (sizeBytes > limit.maxBytes) {
      const problem = `The body is larger than ${formatBytes(limit.maxBytes)}.`;
      return new SpillwayError('TOO_LARGE', `${problem} ${limit.fix}`);
    }
    const othersBytes = this.account.bytes - countedBytes;
    const mostBytes =
      MAX_RECEIVING_BYTES + (sizeBytes > HEAVY_BODY_BYTES ? 0 : LIGHT_RESERVE_BYTES);
    const fits = othersBytes === 0 || othersBytes + sizeBytes <= mostBytes;
    if (fits || sizeBytes <= SMALL_BODY_BYTES) return undefined;
    const problem = `${formatBytes(othersBytes)} of other bodies are being received.`;
    return new SpillwayError('OVERLOADED', `${problem} Try again.`);
  }

  async #waitForTurn(sizeBytes: number): Promise<void> {
    this.account.add(sizeBytes);
    await this.heavy.turn();
    this.account.add(-sizeBytes);
  }

  #receive(request: IncomingMessage, limit: BodyLimit): Promise<Chunks> {
    const { clock, account } = this;
    return new Promise((resolve, reject) => {
      const chunks = new Chunks();
      const startMs = clock.elapsedMs();
      let countedBytes = 0;
      let stopTimer: Cancel;
      const stop = (): void => {
        stopTimer();
        account.add(-countedBytes);
        this.#refusers.delete(refuse);
        request.off('data', take).off('end', finish).off('close', abandon);
      };
      const refuse = (error: SpillwayError): void => {
        stop();
        reject(error);
      };
      const abandon = (): void => refuse(closedError('The connection'));
      const finish = (): void => {
        stop();
        resolve(chunks);
      };
      const take = (chunk: Buffer): void => {
        const refusal = this.#refusal(chunks.sizeBytes + chunk.length, countedBytes, limit);
        if (refusal) return refuse(refusal);
        chunks.add(chunk);
        if (chunks.sizeBytes <= SMALL_BODY_BYTES) return;
        account.add(chunks.sizeBytes - countedBytes);
        countedBytes = chunks.sizeBytes;
      };
      const watch = (): void => {
        const leftMs = startMs + transferMs(chunks.sizeBytes) - clock.elapsedMs();
        if (leftMs > 0) stopTimer = clock.after(leftMs, watch);
        else refuse(tooSlow());
      };
      watch();
      this.#refusers.add(refuse);
      request.on('data', take).on('end', finish).on('close', abandon);
    });
  }
}

/** A chunk takes some hundred bytes of heap, however little it holds. */
const MAX_LOOSE_CHUNKS = 256;

class Chunks {
  sizeBytes = 0;
  readonly #chunks: Buffer[] = [];
  #loose = 0;

  add(chunk: Buffer): void {
    this.sizeBytes += chunk.length;
    this.#chunks.push(chunk);
    if (++this.#loose < MAX_LOOSE_CHUNKS) return;
    this.#chunks.push(Buffer.concat(this.#chunks.splice(-this.#loose)));
    this.#loose = 0;
  }

  join(): Buffer {
    return this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
  }
}

function tooSlow(): HttpMistake {
  const message = 'The body came too slowly, or is shorter than its Content-Length. Send it again.';
  return new HttpMistake(408, message, { connection: 'close' });
}
