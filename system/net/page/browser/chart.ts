import { fill, find, instantiate, setText } from './dom.js';

/** The viewBox of the template. */
const SIZE = 100;
/** The time axis starts this short, and grows with the history. */
const MIN_SPAN_MS = 20_000;

export interface Scale {
  format(value: number): string;
  /** A round number for the top of the axis. */
  ceiling(peak: number): number;
}

/** A value for each series. */
export interface Point {
  readonly atMs: number;
  readonly values: readonly number[];
}

/** Lines over time, headed by their latest values, or by those under the pointer. */
export class Chart {
  readonly #card = instantiate('chart');
  #points: readonly Point[] = [];
  /** From 0 at the left edge to 1 at the right. */
  #pointer: number | undefined;

  constructor(
    title: string,
    private readonly series: readonly string[],
    private readonly scale: Scale,
  ) {
    setText(find('h2', this.#card), title);
    find('#charts').append(this.#card);
    const plot = find('.plot', this.#card);
    plot.addEventListener('pointermove', ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      this.#point((clientX - left) / width);
    });
    plot.addEventListener('pointerleave', () => this.#point(undefined));
  }

  /** The axis reaches at least `floor`. */
  draw(points: readonly Point[], note: string, floor = 0): void {
    this.#points = points;
    const top = this.scale.ceiling(Math.max(floor, ...points.flatMap(({ values }) => values)));
    find('svg', this.#card)
      .querySelectorAll('g')
      .forEach((group, series) => {
        if (series >= this.series.length || points.length === 0) return;
        const line = points.map(
          (point) => `${this.#placeOf(point) * SIZE},${SIZE * (1 - point.values[series]! / top)}`,
        );
        const base = `${SIZE},${SIZE} ${this.#placeOf(points[0]!) * SIZE},${SIZE}`;
        find('polyline', group).setAttribute('points', line.join(' '));
        find('polygon', group).setAttribute('points', `${line.join(' ')} ${base}`);
      });
    setText(find('.top', this.#card), this.scale.format(top));
    setText(find('.span', this.#card), `last ${Math.round(this.#spanMs() / 1000)} s`);
    setText(find('.note', this.#card), (find('.note', this.#card).title = note));
    this.#point(this.#pointer);
  }

  #spanMs(): number {
    const [first, last] = [this.#points[0], this.#points.at(-1)];
    return Math.max(MIN_SPAN_MS, first && last ? last.atMs - first.atMs : 0);
  }

  #placeOf({ atMs }: Point): number {
    return 1 - (this.#points.at(-1)!.atMs - atMs) / this.#spanMs();
  }

  #point(pointer: number | undefined): void {
    this.#pointer = pointer;
    const point = this.#points.find((one) => this.#placeOf(one) >= Math.min(1, pointer ?? 1));
    const cursor = find('.cursor', this.#card);
    cursor.hidden = pointer === undefined;
    cursor.style.left = `${(point ? this.#placeOf(point) : 1) * 100}%`;
    fill(find('.values', this.#card), 'value', this.series, (element, label, series) => {
      setText(find('b', element), point ? this.scale.format(point.values[series]!) : '–');
      setText(find('span', element), label);
    });
  }
}
