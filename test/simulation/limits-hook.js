/** A module hook that gives small-limits.ts to whoever imports protocols/limits.ts. */
import { URL } from 'node:url';

const SMALL = new URL('small-limits.ts', import.meta.url).href;
const REAL = new URL('../../protocols/limits.ts', import.meta.url).href;

export async function resolve(specifier, context, nextResolve) {
  const resolved = await nextResolve(specifier, context);
  const swapped = resolved.url === REAL && context.parentURL !== SMALL;
  return swapped ? nextResolve(SMALL, context) : resolved;
}
