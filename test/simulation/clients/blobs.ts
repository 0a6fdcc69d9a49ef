import { type Session, tolerate } from './session.js';

const MAX_REQUESTS = 12;

/** Uses a blob store beside a Map. `crashes` counts those of the SpillingService, which lose blobs. */
export async function useBlobs(session: Session, crashes: () => number): Promise<void> {
  const { world } = session;
  const { random, history } = world;
  const store = session.system.spill.open('blobs');
  const model = new Map<number, Buffer>();
  const step = async (id: number, blob: Buffer | undefined): Promise<void> => {
    if (!blob) {
      const fresh = Buffer.alloc(random.int(0, 2500), `${random.uint32()}`);
      await store.put(id, fresh);
      return void model.set(id, fresh);
    }
    const action = random.pick(['get', 'take', 'delete']);
    const found = await store[action](id);
    history.check(!found || found.equals(blob), `blob ${id} is altered`);
    if (action !== 'get') model.delete(id);
  };
  for (let left = MAX_REQUESTS; session.busy && left > 0; left--) {
    const id = random.int(1, 12);
    await step(id, model.get(id)).catch((error: unknown) => {
      if (crashes() === 0) return tolerate(world, error);
      model.delete(id);
      return tolerate(world, error, 'BLOB_NOT_FOUND', 'BLOB_EXISTS');
    });
    await session.pause(200);
  }
  await store.close().catch((error: unknown) => tolerate(world, error));
}
