/**
 * Shards and the SpillingService ask the FileManager for whatever changes a directory. Its replies
 * name each file's IOWorker, which the owner then talks to directly.
 */
import type { Done, Exchange } from './exchange.js';
import type { StoredFile } from './io.js';
import type { DirectoryEntry } from './ports.js';

/** Lists a directory, creating it if it is missing. */
export interface OpenDirectory {
  readonly type: 'openDirectory';
  readonly path: string;
}

export type ListedFile = StoredFile & DirectoryEntry;

export interface DirectoryOpened {
  readonly type: 'directoryOpened';
  readonly files: readonly ListedFile[];
}

export interface SyncDirectory {
  readonly type: 'syncDirectory';
  readonly path: string;
}

export interface CreateFile {
  readonly type: 'create';
  readonly path: string;
  readonly content: Uint8Array;
}

/** Creates an empty spill part in this process's private directory. */
export interface CreatePart {
  readonly type: 'createPart';
}

export interface RenameFile {
  readonly type: 'rename';
  readonly from: string;
  readonly to: string;
}

export interface FileReady {
  readonly type: 'fileReady';
  readonly file: StoredFile;
}

export interface RemovePath {
  readonly type: 'remove';
  readonly path: string;
}

/** Removes every spill part of this process, and those that dead processes left. */
export interface ClearParts {
  readonly type: 'clearParts';
}

/** In the data directory. */
export const QUEUES = 'queues';
export const RESERVE_FILE = 'reserve';

/** Takes the reserve of disk space, or gives it up. Taking it fails while the disk is full. */
export interface SetReserve {
  readonly type: 'setReserve';
  readonly held: boolean;
}

/** While the reserve is given up: fails unless this much fits, and leaves half of it for commits. */
export interface FindRoom {
  readonly type: 'findRoom';
  readonly sizeBytes: number;
}

/** Set by the FileManager, and read by every shard before it stores a message. */
export interface DiskSpace {
  /** The reserve has been given up, and what it freed is not for messages. */
  full: boolean;
}

export type FilesProtocol =
  | Exchange<OpenDirectory, DirectoryOpened>
  | Exchange<SyncDirectory, Done>
  | Exchange<CreateFile, FileReady>
  | Exchange<CreatePart, FileReady>
  | Exchange<RenameFile, FileReady>
  | Exchange<RemovePath, Done>
  | Exchange<ClearParts, Done>
  | Exchange<FindRoom, Done>
  | Exchange<SetReserve, Done>;
