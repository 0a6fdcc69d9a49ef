import { hash } from 'node:crypto';

const PLAIN_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/** False for the strays that people and programs leave in a directory, such as `.DS_Store`. */
export function isEncodedName(name: string): boolean {
  return PLAIN_NAME.test(name) || /^[a-z0-9_]*\.[0-9a-f]{24}$/.test(name);
}

/**
 * A name that is safe for a nact actor, an index key and a file, also where letter case is ignored.
 * Plain names stand for themselves. Others keep a readable stem and get a hash after a dot.
 */
export function encodeName(name: string): string {
  if (PLAIN_NAME.test(name)) return name;
  const stem = name.toLowerCase().replace(/[^a-z0-9]+/g, '_');
  return `${stem.slice(0, 32)}.${hash('sha256', name).slice(0, 24)}`;
}
