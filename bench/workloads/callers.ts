/** Calls `task` with 0 to `count - 1` in order, from `callers` loops that each await their call. */
export async function inParallel(
  callers: number,
  count: number,
  task: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  async function caller(): Promise<void> {
    while (next < count) await task(next++);
  }
  await Promise.all(Array.from({ length: callers }, caller));
}
