/**
 * A generator takes `return` and `throw` only after its pending item, which a quiet queue never
 * brings. Streams and operators call them while they wait, so `interrupt` has to end that wait.
 */
export function interruptible<Item>(
  generator: AsyncGenerator<Item, void>,
  interrupt: () => void,
): AsyncGenerator<Item, void> {
  for (const method of ['return', 'throw'] as const) {
    const end = generator[method].bind(generator);
    generator[method] = (value: unknown) => {
      interrupt();
      return end(value);
    };
  }
  return generator;
}
