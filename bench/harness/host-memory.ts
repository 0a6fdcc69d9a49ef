import { spawnSync } from 'node:child_process';
import { MiB } from './units.js';

const TOUCHED_BYTES = 1536 * MiB;

/**
 * A virtual machine may hand free pages back to its host, and the first use of one then costs three
 * times as much. Using and freeing some just before each measurement makes that equal for all.
 */
export function touchMemory(): void {
  spawnSync(process.execPath, ['--eval', `Buffer.alloc(${TOUCHED_BYTES}, 1)`]);
}
