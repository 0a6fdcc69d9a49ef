/** What `import 'spillway'` gives a program: the bundle, which has no declarations of its own. */
import type * as Library from '../dist/system/index.js';

const BUNDLE = '../dist/bundle/index.js';

export const { bucketOf, connect, formatDump, start } = (await import(BUNDLE)) as typeof Library;
