/**
 * Keeps one of `process.nextTick`'s records alive. If a full collection finds none, V8 forgets their
 * shape, and builds each later one in its runtime, at a microsecond each. A request takes several.
 */
import { executionAsyncResource } from 'node:async_hooks';

export const keptTick = new Promise<object>((resolve) =>
  process.nextTick(() => resolve(executionAsyncResource())),
);
