/** All that actors know of the outside world. Tests put simulated ones in their place. */
import type { Socket } from 'node:net';
import type { SpillwayError } from './errors.js';

export type Cancel = () => void;

export interface Clock {
  /** Wall time in ms since 1970. It can step in either direction. */
  now(): number;
  /** Monotonic time in ms since some fixed moment. */
  elapsedMs(): number;
  /** A timer that does not keep the process alive. */
  after(delayMs: number, fire: () => void): Cancel;
  /** Keeps the process alive, or stops doing so. */
  keepAlive(wanted: boolean): void;
}

export interface DirectoryEntry {
  readonly name: string;
  readonly sizeBytes: number;
}

/** A directory that this process owns until `release`, or until it dies. */
export interface Claim {
  readonly path: string;
  release(): Promise<void>;
  /** Hands over those who connect to its socket from now on, if it has one. `release` cuts them off. */
  answer?(onCaller: (socket: Socket) => void): void;
  readonly lockFile?: { readonly path: string; readonly inode: number };
  /** Set while that file is gone, if anything watches: what each change in the directory fails with. */
  readonly lost?: SpillwayError | undefined;
}

/** Failures carry the operating system's `code`. A write or a read may be short. */
export interface Disk {
  /** Opens an existing file for reading and writing. */
  open(path: string): Promise<number>;
  /** Opens on the calling thread. */
  openInline(path: string): number;
  close(descriptor: number): Promise<void>;
  /** Closes on the calling thread. */
  closeInline(descriptor: number): void;
  write(descriptor: number, buffers: readonly Uint8Array[], position: number): Promise<number>;
  /** Writes on the calling thread. */
  writeInline(descriptor: number, buffers: readonly Uint8Array[], position: number): number;
  read(descriptor: number, into: Uint8Array, position: number): Promise<number>;
  /** Reads on the calling thread. */
  readInline(descriptor: number, into: Uint8Array, position: number): number;
  sync(descriptor: number): Promise<void>;
  truncate(descriptor: number, sizeBytes: number): Promise<void>;

  /** Creates a file, or replaces the content of one. Nothing is synced. */
  create(path: string, content: Uint8Array): Promise<void>;
  /** A whole small file. */
  readFile(path: string): Promise<Buffer>;
  rename(from: string, to: string): Promise<void>;
  /** Removes a file or a whole directory. A missing one is no failure. */
  remove(path: string): Promise<void>;
  /** Creates a directory and its parents, for the owner alone. */
  makeDirectory(path: string): Promise<void>;
  list(directory: string): Promise<DirectoryEntry[]>;
  syncDirectory(path: string): Promise<void>;
  /** Follows the links in an absolute path, as far as it exists. */
  realPath(path: string): Promise<string>;

  /** Takes a directory. Resolves to `undefined` while another owner lives. A `watched` one can be `lost`. */
  lock(directory: string, watched?: boolean): Promise<Claim | undefined>;
  /** Creates a private directory under `root`, or '' for the default. Releasing removes it. */
  claimScratch(root: string): Promise<Claim>;
  /** Removes the private directories that dead processes left under `root`. */
  sweepScratch(root: string): Promise<void>;
}

export type IndexEntry = readonly [key: string, value: Uint8Array];

/** A key-value store whose keys are ASCII paths. All of it can be rebuilt from the journals. */
export interface Index {
  /** A missing or damaged value is `undefined`. The bytes are valid until the next call. */
  get(key: string): Buffer | undefined;
  /** Stores all entries or none, durably. */
  put(entries: readonly IndexEntry[]): Promise<void>;
  /** The distinct names that follow `path/`. */
  children(path: string): string[];
  /** Removes every key under `path/`. */
  removeAll(path: string): Promise<void>;
  close(): Promise<void>;
}

export interface Ports {
  readonly clock: Clock;
  readonly disk: Disk;
  /** Opens the index in `directory`, starting afresh if it is damaged. A `disposable` one is not synced. */
  openIndex(directory: string, options?: { readonly disposable: boolean }): Promise<Index>;
  /** A random unsigned 32-bit number. */
  random(): number;
}

/** The part of pino's logger that Spillway calls. */
export interface Logger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
