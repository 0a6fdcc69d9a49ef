/** Progress and figures for the terminal. */
export const MiB = 1024 * 1024;

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
const BAR_COLUMNS = 20;

export function size(bytes: number): string {
  const power = Math.floor(Math.log2(Math.max(1, bytes)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function messages(count: number): string {
  return `${count.toLocaleString('en-US')} message${count === 1 ? '' : 's'}`;
}

/** Prints a line, in place of a progress bar if one is showing. */
export function say(text = ''): void {
  console.log(process.stdout.isTTY ? `\r\x1b[K${text}` : text);
}

/** One line that is redrawn on a terminal, and a line for each quarter anywhere else. */
export class Progress {
  #shownStep = 0;

  constructor(private readonly total: number) {}

  show(done: number, describe: () => string): void {
    const { isTTY, columns } = process.stdout;
    const share = Math.min(1, done / this.total);
    const step = Math.floor(share * (isTTY ? 100 : 4));
    if (step === this.#shownStep) return;
    this.#shownStep = step;
    const bar = '#'.repeat(share * BAR_COLUMNS).padEnd(BAR_COLUMNS, '.');
    const line = `  [${bar}] ${String(Math.floor(share * 100)).padStart(3)}%  ${describe()}`;
    if (isTTY && share < 1) process.stdout.write(`\r\x1b[K${line.slice(0, columns - 1)}`);
    else say(line);
  }
}
