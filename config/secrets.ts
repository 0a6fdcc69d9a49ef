/** Keeps passwords out of what is said about a configuration, wherever they were written. */

/** As in `postgres://ann:secret@host` and `host=db password=secret`. */
const CONNECTION_STRING = /^[^:]*:.*@|password\s*=/is;

export function isConnectionString(value: unknown): boolean {
  return typeof value === 'string' && CONNECTION_STRING.test(value);
}

/** `ann:secret`, with no space, is a name in YAML. */
export function shownName(name: string): string {
  return name.replace(/([:=]).*/s, '$1…');
}

export function withoutPassword(text: string): string {
  return isConnectionString(text) ? shownName(text) : text;
}
