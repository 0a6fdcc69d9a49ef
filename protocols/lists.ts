/**
 * For a list that has served its purpose. If it is in V8's old generation, it would keep its items
 * alive until a full collection. A short one is not worth the call into V8's runtime.
 */
export function letGo(list: unknown[]): void {
  if (list.length > 1) list.length = 0;
}
