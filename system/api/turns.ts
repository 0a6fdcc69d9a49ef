/** Runs async work one piece at a time. With nothing under way, a piece starts within the call. */
export class Turns {
  #last: Promise<unknown> | undefined;

  take<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#last ? this.#last.then(work) : work();
    const end = (): void => {
      if (this.#last === ended) this.#last = undefined;
    };
    const ended: Promise<void> = result.then(end, end);
    this.#last = ended;
    return result;
  }

  /** Resolves when all that has been given so far has ended. */
  async idle(): Promise<void> {
    await this.#last;
  }
}
