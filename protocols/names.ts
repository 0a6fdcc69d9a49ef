import { hash } from 'node:crypto';

const PLAIN_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/**
 * A name that is safe for a nact actor, an index key and a file, also where letter case is ignored.
 * Plain names stand for themselves. Others keep a readable stem and get a hash after a dot.
 */
export function encodeName(name: string): string {
  if (PLAIN_NAME.test(name)) return name;
  const stem = name.toLowerCase().replace(/[^a-z0-9]+/g, '_');
  return `${stem.slice(0, 32)}.${hash('sha256', name).slice(0, 24)}`;
}
