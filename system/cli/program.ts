/** The commands, their options and their help. Each command's code is loaded when it runs. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import type { From } from '../../protocols/messages.js';
import { printable } from '../../protocols/text.js';
import { interval, metadataPair, position, positiveInteger, repeated } from './arguments.js';
import { DEFAULT_DATA_DIR, type PlaceOptions } from './place.js';
import { stderr, stdout } from './terminal.js';

const PLACE = 'Where:';
const PATH = 'the configuration file or the data directory';
const POSITIONS = 'start, end, an age (10m), a time (2027-01-31T09:00Z) or a cursor';

const OVERVIEW = `
A command talks to the program that runs in the data directory. Where none
does, most open the directory themselves, given its configuration. With
--url, a command talks to a server instead.

Exit codes:
  0 done    1 refused or failed    2 wrong usage    3 invalid configuration
  4 nothing answers, or the directory is locked    5 damaged data
  70 a bug in Spillway    130 publish was interrupted`;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** The top level lists names alone, so that each summary fits on its line. */
function subcommandTerm(command: Command): string {
  const name = command.name();
  return command.parent?.parent ? `${name} ${command.usage().replace('[options] ', '')}` : name;
}

function withInstance(command: Command): Command {
  return command.option(
    '--instance <name>',
    "a node's name, or the instance of a Tarantool 3 file",
  );
}

function withDirectory(command: Command): Command {
  command
    .optionsGroup(PLACE)
    .option('-c, --config <file>', 'the configuration file')
    .option(
      '-d, --data-dir <dir>',
      `the data directory (default: the file's, or ./${DEFAULT_DATA_DIR})`,
    );
  return withInstance(command).optionsGroup('Options:');
}

function withPlace(command: Command): Command {
  const url = new Option('--url <url>', 'a server that has listen, in place of a directory');
  const user = new Option('--user <name>', 'for the server; the password is $SPILLWAY_PASSWORD');
  return withDirectory(command)
    .optionsGroup(PLACE)
    .addOption(url.conflicts(['config', 'dataDir']))
    .addOption(user.env('SPILLWAY_USER'))
    .optionsGroup('Options:');
}

/** An action that loads its command. */
function load<Arguments extends unknown[]>(
  command: () => Promise<{ run: (...values: Arguments) => Promise<void> }>,
): (...values: Arguments) => Promise<void> {
  return async (...values) => (await command()).run(...values);
}

function addCheck(program: Command): void {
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
    .action(load(() => import('./commands/check.js')));
}

function addConfig(program: Command): void {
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
    .action(load(() => import('./commands/config-push.js')));
}

function addServe(program: Command): void {
  withInstance(program.command('serve'))
    .summary('run the queues of a configuration')
    .description(
      'Run the queues of a configuration, and log JSON lines. SIGHUP reloads the file. SIGINT and ' +
        'SIGTERM close cleanly.',
    )
    .argument('<file>', 'the configuration file')
    .addHelpText('after', examples('spillway serve app.yml'))
    .action(load(() => import('./commands/serve.js')));
}

function addPublish(program: Command): void {
  const command = program
    .command('publish')
    .summary('publish arguments, or the lines of a file or standard input')
    .description(
      'Publish each argument, or each line of a file or of standard input. Empty lines are ' +
        'skipped. It stops at the first bad line: all before it are stored, and none after it.',
    )
    .argument('<queue>', 'the name of the queue')
    .argument('[payloads...]', 'one for each message')
    .option('-f, --file <file>', 'read UTF-8 lines from this file, or - for standard input')
    .option('--from-line <number>', 'skip the lines before this one', positiveInteger)
    .option('--json', 'each is a JSON value, not text')
    .addOption(
      new Option('--messages', 'each is a whole message, as tail --json prints it').conflicts(
        'json',
      ),
    )
    .option(
      '-m, --metadata <key=value>',
      'metadata for every message; may be repeated',
      metadataPair,
    )
    .option('--ids', "print each message's shard and id")
    .option('-q, --quiet', 'print no progress and no summary')
    .optionsGroup('Keys:');
  for (const [flag, name] of [
    ['-r, ', 'routing'],
    ['-s, ', 'sharding'],
    ['', 'deduplication'],
  ]) {
    const field = new Option(`--${name}-field <field>`, 'take it from this field of each payload');
    command
      .option(`${flag}--${name}-key <key>`, `the ${name} key of every message`)
      .addOption(field.conflicts([`${name}Key`, 'messages']).implies({ json: true }));
  }
  withPlace(command)
    .addHelpText(
      'after',
      examples(
        'spillway publish orders tea coffee -s customer-7',
        `spillway publish orders --json '{"item":"tea"}' -m source=manual`,
        'spillway publish orders -f orders.jsonl --deduplication-field id',
        'tail -F app.log | spillway publish logs -c app.yml',
      ),
    )
    .action(load(() => import('./commands/publish.js')));
}

function addTail(program: Command): void {
  const command = program
    .command('tail')
    .summary("print a queue's messages as they arrive")
    .description("Print a queue's messages as they arrive. It joins no group and commits nothing.")
    .argument('<queue>', 'the name of the queue')
    .option('--from <position>', `${POSITIONS} (default: end, or start with --no-follow)`, position)
    .option('--no-follow', 'end after the messages that are stored now')
    .option('-n, --count <number>', 'end after this many messages', positiveInteger)
    .option('-r, --routing-key <key>', 'only messages with this key; may be repeated', repeated)
    .option('-s, --sharding-key <key>', 'only messages with this key; may be repeated', repeated)
    .option('--json', 'print each message as a line of JSON')
    .addOption(
      new Option('--payloads', 'print payloads alone; unescaped, unless to a terminal').conflicts(
        'json',
      ),
    )
    .option('--cursor', 'at the end, print the cursor to go on from to standard error');
  withPlace(command)
    .addHelpText(
      'after',
      examples(
        'spillway tail orders',
        'spillway tail orders --from 10m -r refund',
        'spillway tail orders --no-follow --json > orders.jsonl',
      ),
    )
    .action(load(() => import('./commands/tail.js')));
}

function addStats(program: Command): void {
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
    .action(load(() => import('./commands/stats.js')));
}

function addGroups(program: Command): void {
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
  withPlace(show).action(load(() => import('./commands/groups.js')));

  const changes = (): Promise<typeof import('./commands/group-changes.js')> =>
    import('./commands/group-changes.js');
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

function addDump(program: Command): void {
  const command = program
    .command('dump')
    .summary("show a running program's actors, and why anything is stuck")
    .description("Show a running program's actors and memory, and why anything is stuck.")
    .argument('[path]', `${PATH}, or a URL`)
    .option('--json', 'print JSON; with --watch, a line for each dump')
    .option('-w, --watch', 'show it again and again')
    .addOption(
      new Option('--interval <seconds>', 'between two dumps of --watch (default: 1)')
        .argParser(interval)
        .implies({ watch: true }),
    );
  withPlace(command)
    .addHelpText(
      'after',
      examples('spillway dump --watch', 'spillway dump app.yml --json | jq .diagnosis'),
    )
    .action(load(() => import('./commands/dump.js')));
}

function addTrace(program: Command): void {
  const command = program
    .command('trace')
    .summary("print the events between a running program's actors")
    .description('Print who sends which event to whom in a running program, without any content.')
    .argument('[path]', `${PATH}, or a URL`)
    .option('-a, --actor <path>', 'only events from or to this actor, or one below it')
    .option('-n, --count <number>', 'end after this many events', positiveInteger)
    .option('--json', 'print each event as a line of JSON');
  withPlace(command)
    .addHelpText(
      'after',
      examples('spillway trace -n 100', 'spillway trace --actor spillway/orchestrator'),
    )
    .action(load(() => import('./commands/trace.js')));
}

function addBackup(program: Command): void {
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
    .action(load(() => import('./commands/backup.js')));
}

function addVerify(program: Command): void {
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
    .action(load(() => import('./commands/verify.js')));
}

function addMigrate(program: Command): void {
  withInstance(program.command('migrate'))
    .summary("copy a data directory's queues into a cluster")
    .description(
      'Copy the queues of a data directory in which nothing runs into a cluster, with their ids, ' +
        'deduplication keys and cursors. If it is interrupted, run it again.',
    )
    .argument('<file>', "the cluster's configuration")
    .requiredOption('--from <dir>', 'the data directory, which is left as it is')
    .addHelpText('after', examples('spillway migrate cluster.yml --from spillway-data'))
    .action(load(() => import('./commands/migrate.js')));
}

export function buildProgram(): Command {
  const { version } = createRequire(import.meta.url)('spillway/package.json') as {
    version: string;
  };
  const program = new Command('spillway')
    .description('Look into, feed and repair the queues of a Spillway data directory.')
    .version(version, '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print help')
    .helpCommand('help [command]', "print a command's help")
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('Add --help for the options and examples.')
    .configureHelp({
      styleTitle: (title) => stdout.paint('bold', title),
      subcommandTerm,
      minWidthToWrap: 30,
    })
    .configureOutput({
      outputError: (text, write) =>
        write(
          text
            .replace(/(unknown option '--[^=]*)=.*'/s, "$1'")
            .replace(/unknown option '--password'.*/s, '$&Put the password in SPILLWAY_PASSWORD.\n')
            .split('\n')
            .map(printable)
            .join('\n')
            .replace(/^error:/, stderr.paint('red', '$&')),
        ),
    })
    .addHelpText('after', OVERVIEW)
    .addHelpText(
      'after',
      examples(
        'spillway serve app.yml',
        'spillway publish orders hello',
        'spillway tail orders --from start',
        'spillway dump --watch',
      ),
    );
  const commands = [
    addCheck,
    addConfig,
    addServe,
    addPublish,
    addTail,
    addStats,
    addGroups,
    addDump,
    addTrace,
    addBackup,
    addVerify,
    addMigrate,
  ];
  for (const add of commands) add(program);
  return program;
}
