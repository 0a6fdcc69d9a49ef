import { Exit, Failure } from './failure.js';

export interface Confirmed {
  readonly yes?: boolean;
}

/** For what cannot be undone. It asks no question, so that a script and a terminal fare alike. */
export function requireConfirmation({ yes }: Confirmed, deed: string): void {
  if (!yes) throw new Failure(Exit.usage, `This would ${deed}, for good.`, 'Add --yes to do it.');
}
