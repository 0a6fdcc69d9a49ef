/** Keys that are another name for a key of the same scope. */
import type { Report } from '../report.js';
import { roleSections, scope } from '../schema/document.js';
import { keysOf, schemaAt } from '../schema/navigate.js';
import { find, isMap, itemsOf, put, type Node } from '../tree.js';
import { join } from './merge.js';

export interface Move {
  readonly from: readonly string[];
  readonly to: readonly string[];
}

const YDB_SPILLING = ['table_service_config', 'spilling_service_config', 'local_file_config'];

const SYNONYMS: readonly Move[] = [
  { from: ['memtx', 'memory'], to: ['memory', 'limit'] },
  { from: YDB_SPILLING, to: ['spilling'] },
  { from: ['config', ...YDB_SPILLING], to: ['spilling'] },
];
const ROLES_MAP: Move = { from: ['roles'], to: ['roles_cfg'] };

/** Joins each `from` with its `to`, and leaves the result at `to`. */
export function applyMoves(root: Node, moves: readonly Move[], report: Report): Node {
  return moves.reduce((node, { from, to }) => {
    const joined = join([find(node, ...to), find(node, ...from)], schemaAt(scope, to), report);
    return put(put(node, from, undefined), to, joined);
  }, root);
}

/** Done before scopes are merged, so that the narrower one wins whichever name it uses. */
export function replaceSynonyms(options: Node, report: Report): Node {
  const roles = find(options, 'roles');
  for (const role of itemsOf(roles)) {
    if (!keysOf(roleSections).includes(role.value as string)) report.ignore(role);
  }
  return applyMoves(options, isMap(roles) ? [...SYNONYMS, ROLES_MAP] : SYNONYMS, report);
}
