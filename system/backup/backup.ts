import { join, relative, sep } from 'node:path';
import { expected, invalidRequest } from '../../protocols/errors.js';
import { encodeName } from '../../protocols/names.js';
import type { Disk } from '../../protocols/ports.js';
import type { ActorSystem } from '../actor-system.js';
import { CATALOG, type DataDirectory } from '../data-directory.js';
import { onDisk } from '../durable-files.js';
import { Copy } from './copy.js';

/** Copies a data directory while its shards run. The index is left out: a start rebuilds it. */
export async function backUp(
  system: ActorSystem,
  disk: Disk,
  source: DataDirectory,
  target: string,
): Promise<void> {
  const [from, to] = await Promise.all([disk.realPath(source.path), disk.realPath(target)]);
  if (relative(from, to).split(sep)[0] !== '..') {
    throw invalidRequest('directory', `${target} is within data_dir. Choose one outside it`);
  }
  const fill = async (copy: Copy): Promise<void> => {
    await copyRunning(system, source, copy);
    await copyIdle(system, disk, source, copy);
    await copy.write(CATALOG, await disk.readFile(join(source.path, CATALOG)));
  };
  await onDisk(`back up to ${target}`, Copy.make(disk, source.path, target, fill));
}

/**
 * Every shard has the request in its mailbox before any answers. So the copy has nothing that was
 * caused by something it lacks, such as a commit without the dead letter that came before it.
 */
async function copyRunning(system: ActorSystem, source: DataDirectory, copy: Copy): Promise<void> {
  const { runtime, topology } = system;
  const shards = [...topology.queues].flatMap(([queue, { shards: refs }]) =>
    topology.settings.layout.shards.map(({ name }, index) => ({
      ref: refs[index]!,
      directory: relative(source.path, source.shardDirectory(queue, name)),
    })),
  );
  const release = ({ ref }: (typeof shards)[number]): Promise<unknown> =>
    runtime.request(ref, { type: 'releaseFiles' }).catch(expected);
  try {
    const held = await Promise.all(
      shards.map(({ ref }) => runtime.request(ref, { type: 'holdFiles' })),
    );
    for (const { segments, head } of held) {
      const shard = shards[0]!;
      await copy.take(shard.directory, segments);
      await copy.write(join(shard.directory, head.name), head.content);
      await release(shards.shift()!);
    }
  } finally {
    await Promise.all(shards.map(release));
  }
}

/** Nothing writes to the queues that are left out of the configuration. */
async function copyIdle(
  { topology }: ActorSystem,
  disk: Disk,
  source: DataDirectory,
  copy: Copy,
): Promise<void> {
  const listed = source.queueNames.map((name) => source.queueDirectory(name));
  const idle = new Set([...listed, ...(await source.queuesOnDisk())]);
  for (const name of topology.queues.keys()) idle.delete(source.queueDirectory(name));
  for (const queue of idle) {
    for (const shard of topology.settings.layout.shards) {
      const directory = join(queue, encodeName(shard.name));
      // A crash may have come between the catalog and the directory.
      await disk.makeDirectory(directory);
      await copy.take(relative(source.path, directory), await disk.list(directory));
    }
  }
}
