/** Fills `{{ context.name }}` and the names of an instance's scopes into values. */
import { resolve } from 'node:path';
import { quote } from '../protocols/text.js';
import type { Instance } from './layouts/instances.js';
import type { Report } from './report.js';
import { variable } from './schema/access.js';
import { context } from './schema/document.js';
import { withoutPassword } from './secrets.js';
import { Budget } from './source/budget.js';
import { readText, type Reading } from './source/file.js';
import { fillTemplates, hasTemplates, type Bindings } from './templates.js';
import { closest, entriesOf, find, type Node } from './tree.js';
import { valueOf } from './values.js';

export class Variables {
  readonly #directory: string;
  readonly #report: Report;
  readonly #budget: Budget;
  readonly #bindings = new Map<Instance, Bindings>();
  /** Instances share their files, and must all see the same text. */
  readonly #files = new Map<string, Reading>();

  constructor(directory: string, report: Report) {
    this.#directory = directory;
    this.#report = report;
    this.#budget = new Budget(report);
  }

  async fill(node: Node, instance: Instance): Promise<Node> {
    if (!hasTemplates(node)) return node;
    return fillTemplates(node, await this.read(instance), this.#budget, this.#report);
  }

  async read(instance: Instance): Promise<Bindings> {
    const known = this.#bindings.get(instance);
    if (known) return known;
    const names: Bindings = new Map(Object.entries(instance.names));
    const bindings = new Map(names);
    const written = find(instance.options, 'config', 'context');
    const definitions = written && fillTemplates(written, names, this.#budget, this.#report);
    for (const [name, definition] of entriesOf(definitions)) {
      const text = await this.#readVariable(definition);
      this.#budget.spend(definition);
      bindings.set(`context.${name}`, text);
    }
    valueOf(definitions, context, this.#report);
    this.#bindings.set(instance, bindings);
    return bindings;
  }

  async #readVariable(node: Node): Promise<string | undefined> {
    const definition = valueOf(node, variable);
    if (!definition) return undefined;
    const { from, rstrip } = definition;
    const source = definition[from];
    if (source === undefined) {
      this.#report.add(node, `needs ${quote(from)}, since it has "from: ${from}".`);
      return undefined;
    }
    const reading = from === 'env' ? readEnvironment(source) : await this.#readFile(source);
    if ('text' in reading) return rstrip ? reading.text.trimEnd() : reading.text;
    this.#report.add(closest(node, from), reading.problem);
    return undefined;
  }

  async #readFile(relativePath: string): Promise<Reading> {
    const path = resolve(this.#directory, relativePath);
    const reading = this.#files.get(path) ?? (await readText(path));
    this.#files.set(path, reading);
    return 'text' in reading ? reading : { problem: `the file ${quote(path)} ${reading.problem}` };
  }
}

function readEnvironment(name: string): Reading {
  const text = process.env[name];
  return typeof text === 'string'
    ? { text }
    : { problem: `the environment variable ${quote(withoutPassword(name))} is not set. Set it.` };
}
