import { SpillwayError } from '../../protocols/errors.js';
import type { Report } from '../report.js';
import type { Node, Path } from '../tree.js';
import { Budget } from './budget.js';

/** Copies a configuration given in code. The tree shares nothing with `source`. */
export function treeFromObject(source: unknown, report: Report, at: Path = []): Node {
  const budget = new Budget(report);

  function copy(value: unknown, path: Path): Node {
    budget.spend({ path }, value);
    return { path, value: copyValue(value, path) };
  }

  function copyValue(value: unknown, path: Path): Node['value'] {
    if (value === undefined || value === null) return null;
    if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') {
      return value;
    }
    if (typeof value === 'bigint') return String(value);
    if (Array.isArray(value)) {
      return Array.from(value, (item, index) => copy(item, [...path, index]));
    }
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (kind !== 'Object') {
      report.add(
        { path },
        `is a ${kind}. Use plain objects, arrays, strings, numbers and booleans.`,
      );
      return null;
    }
    const entries = Object.entries(value).filter(([, child]) => child !== undefined);
    return new Map(entries.map(([key, child]) => [key, copy(child, [...path, key])]));
  }

  try {
    return copy(source, at);
  } catch (error) {
    if (error instanceof SpillwayError) throw error;
    return report.fail({ path: [] }, 'a getter threw while it was read. Pass plain data.');
  }
}
