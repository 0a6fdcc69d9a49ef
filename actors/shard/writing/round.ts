import type { Publication } from '../../../protocols/drafts.js';
import type { SpillwayError } from '../../../protocols/errors.js';
import { DONE } from '../../../protocols/exchange.js';
import type { Outcomes } from '../../../protocols/outcomes.js';
import type { ShardProtocol } from '../../../protocols/shard.js';
import type { Letter } from '../../runtime/actor.js';
import type { Note } from '../format/frame.js';
import type { GroupCursors } from '../log/group-cursors.js';

export type AppendLetter = Extract<Letter<ShardProtocol>, { type: 'append' }>;
export type RecordLetter = Extract<Letter<ShardProtocol>, { type: 'record' }>;

/** The requests that share one append, and their answers. Of several answers, the first counts. */
export class Round {
  /** By append, as each is judged. */
  readonly outcomes: Outcomes[] = [];

  constructor(
    public appends: readonly AppendLetter[],
    readonly records: readonly RecordLetter[],
  ) {}

  /** What goes into the append beside the messages, so that no receipt is stored without them. */
  notes(groups: GroupCursors): Note[] {
    const { appends, outcomes } = this;
    const notes: Note[] = [];
    for (const { event } of this.records) notes.push(groups.withMissed(event.note));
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

  get publications(): Publication[] {
    return this.appends.flatMap(({ event }) => event.publications);
  }

  /** The size of its publications, or Infinity unless all of them are urgent. */
  get urgentBytes(): number {
    return this.publications.reduce(
      (sum, { urgent, sizeBytes }) => sum + (urgent ? sizeBytes : Infinity),
      0,
    );
  }

  /** Goes on with the records alone. */
  refuseAppends(error: SpillwayError): void {
    for (const letter of this.appends) letter.fail(error);
    this.appends = [];
  }

  refuseRecords(error: SpillwayError): void {
    for (const letter of this.records) letter.fail(error);
  }

  answer(): void {
    const { appends, outcomes } = this;
    for (let index = 0; index < appends.length; index++)
      appends[index]!.reply({ type: 'appended', outcomes: outcomes[index]! });
    for (const letter of this.records) letter.reply(DONE);
  }
}
