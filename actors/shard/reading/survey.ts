import { MAX_SURVEY_BYTES } from '../../../protocols/limits.js';
import { pairOf, type Sighting, type Survey } from '../../../protocols/shard.js';
import type { Surveyed, Trait } from '../../../protocols/shard.js';
import type { Task } from '../../runtime/task.js';
import type { RecordView } from '../format/record.js';
import type { Provenance } from './provenance.js';
import { everything, type Source, Walk } from './walk.js';

/** Besides its key. */
const SIGHTING_BYTES = 24;

export function* surveyLog(
  source: Source,
  { field, position }: Survey,
  provenance: Provenance,
): Task<Surveyed> {
  const { tools, log } = source;
  const traitOf = (record: RecordView): Trait | undefined => {
    if (field === 'partition') return tools.partitions[log.finder.indexOf(record.bucket)]!.id;
    if (field !== 'bothKeys') return record.text(record[field]);
    const { routingKey, shardingKey } = record;
    if (!routingKey.present || !shardingKey.present) return undefined;
    return pairOf(record.text(routingKey)!, record.text(shardingKey)!);
  };
  const sightings = new Map<Trait, Sighting>();
  let sizeBytes = 0;
  const visit = (record: RecordView): 'more' | 'enough' => {
    const trait = traitOf(record);
    if (trait === undefined) return 'more';
    const known = sightings.get(trait);
    if (known) known[2] = record.id;
    else {
      sightings.set(trait, [trait, record.id, record.id]);
      sizeBytes += SIGHTING_BYTES + String(trait).length;
    }
    return sizeBytes < MAX_SURVEY_BYTES ? 'more' : 'enough';
  };
  const walk = new Walk(source, everything(position));
  yield* walk.to(log.endId, { visit, needsAll: true });
  return {
    type: 'surveyed',
    identity: log.identity,
    position: walk.position,
    stampMs: provenance.stampMs,
    startedAtMs: provenance.startedAtMs,
    sightings: walk.position < log.firstId ? undefined : [...sightings.values()],
    more: walk.position < log.endId,
  };
}
