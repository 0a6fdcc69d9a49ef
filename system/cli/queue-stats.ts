import type { Answerer, StatsFound } from '../net/socket/events.js';
import { exitCodeOf, reportFailure } from './failure.js';

export interface NamedStats extends Omit<StatsFound, 'type'> {
  readonly queue: string;
}

/** Of one queue, or of all. Among all, one that fails is reported and hides none of the others. */
export async function queueStats(
  session: Answerer,
  only: string | undefined,
): Promise<NamedStats[]> {
  const statsOf = async (queue: string): Promise<NamedStats> => {
    const { messages, bytes, groups } = await session.ask({ type: 'stats', queue });
    return { queue, messages, bytes, groups };
  };
  if (only !== undefined) return [await statsOf(only)];
  const all: NamedStats[] = [];
  for (const { name } of (await session.ask({ type: 'listQueues' })).queues) {
    try {
      all.push(await statsOf(name));
    } catch (error) {
      reportFailure(error);
      process.exitCode = exitCodeOf(error);
    }
  }
  return all;
}
