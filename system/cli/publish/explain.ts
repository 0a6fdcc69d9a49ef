/** Says why a publish stopped, and just how far it had got. */
import { hasCode } from '../../../protocols/errors.js';
import { counted } from '../../inspect/wording.js';
import { describeFailure, Exit, exitCodeOf, Failure } from '../failure.js';
import type { Input } from './input.js';
import { BadLine } from './lines.js';
import type { Sender } from './sender.js';

const FAULTS_OF_A_LINE = ['INVALID_REQUEST', 'TOO_LARGE', 'DUPLICATE', 'PAYLOAD_MISMATCH'] as const;

function causeOf(error: unknown, input: Input | undefined): [exitCode: number, problem: string] {
  if (error instanceof Error && error.name === 'AbortError')
    return [Exit.interrupted, 'Interrupted.'];
  if (!(error instanceof BadLine)) return [exitCodeOf(error), describeFailure(error)];
  const { line, cause, message } = error;
  const where = input ? `Line ${line} of ${input.name}` : `Argument ${line}`;
  return cause
    ? [exitCodeOf(cause), `${where}: ${describeFailure(cause)}`]
    : [Exit.failed, `${where}: ${message}`];
}

function unitOf(input: Input | undefined): string {
  return input ? 'line' : 'argument';
}

function storedOf(count: number): string {
  return `${counted(count, 'message')} ${count === 1 ? 'was' : 'were'} stored`;
}

function outcomeOf(error: unknown, sender: Sender, input: Input | undefined): string {
  const { count, lastLine, lastSentLine } = sender;
  const [unit, stored] = [unitOf(input), storedOf(count)];
  const bad = error instanceof BadLine ? error : undefined;
  if (hasCode(bad?.cause, 'OUTCOME_UNKNOWN')) {
    return `${stored} before it. Those up to ${unit} ${lastSentLine} may have been stored too.`;
  }
  if (count === 0) return 'No message was stored.';
  const extent = bad ? ' before it, and none after it' : `, up to ${unit} ${lastLine}`;
  return `${stored}${extent}.${input ? ` ${howToResume(bad, lastLine)}` : ''}`;
}

function howToResume(bad: BadLine | undefined, lastLine: number): string {
  const line = bad?.line ?? lastLine + 1;
  const lineAtFault = bad && (!bad.cause || hasCode(bad.cause, ...FAULTS_OF_A_LINE));
  if (!lineAtFault) return `To go on, add --from-line ${line}.`;
  return `Mend it and add --from-line ${line}, or skip it with --from-line ${line + 1}.`;
}

/** All that will be known if the next signal ends the command. Unset if nothing is under way. */
export function explainWait(sender: Sender, input: Input | undefined): string | undefined {
  const { count, lastLine, lastSentLine } = sender;
  if (lastSentLine === lastLine) return undefined;
  const unit = unitOf(input);
  const known = count > 0 ? `${storedOf(count)}, up to ${unit} ${lastLine}. ` : '';
  return `${known}Those up to ${unit} ${lastSentLine} have no answer yet, and may be stored. Interrupt again to stop waiting.`;
}

export function explain(error: unknown, sender: Sender, input: Input | undefined): Failure {
  return new Failure(...causeOf(error, input), outcomeOf(error, sender, input));
}
