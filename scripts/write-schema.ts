/** Writes config/config.schema.json. Run it with `node --import tsx scripts/write-schema.ts`. */
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { document } from '../config/schema/document.js';
import { foreignKeys, jsonForms } from '../config/schema/fields.js';
import { childOf, keysOf, type Schema } from '../config/schema/navigate.js';

export const SCHEMA_FILE = new URL('../config/config.schema.json', import.meta.url);
const REFERENCE_FILE = new URL('../docs/configuration.md', import.meta.url);

/** The rows of the manual's reference table: a description for each key's path. */
function readReference(): Map<string, string> {
  const rows = readFileSync(REFERENCE_FILE, 'utf8').matchAll(
    /^\| `(\S+)` +\| (.+?) +\| (.+?) +\|$/gm,
  );
  return new Map(
    [...rows].map(([, path = '', fallback = '', meaning = '']) => {
      const prose = meaning.replace(/\[([^\]]+)\]\([^)]+\)/g, '$1');
      return [path, /^(none|required)$/.test(fallback) ? prose : `${prose} Default: ${fallback}.`];
    }),
  );
}

/** Every key below `schema`, with the zod object that stands for that key alone. */
function* keysBelow(schema: Schema | undefined, path: string): Generator<[string, Schema]> {
  if (schema instanceof z.ZodUnion) {
    for (const option of schema.options) yield* keysBelow(option, path);
  } else if (schema instanceof z.ZodArray) {
    yield* keysBelow(schema.element, `${path}[]`);
  } else if (schema instanceof z.ZodRecord) {
    yield* keysBelow(schema.valueType, `${path}.*`);
  } else if (schema instanceof z.ZodObject) {
    for (const key of keysOf(schema)) {
      const keyPath = path ? `${path}.${key}` : key;
      yield [keyPath, schema.shape[key]];
      yield* keysBelow(childOf(schema, key), keyPath);
    }
  }
}

/** Throws unless the table and the schema have the same keys. */
function describeKeys(): z.core.$ZodRegistry<{ description: string }> {
  const reference = readReference();
  const keys = new Map(keysBelow(document, ''));
  const descriptions = z.registry<{ description: string }>();
  for (const [path, description] of reference) {
    const schema = keys.get(path);
    if (!schema) throw new Error(`docs/configuration.md lists ${path}, which is not a key.`);
    descriptions.add(schema, { description });
  }
  const isBelow = (inner: string, outer: string): boolean =>
    inner.startsWith(`${outer}.`) || inner.startsWith(`${outer}[`);
  const rows = [...reference.keys()];
  const lastRows = rows.filter((row) => !rows.some((other) => isBelow(other, row)));
  for (const path of keys.keys()) {
    const listed = rows.some((row) => row === path || isBelow(row, path));
    if (!listed && !lastRows.some((row) => isBelow(path, row))) {
      throw new Error(`docs/configuration.md has no row for ${path}.`);
    }
  }
  return descriptions;
}

export function schemaText(): string {
  const schema = z.toJSONSchema(document, {
    target: 'draft-7',
    io: 'input',
    reused: 'ref',
    unrepresentable: 'any',
    metadata: describeKeys(),
    override({ zodSchema, jsonSchema }) {
      Object.assign(jsonSchema, jsonForms.get(zodSchema));
      const foreign = foreignKeys.get(zodSchema);
      if (foreign) jsonSchema.patternProperties = { [foreign.source]: {} };
    },
  });
  return `${JSON.stringify({ title: 'Spillway configuration', ...schema }, null, 2)}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(SCHEMA_FILE, schemaText());
