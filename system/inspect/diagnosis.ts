import type { DumpNode } from '../../protocols/dump.js';
import { allNodes } from './nodes.js';

/** A wait that is longer than any healthy disk needs. */
const LONG_WAIT_MS = 2000;

function problemOf({ path, status, lastError, waiting }: DumpNode): string[] {
  if (status === 'failed') return [`${path} has failed and refuses requests: ${lastError}`];
  if (status === 'restarting') return [`${path} is restarting: ${lastError}`];
  if (!waiting || waiting.forMs < LONG_WAIT_MS || !waiting.what.startsWith('the disk')) return [];
  return [`${path} has waited ${Math.round(waiting.forMs / 1000)} s for ${waiting.what}.`];
}

export function diagnose(root: DumpNode): string[] {
  return allNodes(root).flatMap(problemOf);
}
