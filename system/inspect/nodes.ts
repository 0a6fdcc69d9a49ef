import type { DumpNode } from '../../protocols/dump.js';

export function allNodes(root: DumpNode): DumpNode[] {
  const nodes = [root];
  for (const node of nodes) for (const child of node.children) nodes.push(child);
  return nodes;
}

/** A numeric detail. An actor that is down reports none. */
export function numberIn({ details }: DumpNode, name: string): number {
  const value = details[name];
  return typeof value === 'number' ? value : 0;
}

export function listIn<Item>({ details }: DumpNode, name: string): readonly Item[] {
  return (details[name] as readonly Item[] | undefined) ?? [];
}
