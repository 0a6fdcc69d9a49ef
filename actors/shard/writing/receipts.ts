import type { Outcomes } from '../../../protocols/outcomes.js';
import type { Append } from '../../../protocols/shard.js';
import type { ProducerNote } from '../format/frame.js';

/** The notes that go into one append with its messages, so that neither is stored without the other. */
export function receiptsOf(
  appends: readonly { readonly event: Append }[],
  outcomes: readonly Outcomes[],
): ProducerNote[] {
  const notes: ProducerNote[] = [];
  for (let index = 0; index < appends.length; index++) {
    const { origin } = appends[index]!.event;
    if (!origin) continue;
    const { producer, sequence, settled, ageMs } = origin;
    const packed = outcomes[index]!.pack();
    // What was refused whole can be judged again, unless another attempt may still be on its way.
    if (packed.runs.length === 0 && ageMs === undefined) continue;
    notes.push({ type: 'producer', producer, settled, receipt: [sequence, packed] });
  }
  return notes;
}
