import { dirname, join } from 'node:path';
import { invalidRequest, systemCodeOf } from '../../protocols/errors.js';
import { QUEUES } from '../../protocols/files.js';
import { corrupt } from '../../protocols/format.js';
import { BACKUP_CHUNK_BYTES } from '../../protocols/limits.js';
import type { DirectoryEntry, Disk } from '../../protocols/ports.js';
import { CATALOG, UNFINISHED_BACKUP } from '../data-directory.js';
import { withFile, writeSynced } from '../durable-files.js';

const NO_BYTES = new Uint8Array();
const FILE_IN_THE_WAY: Partial<Record<string, string>> = {
  EEXIST: 'is a file',
  ENOTDIR: 'is below a file',
};

/** A backup's directory while it is written. Paths are relative to it, and to the source. */
export class Copy {
  readonly #chunk = Buffer.allocUnsafe(BACKUP_CHUNK_BYTES);

  private constructor(
    private readonly disk: Disk,
    private readonly source: string,
    private readonly target: string,
  ) {}

  /** Leaves the target whole, or empty, or marked as unfinished. */
  static async make(
    disk: Disk,
    source: string,
    target: string,
    fill: (copy: Copy) => Promise<void>,
  ): Promise<void> {
    await disk.makeDirectory(target).catch((error: unknown) => {
      const problem = FILE_IN_THE_WAY[systemCodeOf(error) ?? ''];
      if (!problem) throw error;
      throw invalidRequest('directory', `${target} ${problem}. Choose an empty or a new directory`);
    });
    const lock = await disk.lock(target);
    try {
      if (!lock || (await disk.list(target)).length > 0) {
        throw invalidRequest('directory', `${target} is not empty. Choose an empty or a new one`);
      }
      await new Copy(disk, source, target).#run(fill);
    } finally {
      await lock?.release();
    }
  }

  async write(path: string, content: Uint8Array): Promise<void> {
    const to = join(this.target, path);
    await writeSynced(this.disk, to, content);
    await this.disk.syncDirectory(dirname(to));
  }

  /** Copies the first `sizeBytes` of each file. */
  async take(directory: string, files: readonly DirectoryEntry[]): Promise<void> {
    await this.disk.makeDirectory(join(this.target, directory));
    for (const { name, sizeBytes } of files) await this.#copyFile(join(directory, name), sizeBytes);
    await this.disk.syncDirectory(join(this.target, directory));
  }

  async #run(fill: (copy: Copy) => Promise<void>): Promise<void> {
    try {
      await this.write(UNFINISHED_BACKUP, NO_BYTES);
      await fill(this);
      await this.#remove(UNFINISHED_BACKUP);
    } catch (error) {
      await this.#undo().catch(() => undefined);
      throw error;
    }
  }

  /** The mark comes first, since it may be the removal of the mark that failed. */
  async #undo(): Promise<void> {
    await this.write(UNFINISHED_BACKUP, NO_BYTES);
    await this.#remove(QUEUES, CATALOG, UNFINISHED_BACKUP);
  }

  /** Each is gone for good before the next goes. */
  async #remove(...names: string[]): Promise<void> {
    for (const name of names) {
      await this.disk.remove(join(this.target, name));
      await this.disk.syncDirectory(this.target);
    }
  }

  async #copyFile(path: string, sizeBytes: number): Promise<void> {
    const { disk } = this;
    const [from, to] = [join(this.source, path), join(this.target, path)];
    const transfer = async (input: number, output: number): Promise<void> => {
      for (let position = 0; position < sizeBytes;) {
        const into = this.#chunk.subarray(0, sizeBytes - position);
        const readBytes = await disk.read(input, into, position);
        if (readBytes === 0) throw corrupt(from, position, 'the file ends too soon');
        const writtenBytes = await disk.write(output, [into.subarray(0, readBytes)], position);
        if (writtenBytes === 0) throw new Error('the disk took no bytes');
        position += writtenBytes;
      }
      await disk.sync(output);
    };
    await disk.create(to, NO_BYTES);
    await withFile(disk, from, (input) => withFile(disk, to, (output) => transfer(input, output)));
  }
}
