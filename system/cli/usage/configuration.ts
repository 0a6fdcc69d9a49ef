/** The commands that take a configuration. */
import type { Command } from 'commander';
import { examples, load, withInstance } from './common.js';

export function addCheck(program: Command): void {
  withInstance(program.command('check'))
    .summary('check a configuration, and show what it comes to')
    .description(
      'Check a configuration. Show it with every default filled in and no password, then the keys ' +
        'that have no effect, the bucket map and the partitions.',
    )
    .argument('<file>', 'the configuration file')
    .option('--json', 'print JSON')
    .option('-q, --quiet', 'print only errors')
    .addHelpText('after', examples('spillway check app.yml', 'spillway check app.yml -q && deploy'))
    .action(load(() => import('../commands/check.js')));
}

export function addConfig(program: Command): void {
  const help = examples(
    'spillway config push cluster.yml',
    'spillway config push users.yml --key users -c node.yml',
  );
  const push = program
    .command('config')
    .summary('check a configuration, and upload it to etcd')
    .description('Manage the configuration that is kept in etcd.')
    .helpCommand(false)
    .addHelpText('after', help)
    .command('push')
    .description('check a file as the nodes would see it, and upload it')
    .argument('<file>', 'the YAML to upload')
    .option('-c, --config <file>', "the nodes' local file, which has config.etcd")
    .option('-k, --key <name>', 'the key under <prefix>/config/', 'all')
    .option('-n, --dry-run', 'check, and write nothing');
  withInstance(push)
    .addHelpText('after', help)
    .action(load(() => import('../commands/config-push.js')));
}

export function addServe(program: Command): void {
  withInstance(program.command('serve'))
    .summary('run the queues of a configuration')
    .description(
      'Run the queues of a configuration, and log JSON lines. SIGHUP reloads the file. SIGINT and ' +
        'SIGTERM close cleanly.',
    )
    .argument('<file>', 'the configuration file')
    .addHelpText('after', examples('spillway serve app.yml'))
    .action(load(() => import('../commands/serve.js')));
}
