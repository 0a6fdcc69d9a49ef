/**
 * Empties a list that has served its purpose. If it is in V8's old generation, it would keep its
 * items alive until a full collection.
 */
export function letGo(list: unknown[]): void {
  // Setting the length is a call into V8's runtime.
  if (list.length > 1) list.length = 0;
  else list.pop();
}
