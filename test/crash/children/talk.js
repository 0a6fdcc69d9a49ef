import { writeSync } from 'node:fs';

export const input = JSON.parse(process.argv[2]);

/** In the pipe when it returns, so that a kill cannot take it back. */
export function say(value) {
  writeSync(1, `${JSON.stringify(value)}\n`);
}
