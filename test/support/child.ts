import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** A script in a process of its own. It gets `input` as JSON, and prints a JSON value a line. */
export class Child {
  lines = [];
  stderr = '';
  #process;
  #reader;

  constructor(script, input) {
    this.#process = spawn(process.execPath, [fileURLToPath(script), JSON.stringify(input)]);
    this.#process.stderr.on('data', (text) => (this.stderr += text));
    this.#reader = createInterface(this.#process.stdout);
    this.#reader.on('line', (line) => this.lines.push(JSON.parse(line)));
    /** Resolves to the exit code, or to the name of the signal. */
    this.ended = once(this.#process, 'close').then(([code, signal]) => signal ?? code);
  }

  /** Resolves to the last of the first `count` lines. */
  async line(count) {
    const died = this.ended.then((end) => Promise.reject(new Error(`${end}: ${this.stderr}`)));
    died.catch(() => undefined);
    while (this.lines.length < count) await Promise.race([once(this.#reader, 'line'), died]);
    return this.lines[count - 1];
  }

  send(text) {
    this.#process.stdin.write(text);
  }

  kill() {
    this.#process.kill('SIGKILL');
    return this.ended;
  }
}

/** Gives the calling suite a way to start children, and kills those that a test leaves. */
export function useChildren() {
  const children = [];
  afterEach(() => Promise.all(children.splice(0).map((child) => child.kill())));
  return (script, input) => children[children.push(new Child(script, input)) - 1];
}
