import { check, nameSchema } from '../../../protocols/check.js';
import { type From, readOptionsShape } from '../../../protocols/messages.js';
import type { Link } from '../link.js';

/** Manages one group of a queue, without being a member of it. */
export class Group {
  readonly #link: Link;
  readonly #address: { readonly queue: string; readonly group: string };

  /** @internal */
  constructor(link: Link, queue: string, group: string) {
    this.#link = link;
    this.#address = { queue, group: check(nameSchema, group, 'group name') };
  }

  /** Moves all its cursors, back or forward. Its members lose their partitions and join again. */
  async seek(to: From): Promise<void> {
    const target = check(readOptionsShape.from.unwrap(), to, 'place');
    await this.#link.ask('orchestrator', {
      type: 'seek',
      ...this.#address,
      to: target,
    });
  }

  /** Forgets its cursors and its filter. It must have no members. */
  async delete(): Promise<void> {
    await this.#link.ask('orchestrator', {
      type: 'deleteGroup',
      ...this.#address,
    });
  }

  /** Hands its dead letters back to it alone, each once. Resolves to how many there were. */
  async redrive(deadLetter: string): Promise<number> {
    const request = {
      type: 'redrive',
      ...this.#address,
      deadLetter: check(nameSchema, deadLetter, 'queue name'),
    } as const;
    return (await this.#link.ask('orchestrator', request)).count;
  }
}
