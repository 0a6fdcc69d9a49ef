const WIDTH = 30;

/** Draws on standard error, and only if that is a terminal. */
export function drawBar(label: string, share: number, spilledBytes: number): void {
  if (!process.stderr.isTTY) return;
  const done = Math.min(1, share) || 0;
  const bar = '#'.repeat(Math.round(done * WIDTH)).padEnd(WIDTH, '.');
  const spilled = `${Math.round(spilledBytes / 2 ** 20)} MiB spilled`;
  process.stderr.write(`\r${label} [${bar}] ${Math.floor(done * 100)}%, ${spilled}\x1b[K`);
}

export function clearBar(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}
