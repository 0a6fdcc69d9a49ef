/** Joins byte ranges that lie back to back, since a copy's call costs more than a small payload does. */
export class RangeJoiner<Source> {
  #source: Source | undefined = undefined;
  #start = 0;
  #end = 0;

  /** `onRange` gets the joined ranges in their order. */
  constructor(private readonly onRange: (source: Source, start: number, end: number) => void) {}

  add(source: Source, start: number, end: number): void {
    if (source !== this.#source || start !== this.#end) {
      this.flush();
      this.#source = source;
      this.#start = start;
    }
    this.#end = end;
  }

  /** Hands over the range that could still have grown. */
  flush(): void {
    if (this.#start < this.#end) this.onRange(this.#source!, this.#start, this.#end);
    this.#start = this.#end;
  }
}
