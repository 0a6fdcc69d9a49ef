/** Follows a schema down a tree. */
import { z } from 'zod';
import { isList, isMap, type Node } from '../tree.js';

export type Schema = z.core.$ZodType;

function unwrap(schema: Schema): Schema {
  return schema instanceof z.ZodOptional ? schema.unwrap() : schema;
}

/** Of a union's forms, the one that `node` is written in; the first if it fits none. */
export function formOf(schema: Schema, node: Node): Schema {
  const inner = unwrap(schema);
  if (!(inner instanceof z.ZodUnion)) return inner;
  const fitting = inner.options.find((option) =>
    option instanceof z.ZodObject ? isMap(node) : option instanceof z.ZodTuple && isList(node),
  );
  return fitting ?? inner.options[0] ?? inner;
}

export function keysOf(schema: Schema | undefined): string[] {
  const inner = schema && unwrap(schema);
  return inner instanceof z.ZodObject ? Object.keys(inner.shape) : [];
}

export function childOf(schema: Schema, step: string | number): Schema | undefined {
  const inner = unwrap(schema);
  if (typeof step === 'number') return inner instanceof z.ZodArray ? inner.element : undefined;
  if (inner instanceof z.ZodRecord) return inner.valueType;
  if (!(inner instanceof z.ZodObject) || !Object.hasOwn(inner.shape, step)) return undefined;
  return unwrap(inner.shape[step] as Schema);
}

/** The map that a known key holds, or that its list has for an entry. */
export function sectionAt(schema: Schema, key: string): Schema | undefined {
  const child = childOf(schema, key)!;
  const inner = childOf(child, 0) ?? child;
  if (!(inner instanceof z.ZodUnion)) return inner;
  return inner.options.find((option) => option instanceof z.ZodObject);
}

/** For keys that the schema is known to have. */
export function schemaAt(schema: Schema, keys: readonly string[]): Schema {
  return keys.reduce((outer, key) => childOf(outer, key) ?? z.never(), schema);
}
