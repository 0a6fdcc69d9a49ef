/** Says what an unknown key was probably meant to be, and guesses nothing where it cannot tell. */
import { quote } from '../protocols/text.js';
import type { Report } from './report.js';
import { childOf, keysOf, type Schema, sectionAt } from './schema/navigate.js';
import { nearest, nearestByWords, sameLetters, wordsOf } from './spelling.js';
import { mayHoldPassword, type Node } from './tree.js';

/** Why a key is refused, by a key that is valid beside it. */
const REFUSED = [
  {
    keys: ['storage'],
    beside: 'etcd',
    problem: 'needs a Tarantool cluster. Use config.etcd, or keep the settings in this file.',
  },
  {
    keys: ['logger', 'registry', 'parent', 'instance'],
    beside: 'data_dir',
    problem: 'unknown key. It is an option of start: start(config, { KEY }).',
  },
  {
    keys: ['host', 'port'],
    beside: 'listen',
    problem: 'unknown key. Write it as in "listen: 127.0.0.1:3301".',
  },
  {
    keys: ['spillway'],
    beside: 'data_dir',
    problem: 'unknown key. What it holds belongs one level further out.',
  },
  {
    keys: ['group', 'groups', 'concurrency', 'retries', 'attempts', 'backoff', 'deadLetter'],
    beside: 'poll_max_batch',
    problem: 'unknown key. Groups and their options are given in code: see docs/groups.md.',
  },
];

const LISTED_KEYS = 16;
const UNIT = /^(ms|s|secs?|seconds|minutes|hours|days|[kmg]i?b)$/;

export function listKeys(form: Schema): string {
  const known = keysOf(form);
  return known.length <= LISTED_KEYS
    ? `The valid keys are ${known.join(', ')}.`
    : 'docs/configuration.md lists the valid keys.';
}

/** `node` is the value of `key` in a map of the schema `form`, which lies in one of `outer`. */
export function reportUnknown(
  key: string,
  node: Node,
  form: Schema,
  outer: Schema | undefined,
  report: Report,
): void {
  const known = keysOf(form);
  const refusal = REFUSED.find(({ keys, beside }) => known.includes(beside) && spelt(key, keys));
  if (refusal) return report.add(node, refusal.problem.replace('KEY', spelt(key, refusal.keys)!));

  const words = wordsOf(key);
  const unit = words.length > 1 && UNIT.test(words.at(-1)!) ? words.pop() : undefined;
  const bare = unit ? words.join('_') : key;
  const guess = guessAt(bare, form, outer, mayHoldPassword(node));
  if (guess) {
    // Renamed and no more, `max_age_ms: 5000` would be seconds.
    const value = unit ? ` Put the unit in its value, as in 500${unit}.` : '';
    return report.add(node, `unknown key. ${guess}.${value}`);
  }
  if (!mayHoldPassword(node)) return report.add(node, `unknown key. ${listKeys(form)}`);
  // In `{ password: ab,cd }` the rest of the password is read as a key.
  report.add({ ...node, path: node.path.slice(0, -1) }, `has an unknown key. ${listKeys(form)}`);
}

function spelt(key: string, keys: readonly string[]): string | undefined {
  return keys.find((valid) => sameLetters(key, valid));
}

/** Shared words are too weak a sign to show a key that may be a `secret`. */
function guessAt(
  key: string,
  form: Schema,
  outer: Schema | undefined,
  secret: boolean,
): string | undefined {
  const known = keysOf(form);
  const place = spelt(key, known) ? undefined : placeOf(key, form, outer);
  if (place) return place;
  const match = nearest(key, known);
  if (secret && !match?.close) return undefined;
  const guesses = match?.close ? [match.word] : nearestByWords(key, known);
  const choice = guesses.map((guess) => quote(guess)).join(' or ');
  return choice && `The nearest valid key is ${choice}`;
}

/** Where the key would be valid. */
function placeOf(key: string, form: Schema, outer: Schema | undefined): string | undefined {
  const within = placeWithin(key, form);
  if (within || !outer) return within;
  const further = spelt(key, keysOf(outer));
  if (further) return `${nameAs(key, further)} one level further out`;
  const beside = placeWithin(key, outer);
  return beside && `${beside}, one level further out`;
}

function placeWithin(key: string, form: Schema): string | undefined {
  for (const name of keysOf(form)) {
    const keys = keysOf(sectionAt(form, name));
    const valid = spelt(key, keys) ?? keys.find((inner) => sameLetters(key, name + inner));
    const isList = childOf(childOf(form, name)!, 0) !== undefined;
    if (valid) return `${nameAs(key, valid)} ${isList ? 'in an entry of' : 'under'} ${quote(name)}`;
  }
  return undefined;
}

function nameAs(key: string, valid: string): string {
  return key === valid ? 'It belongs' : `Write it as ${quote(valid)}`;
}
