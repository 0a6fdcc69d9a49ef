/** A poll of this many messages costs more than they did to publish. */
const FEW_MESSAGES = 4;
/** Such polls in a row, none of which had to wait, show a worker in step with a publisher. */
const IN_STEP_POLLS = 2;
/** If a pause has gathered fewer, the publisher was waiting for the worker. */
const GATHERED_MESSAGES = 16;
/** The polls until the next try then double, within these bounds. */
const MIN_SPARED_POLLS = 16;
const MAX_SPARED_POLLS = 2048;

/**
 * A worker in step with a busy publisher never waits, so `latency` would not pace it, and it would
 * poll and commit for each message. This says when it should pause for `latency` all the same.
 */
export class Pacer {
  /** Below 0 while it is spared. */
  #polls = 0;
  #sparedPolls = 0;

  get pauses(): boolean {
    return this.#polls >= IN_STEP_POLLS;
  }

  /** A poll has ended. `trickled` is as in `Gathered`. */
  note(messages: number, trickled: boolean): void {
    if (this.pauses) this.#endPause(messages);
    else if (this.#polls < 0 || (trickled && messages <= FEW_MESSAGES)) this.#polls += 1;
    else this.#polls = 0;
  }

  #endPause(messages: number): void {
    const longer = Math.min(MAX_SPARED_POLLS, 2 * this.#sparedPolls || MIN_SPARED_POLLS);
    this.#sparedPolls = messages < GATHERED_MESSAGES ? longer : 0;
    this.#polls = -this.#sparedPolls;
  }
}
