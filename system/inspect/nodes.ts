import type { DumpNode } from '../../protocols/dump.js';

export function allNodes(node: DumpNode): DumpNode[] {
  return [node, ...node.children.flatMap(allNodes)];
}

/** A numeric detail, which an actor that is down does not report. */
export function numberIn({ details }: DumpNode, name: string): number {
  const value = details[name];
  return typeof value === 'number' ? value : 0;
}
