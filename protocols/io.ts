/**
 * Whoever owns a file asks that file's IOWorker to read and write it. Requests run side by side,
 * so an owner that needs an order waits for the reply. The buffers of a request belong to the
 * worker until then. A failed write may have stored any part of its bytes.
 */
import type { Done, Exchange, Notice, Ref } from './exchange.js';

export interface WriteBytes {
  readonly type: 'write';
  readonly path: string;
  readonly position: number;
  readonly buffers: readonly Uint8Array[];
}

export interface ReadBytes {
  readonly type: 'read';
  readonly path: string;
  readonly position: number;
  readonly into: Uint8Array;
}

export interface Transferred {
  readonly type: 'transferred';
  /** Less than was asked for only where a read meets the end of the file. */
  readonly sizeBytes: number;
}

export interface SyncFile {
  readonly type: 'sync';
  readonly path: string;
  /** Nobody's acknowledgement waits for it, so it must not hold up other work. */
  readonly background: boolean;
}

/** Somebody now waits for the file's background sync, if that has not begun. */
export interface HurrySync {
  readonly type: 'hurry';
  readonly path: string;
}

export interface TruncateFile {
  readonly type: 'truncate';
  readonly path: string;
  readonly sizeBytes: number;
}

/** From the FileManager, once a file or a whole directory has been removed or replaced. */
export interface CloseFile {
  readonly type: 'close';
  readonly path: string;
}

export type IoProtocol =
  | Exchange<WriteBytes, Transferred>
  | Exchange<ReadBytes, Transferred>
  | Exchange<SyncFile, Done>
  | Notice<HurrySync>
  | Exchange<TruncateFile, Done>
  | Exchange<CloseFile, Done>;

/** A file, and the one worker that holds its descriptor. */
export interface StoredFile {
  readonly path: string;
  readonly worker: Ref<IoProtocol>;
}
