import { Duplex } from 'node:stream';
import { hasCode, invalidRequest } from '../../protocols/errors.js';
import type { ItemCodec } from './encoding/item-codec.js';
import { EMPTY_SLICE } from './encoding/slice.js';
import type { Job } from './job/job.js';
import { RunReader } from './runs/run-reader.js';
import { Run } from './runs/run.js';

type Callback = (error?: Error | null) => void;

/** A first-in, first-out stream over one run. Without a codec it carries bytes. */
export class Channel extends Duplex {
  readonly #job: Job;
  readonly #codec: ItemCodec<unknown> | undefined;
  readonly #run: Run;
  readonly #reader: RunReader;
  /** `starved`: the consumer wants more and there is none. `resting`: it wants nothing now. */
  #reading: 'resting' | 'busy' | 'starved' = 'resting';
  /** Whether the consumer has asked for more since we last pushed. */
  #wanted = false;
  #deliveredAtPressure = 0;
  #writerEnded = false;

  constructor(job: Job, codec: ItemCodec<unknown> | undefined) {
    // With no room in Node's own buffer, `write` returns true only once it has made its copy.
    super({ objectMode: codec !== undefined, writableHighWaterMark: 1 });
    this.#job = job;
    this.#codec = codec;
    this.#run = new Run(job);
    this.#reader = new RunReader(job, this.#run);
    job.onCrowded = () => this.#relieve();
    job.onEnd.push(() => this.#destroyIfFailed());
  }

  override _write(chunk: unknown, _encoding: string, callback: Callback): void {
    this.#writeFrom(chunk, 0, callback);
  }

  override _final(callback: Callback): void {
    this.#writerEnded = true;
    if (this.#reading === 'starved') this._read();
    callback();
  }

  override _read(): void {
    this.#wanted = true;
    if (this.#reading !== 'busy') this.#deliver().catch(this.#fail);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    const destroyed = (): void => callback(error);
    this.#job.end().then(destroyed, destroyed);
  }

  readonly #fail = (error: unknown): void => this.#job.fail(error);

  #writeFrom(chunk: unknown, offset: number, callback: Callback): void {
    const job = this.#job;
    let end: number | undefined;
    try {
      end = this.#codec ? this.#appendItem(chunk, this.#codec) : this.#append(chunk, offset);
    } catch (error) {
      return callback(error as Error);
    }
    if (this.#reading === 'starved') this._read();
    if (end === undefined && !job.isDue()) return callback();
    const goOn = (): void =>
      end === undefined ? callback() : this.#writeFrom(chunk, end, callback);
    job.pauseForQuota().then(goOn, callback).catch(this.#fail);
  }

  #appendItem(item: unknown, codec: ItemCodec<unknown>): undefined {
    this.#run.append(EMPTY_SLICE, codec.encode(item), false);
    this.#job.progress.received += 1;
  }

  /** Returns where to go on, if a large chunk has to pause halfway. */
  #append(chunk: unknown, offset: number): number | undefined {
    const bytes = chunk as Buffer;
    let end = offset;
    while (end < bytes.length) {
      end = this.#run.appendBytes(bytes, end);
      if (end < bytes.length && this.#job.isDue()) break;
    }
    this.#job.progress.received += end - offset;
    return end < bytes.length ? end : undefined;
  }

  async #deliver(): Promise<void> {
    this.#reading = 'busy';
    while (this.#wanted) {
      if (await this.#reader.ready()) {
        if (this.#codec) this.#pushItems(this.#codec);
        else this.#pushBytes();
        // A writer may be waiting for the memory.
        this.#job.wake();
      } else if (!this.#run.empty) this.#run.seal();
      else if (this.#writerEnded) {
        this.#job.progress.report(true);
        this.push(null);
        return;
      } else break;
    }
    this.#reading = this.#wanted ? 'starved' : 'resting';
  }

  #pushBytes(): void {
    const bytes = this.#reader.takeBytes();
    this.#push(bytes, bytes.length);
  }

  #pushItems(codec: ItemCodec<unknown>): void {
    while (this.#wanted && this.#reader.next()) {
      const item = codec.decode(this.#reader.record.value);
      if (item === null) throw invalidRequest('codec', 'decode returned null, which ends a stream');
      this.#push(item, 1);
      if (this.#job.isDue()) return;
    }
  }

  #push(chunk: unknown, count: number): void {
    this.#job.progress.delivered += count;
    this.#wanted = false;
    if (this.push(chunk)) this.#wanted = true;
  }

  #relieve(): void {
    const { progress, budget } = this.#job;
    const stalled = this.#reading === 'resting' && progress.delivered === this.#deliveredAtPressure;
    if (stalled) this.#reader.release();
    if (this.#run.tailBytes > budget.floorBytes) this.#run.seal();
    this.#deliveredAtPressure = progress.delivered;
    budget.crowded = false;
  }

  #destroyIfFailed(): void {
    if (!this.#job.failure) return;
    const { error } = this.#job.failure;
    // Closing the system must not crash a host that has left a channel lying about.
    if (hasCode(error, 'CLOSED')) this.on('error', () => {});
    this.destroy(error as Error);
  }
}
