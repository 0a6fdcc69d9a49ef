/**
 * The most that any holder may keep so that all together keep `targetBytes`. Small holders keep
 * what they have, and the large ones share the rest equally.
 */
export function fairShare(heldBytes: readonly number[], targetBytes: number): number {
  let remainingBytes = targetBytes;
  let remainingHolders = heldBytes.length;
  for (const bytes of heldBytes.toSorted((left, right) => left - right)) {
    if (bytes * remainingHolders > remainingBytes) {
      return Math.floor(remainingBytes / remainingHolders);
    }
    remainingBytes -= bytes;
    remainingHolders -= 1;
  }
  return Infinity;
}
