import { PROGRESS_INTERVAL_MS } from '../../../protocols/limits.js';
import { formatBytes, formatDuration, quote } from '../../../protocols/text.js';
import { counted, formatCount } from '../../inspect/wording.js';
import { stderr } from '../terminal.js';
import type { Input } from './input.js';
import type { Sender } from './sender.js';

const CLEAR_LINE = '\r\x1b[2K';
const BAR_COLUMNS = 20;

/** One line on a terminal, redrawn while messages are stored. */
export class Progress {
  readonly #startMs = performance.now();
  readonly #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly sender: Sender,
    input: Input | undefined,
    wanted: boolean,
  ) {
    if (!wanted || !input || input.typed || !stderr.interactive) return;
    this.#timer = setInterval(() => this.#draw(input), PROGRESS_INTERVAL_MS);
  }

  end(): void {
    clearInterval(this.#timer);
    if (this.#timer) void stderr.write(CLEAR_LINE);
  }

  summary(queue: string): string {
    const { count, duplicates } = this.sender;
    const elapsedMs = this.#elapsedMs();
    const time = elapsedMs >= 1000 ? ` in ${formatDuration(elapsedMs)}` : '';
    const repeats = duplicates > 0 ? `, ${counted(duplicates, 'duplicate')} among them` : '';
    return `Published ${counted(count, 'message')} to ${quote(queue)}${time}${repeats}.`;
  }

  #elapsedMs(): number {
    return performance.now() - this.#startMs;
  }

  #draw({ readBytes, sizeBytes }: Input): void {
    const { count } = this.sender;
    const parts = [
      ...(sizeBytes ? [bar(Math.min(1, readBytes / sizeBytes))] : []),
      counted(count, 'message'),
      formatBytes(readBytes),
      `${formatCount((1000 * count) / this.#elapsedMs())}/s`,
    ];
    void stderr.write(CLEAR_LINE + parts.join('  ').slice(0, (process.stderr.columns || 80) - 1));
  }
}

function bar(share: number): string {
  const filled = '█'.repeat(Math.floor(share * BAR_COLUMNS)).padEnd(BAR_COLUMNS, '░');
  return `${filled} ${String(Math.floor(100 * share)).padStart(3)}%`;
}
