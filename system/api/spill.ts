import { check, nameSchema } from '../../protocols/check.js';
import { BlobStore } from './blob-store.js';
import type { Link } from './link.js';

/** Temporary storage on disk, through the SpillingService. */
export class Spill {
  readonly #link: Link;

  /** @internal */
  constructor(link: Link) {
    this.#link = link;
  }

  /** A new client. The name is for errors and the dump: two stores never share blobs. */
  open(name: string): BlobStore {
    this.#link.checkOpen();
    return new BlobStore(this.#link, check(nameSchema, name, 'name'));
  }
}
