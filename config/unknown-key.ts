/** Says what an unknown key was probably meant to be, and guesses nothing where it cannot tell. */
import { quote } from '../protocols/text.js';
import type { Report } from './report.js';
import { childOf, keysOf, type Schema, sectionAt } from './schema/navigate.js';
import { nearest, nearestByWords, sameLetters } from './spelling.js';
import { mayHoldPassword, type Node } from './tree.js';

/** Why a key is refused, by a key that is valid beside it. */
const REFUSED = [
  {
    key: 'storage',
    beside: 'etcd',
    problem: 'needs a Tarantool cluster. Use config.etcd, or keep the settings in this file.',
  },
];

const START_OPTIONS = ['logger', 'registry', 'parent'];
const LISTED_KEYS = 16;

/** `node` is the value of `key` in a map of the schema `form`, which lies in one of `outer`. */
export function reportUnknown(
  key: string,
  node: Node,
  form: Schema,
  outer: Schema | undefined,
  report: Report,
): void {
  const known = keysOf(form);
  const refusal = REFUSED.find((refused) => refused.key === key && known.includes(refused.beside));
  if (refusal) return report.add(node, refusal.problem);

  const place = placeOf(key, form, outer);
  if (place) return report.add(node, `unknown key. ${place}.`);
  const match = nearest(key, known);
  const valid = `The valid ones are ${known.join(', ')}.`;
  if (mayHoldPassword(node) && !match?.close) {
    // In `{ password: ab,cd }` the rest of the password is read as a key.
    const parent = { ...node, path: node.path.slice(0, -1) };
    return report.add(parent, `has an unknown key. ${valid}`);
  }
  const guesses = match?.close ? [match.word] : nearestByWords(key, known);
  const choice = guesses.map((guess) => quote(guess)).join(' or ');
  const all = known.length <= LISTED_KEYS ? valid : 'docs/configuration.md lists the valid ones.';
  report.add(node, `unknown key. ${choice ? `The nearest valid key is ${choice}.` : all}`);
}

/** Where the key would be valid. */
function placeOf(key: string, form: Schema, outer: Schema | undefined): string | undefined {
  if (START_OPTIONS.includes(key) && keysOf(form).includes('data_dir'))
    return `It is an option of start: start(config, { ${key} })`;
  const within = placeWithin(key, form);
  if (within) return within;
  if (keysOf(outer).includes(key)) return 'It belongs one level further out';
  const beside = outer && placeWithin(key, outer);
  return beside && `${beside}, one level further out`;
}

function placeWithin(key: string, form: Schema): string | undefined {
  for (const name of keysOf(form)) {
    const keys = keysOf(sectionAt(form, name));
    const isList = childOf(childOf(form, name)!, 0) !== undefined;
    const home = `${isList ? 'in an entry of' : 'under'} ${quote(name)}`;
    if (keys.includes(key)) return `It belongs ${home}`;
    const joined = keys.find((inner) => sameLetters(key, name + inner));
    if (joined) return `Write it as ${quote(joined)} ${home}`;
  }
  return undefined;
}
