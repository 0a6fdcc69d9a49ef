import { createRequire } from 'node:module';
import type * as Crc from '@node-rs/crc32';

// Named, so that a tracer of files can follow it.
const require = createRequire(import.meta.url);

// An `import` has Node scan the package's long loader for exports, which costs 50 ms of CPU.
export const { crc32, crc32c } = require('@node-rs/crc32') as typeof Crc;
