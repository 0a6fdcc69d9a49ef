/** No key is longer, and comparing takes time in proportion to the length. */
const COMPARED_CHARACTERS = 64;

export interface Match {
  readonly word: string;
  /** Whether the difference is small enough to be a slip. */
  readonly close: boolean;
}

/** The candidate that takes the fewest edits to reach. Case, `_` and `-` do not count. */
export function nearest(typed: string, candidates: readonly string[]): Match | undefined {
  const letters = lettersOf(typed);
  const [best] = candidates
    .map((word) => ({ word, edits: editDistance(letters, lettersOf(word)) }))
    .sort((first, second) => first.edits - second.edits);
  return best && { word: best.word, close: best.edits <= 2 };
}

function lettersOf(word: string): string[] {
  return [...word.slice(0, COMPARED_CHARACTERS).toLowerCase().replace(/[_-]/g, '')];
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
