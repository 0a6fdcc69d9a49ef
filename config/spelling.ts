/** No key is longer, and comparing takes time in proportion to the length. */
const COMPARED_CHARACTERS = 64;
/** Words that begin with this many equal letters count as one: `shards` and `sharding`. */
const STEM_LETTERS = 5;
const MIN_WORD_LETTERS = 3;

export interface Match {
  readonly word: string;
  /** Whether the difference is small enough to be a slip. */
  readonly close: boolean;
}

/** The candidate that takes the fewest edits to reach. Case, `_`, `-` and `.` do not count. */
export function nearest(typed: string, candidates: readonly string[]): Match | undefined {
  const letters = lettersOf(typed);
  const [best] = candidates
    .map((word) => ({ word, edits: editDistance(letters, lettersOf(word)) }))
    .sort((first, second) => first.edits - second.edits);
  return best && { word: best.word, close: best.edits <= Math.min(2, letters.length / 2) };
}

export function sameLetters(first: string, second: string): boolean {
  return lettersOf(first).join('') === lettersOf(second).join('');
}

/** The candidates that have the most of its words, if any has one. A word may be cut short. */
export function nearestByWords(typed: string, candidates: readonly string[]): string[] {
  const words = wordsOf(typed);
  const shared = candidates.map((candidate) => {
    const others = wordsOf(candidate);
    return words.filter((word) => others.some((other) => haveOneStem(word, other))).length;
  });
  const most = Math.max(1, ...shared);
  return candidates.filter((_, index) => shared[index] === most);
}

function haveOneStem(first: string, second: string): boolean {
  const length = Math.min(STEM_LETTERS, first.length, second.length);
  return length >= MIN_WORD_LETTERS && first.slice(0, length) === second.slice(0, length);
}

export function wordsOf(key: string): string[] {
  const words = key.slice(0, COMPARED_CHARACTERS).split(/[_.-]|(?<=[a-z])(?=[A-Z])/);
  return words.map((word) => word.toLowerCase());
}

function lettersOf(word: string): string[] {
  return [...word.slice(0, COMPARED_CHARACTERS).toLowerCase().replace(/[_.-]/g, '')];
}

function editDistance(from: readonly string[], to: readonly string[]): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (const [row, letter] of from.entries()) {
    const current = [row + 1];
    for (const [column, other] of to.entries()) {
      const replaced = above[column]! + (letter === other ? 0 : 1);
      current.push(Math.min(replaced, above[column + 1]! + 1, current[column]! + 1));
    }
    above = current;
  }
  return above[to.length]!;
}
