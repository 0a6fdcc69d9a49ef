/** The commands that take a data directory as a whole. */
import type { Command } from 'commander';
import { examples, load, PATH, withDirectory, withInstance } from './common.js';

export function addBackup(program: Command): void {
  const command = program
    .command('backup')
    .summary('copy a data directory, also while it is in use')
    .description(
      'Copy a data directory, also while it is in use. The copy opens as a data directory.',
    )
    .argument('<destination>', 'a directory that is new or empty');
  withDirectory(command)
    .addHelpText(
      'after',
      examples('spillway backup /backups/monday && spillway verify /backups/monday'),
    )
    .action(load(() => import('../commands/backup.js')));
}

export function addVerify(program: Command): void {
  const command = program
    .command('verify')
    .summary('check a data directory offline, or salvage a damaged one')
    .description('Check every frame of a data directory in which nothing runs.')
    .argument('[path]', PATH)
    .option(
      '--salvage',
      'rewrite damaged files with all their whole frames, and keep the originals aside',
    )
    .option('--json', 'print JSON');
  withDirectory(command)
    .addHelpText('after', examples('spillway verify', 'spillway verify /var/lib/app --salvage'))
    .action(load(() => import('../commands/verify.js')));
}

export function addMigrate(program: Command): void {
  withInstance(program.command('migrate'))
    .summary("copy a data directory's queues into a cluster")
    .description(
      'Copy the queues of a data directory in which nothing runs into a cluster, with their ids, ' +
        'deduplication keys and cursors. If it is interrupted, run it again.',
    )
    .argument('<file>', "the cluster's configuration")
    .requiredOption('--from <dir>', 'the data directory, which is left as it is')
    .addHelpText('after', examples('spillway migrate cluster.yml --from spillway-data'))
    .action(load(() => import('../commands/migrate.js')));
}
