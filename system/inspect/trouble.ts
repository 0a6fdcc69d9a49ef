/** Where a wait or a failure stops being normal. The diagnosis and the drawings agree on it. */
import type { DumpNode } from '../../protocols/dump.js';
import type { MemberDetails, Trouble } from '../../protocols/groups.js';
import { listIn, numberIn } from './nodes.js';

export const SLOW_DISK_MS = 2000;
/** For another actor, for memory, or for a batch to fill. A default poll stays below it. */
export const LONG_WAIT_MS = 1000;
const SLOW_WORK_MS = 5000;
const FAILED_ATTEMPTS = 3;

/** How long the actor has waited for the disk itself. */
export function diskWaitMs({ waiting }: DumpNode): number {
  return waiting && !waiting.actor ? waiting.forMs : 0;
}

export function isSlow({ processingMs = 0 }: MemberDetails): boolean {
  return processingMs >= SLOW_WORK_MS;
}

export function keepsFailing({ attempts, forever }: Trouble): boolean {
  return forever || attempts >= FAILED_ATTEMPTS;
}

export function isTroubledMember(member: MemberDetails): boolean {
  return isSlow(member) || (member.troubles ?? []).some(keepsFailing);
}

/** About the actor itself, and not its members or children. */
export function isTroubled(node: DumpNode): boolean {
  return isFailing(node) || (numberIn(node, 'lag') > 0 && listIn(node, 'members').length === 0);
}

/** The trouble that comes first where not all can be shown. A group may be idle on purpose. */
export function isFailing(node: DumpNode): boolean {
  return (
    node.details.damage !== undefined ||
    node.status === 'failed' ||
    node.status === 'restarting' ||
    node.recentCrashes > 0 ||
    node.refusal !== undefined ||
    diskWaitMs(node) >= SLOW_DISK_MS ||
    numberIn(node, 'reservationWaitMs') >= LONG_WAIT_MS
  );
}
