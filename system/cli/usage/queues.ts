/** The commands that show and change queues and their groups. */
import type { Command } from 'commander';
import type { From } from '../../../protocols/messages.js';
import { position } from '../arguments.js';
import type { PlaceOptions } from '../place.js';
import { examples, load, POSITIONS, withDirectory, withPlace } from './common.js';

export function addStats(program: Command): void {
  const command = program
    .command('stats')
    .summary("show each queue's messages, size and lag")
    .description(
      "Show each queue's retained messages, their size, and the lag of its slowest group.",
    )
    .argument('[queue]', 'default: all')
    .option('--json', 'print JSON');
  withPlace(command)
    .addHelpText('after', examples('spillway stats', 'spillway stats orders -c app.yml --json'))
    .action(load(() => import('../commands/stats.js')));
}

export function addGroups(program: Command): void {
  const groups = program
    .command('groups')
    .summary('show consumer groups, or seek, delete or redrive one')
    .description('Show consumer groups, or change one. `show` may be left out.')
    .helpCommand(false)
    .addHelpText(
      'after',
      examples(
        'spillway groups',
        'spillway groups orders billing',
        'spillway groups seek orders billing 2h',
        'spillway groups redrive orders billing orders-dead',
        'spillway groups delete orders billing',
      ),
    );
  const show = groups
    .command('show', { isDefault: true })
    .description("list groups, or one group's partitions")
    .argument('[queue]', 'default: all')
    .argument('[group]', 'default: all')
    .option('--json', 'print JSON');
  withPlace(show).action(load(() => import('../commands/groups.js')));

  const changes = (): Promise<typeof import('../commands/group-changes.js')> =>
    import('../commands/group-changes.js');
  const change = (name: string, description: string): Command =>
    withPlace(groups.command(name))
      .description(description)
      .argument('<queue>')
      .argument('<group>');
  change('seek', "move a group's cursors, back or forward")
    .argument('<position>', POSITIONS, position)
    .action(async (queue: string, group: string, to: From, options: PlaceOptions) =>
      (await changes()).seek(queue, group, to, options),
    );
  change('redrive', "hand a group's dead letters back to it")
    .argument('<from>', 'the dead-letter queue')
    .action(async (queue: string, group: string, from: string, options: PlaceOptions) =>
      (await changes()).redrive(queue, group, from, options),
    );
  change('delete', 'forget a group that has no members').action(
    async (queue: string, group: string, options: PlaceOptions) =>
      (await changes()).remove(queue, group, options),
  );
}

export function addPurge(program: Command): void {
  const command = program
    .command('purge')
    .summary('drop every message of a queue')
    .description('Drop every message of a queue, for good. The queue and its groups remain.')
    .argument('<queue>', 'the name of the queue')
    .option('--yes', 'do it; without this, nothing changes');
  withPlace(command)
    .addHelpText('after', examples('spillway purge orders --yes'))
    .action(load(() => import('../commands/purge.js')));
}

export function addDelete(program: Command): void {
  const command = program
    .command('delete')
    .summary('delete a queue with its messages and groups')
    .description(
      'Delete a queue with its messages and groups, for good, whether or not it is still configured.',
    )
    .argument('<queue>', 'the name of the queue')
    .option('--yes', 'do it; without this, nothing changes');
  withDirectory(command)
    .addHelpText('after', examples('spillway delete old-orders --yes -c app.yml'))
    .action(load(() => import('../commands/delete.js')));
}
