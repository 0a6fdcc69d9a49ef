/** Parses a line or a body of JSON. No error quotes the text, since it is a payload. */
import { invalidRequest, messageOf } from '../../protocols/errors.js';
import { MAX_VALUE_DEPTH, MiB } from '../../protocols/limits.js';

/** The search for a mistake parses the text some twenty times. */
const MAX_SEARCHED_LENGTH = MiB;
const ESCAPE_QUOTE_OR_LONG_NUMBER = /\\.|"|-?\d[\d.eE+-]{4,}/g;

/** The greatest magnitude among a value's numbers. */
function greatestIn(value: unknown): number {
  if (typeof value === 'number') return Math.abs(value);
  if (typeof value !== 'object' || value === null) return 0;
  let greatest = 0;
  if (Array.isArray(value))
    for (const item of value) greatest = Math.max(greatest, greatestIn(item));
  else
    for (const key in value)
      greatest = Math.max(greatest, greatestIn((value as Record<string, unknown>)[key]));
  return greatest;
}

/** The position of the first number that would not be written again as it stands, from 1. */
function findInexact(text: string): number | undefined {
  let quoted = false;
  for (const { 0: token, index } of text.matchAll(ESCAPE_QUOTE_OR_LONG_NUMBER)) {
    if (token === '"') quoted = !quoted;
    const number = quoted ? NaN : Number(token);
    if (!(Math.abs(number) > Number.MAX_SAFE_INTEGER)) continue;
    if (!Number.isFinite(number) || (/^-?\d{16}/.test(token) && String(number) !== token))
      return index + 1;
  }
  return undefined;
}

/** A reviver, or a search of every text, would cost more than the parsing. */
function parseExactly(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const position = greatestIn(value) > Number.MAX_SAFE_INTEGER && findInexact(text);
  if (!position) return value;
  throw new Error(
    `The number at position ${position} is too large to keep exactly. Put it in quotes.`,
  );
}

/** Whether it is JSON, or would be with more after it. */
function startsJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch (error) {
    const message = messageOf(error);
    const position = /JSON at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(message)?.[1];
    return position ? Number(position) >= text.length : message.startsWith('Unexpected end');
  }
}

/** From 1. It is searched for, since V8 gives an excerpt instead for an unexpected token. */
function mistakePosition(line: string): number {
  let [good, bad] = [0, line.length + 1];
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    if (startsJson(line.slice(0, middle))) good = middle;
    else bad = middle;
  }
  return bad;
}

export function parseJson(line: string): unknown {
  try {
    return parseExactly(line);
  } catch (error) {
    // Only `greatestIn` recurses.
    if (error instanceof RangeError)
      throw new Error(`It has over ${MAX_VALUE_DEPTH} levels.`, { cause: error });
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (line.length > MAX_SEARCHED_LENGTH) throw new Error('It is not JSON.');
  const position = mistakePosition(line);
  const problem = position > line.length ? 'it ends too soon' : 'there is a mistake';
  throw new Error(`It is not JSON: ${problem} at position ${position}.`);
}

/** The payload of a message as `jsonMessage` writes it. `place` goes before the error's problem. */
export function payloadOfJson(
  { payload, payloadBase64 }: { readonly payload?: unknown; readonly payloadBase64?: string },
  what: string,
  place = '',
): unknown {
  if ((payload === undefined) === (payloadBase64 === undefined))
    throw invalidRequest(what, `${place}expected either payload or payloadBase64`);
  return payloadBase64 === undefined ? payload : Buffer.from(payloadBase64, 'base64');
}
