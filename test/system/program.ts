import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
// Brings the bundle up to date with tsc's output.
import '../../scripts/bundle.js';

export const ROOT = join(import.meta.dirname, '../..');

/** A Node process in the package's root, where `spillway` is the built package. */
export class Program {
  stdout = '';
  stderr = '';

  constructor(args, env = {}) {
    const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: 50_000 };
    this.child = spawn(process.execPath, args, { ...options, killSignal: 'SIGKILL' });
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
    this.child.stdout.on('data', (chunk) => (this.stdout += chunk));
    this.child.stderr.on('data', (chunk) => (this.stderr += chunk));
    this.ended = once(this.child, 'close').then(([code, signal]) => ({
      status: code ?? signal,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  /** Runs a module that has `start` and `config` in scope. */
  static of(config, source, env) {
    const head = `import { start } from 'spillway'; const config = ${JSON.stringify(config)};`;
    return new Program(['--input-type=module', '--eval', `${head}\n${source}`], env);
  }

  async nextLine() {
    const { value, done } = await this.lines.next();
    if (done) throw new Error(`The program ended: ${(await this.ended).stderr}`);
    return value;
  }
}
