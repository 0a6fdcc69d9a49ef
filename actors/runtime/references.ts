import type { Exchange, Ref } from '../../protocols/exchange.js';
import type { Cell } from './cell.js';

// A reference is its cell under a type that hides everything but the path and the protocol.

export function refOf<Protocol extends Exchange>(cell: Cell): Ref<Protocol> {
  return cell as unknown as Ref<Protocol>;
}

export function cellOf<Protocol extends Exchange>(ref: Ref<Protocol>): Cell {
  return ref as unknown as Cell;
}
