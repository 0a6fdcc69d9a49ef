import assert from 'node:assert/strict';
import { dispatch, type Ref, spawn, start, stop } from 'nact';
import { timed } from '../harness/probes.js';
import { scaled, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import { inParallel } from '../workloads/callers.js';

interface Request {
  readonly replyTo: Ref<unknown>;
  readonly requestId: number;
}

/** The floor under raw events: requests to a nact actor that does nothing but reply. */
export function nactEcho(fullCount: number, callers: number): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const { asker } = await import('../queues/spillway-dispatch.js');
      const count = scaled(fullCount, run, 1);
      const system = start();
      const echo = spawn(system, (state: unknown, { replyTo, requestId }: Request) => {
        dispatch(replyTo, { type: 'echoed', requestId });
        return state;
      });
      const ask = asker(system, echo);
      const measurement = await timed(count, () => inParallel(callers, count, () => ask({})));
      assert.equal((await ask({})).requestId, count + 1);
      stop(system);
      return measurement;
    },
  };
}
