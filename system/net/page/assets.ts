/** The files that a browser may load. */
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { NOT_FOUND, type Reply } from './reply.js';

/** Scripts keep their paths within dist/, so that their imports resolve in the browser too. */
const SCRIPT = /^\/scripts\/(system\/net\/page\/browser\/[a-z-]+\.js|protocols\/text\.js)$/;
const STATIC_FILES = new Map([
  ['/', 'index.html'],
  ['/page.css', 'page.css'],
  ['/icon.svg', 'icon.svg'],
]);
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
  '.js': 'text/javascript',
};

/** A route's file, relative to the package. */
export function assetAt(route: string): string | undefined {
  const script = SCRIPT.exec(route)?.[1];
  const file = STATIC_FILES.get(route);
  return script ? `dist/${script}` : file && `system/net/page/static/${file}`;
}

export async function assetReply(asset: string): Promise<Reply> {
  const root = dirname(createRequire(import.meta.url).resolve('spillway/package.json'));
  try {
    const body = await readFile(join(root, asset), 'utf8');
    return { status: 200, type: TYPES[extname(asset)]!, body };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return NOT_FOUND;
    throw error;
  }
}
