/** Limits on the work that reading one configuration may take. */
import { MAX_CONFIG_BYTES } from '../protocols/limits.js';

/** The tree is walked by recursion. The deepest valid key is 13 levels down. */
export const MAX_DEPTH = 64;
/** Values with every alias written out. Each is copied and checked in one turn of the event loop. */
export const MAX_VALUES = 250_000;
/** Text with every alias and variable written out. */
export const MAX_CHARACTERS = 8 * MAX_CONFIG_BYTES;
/** The scopes are merged once for each instance. */
export const MAX_INSTANCES = 1024;
/** Past this, an error only counts the problems that remain. */
export const MAX_PROBLEMS_SHOWN = 50;
