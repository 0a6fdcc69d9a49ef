/** Tries to take a data directory when it is told to, and then holds it. */
import { once } from 'node:events';
import { start } from '../../../dist/system/index.js';
import { input, say } from './talk.js';

say('ready');
await once(process.stdin, 'data');
try {
  await start(input);
  say('owner');
} catch (error) {
  say(error.code);
}
