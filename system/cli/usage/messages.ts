/** The commands that write and read messages. */
import { type Command, Option } from 'commander';
import { metadataPair, position, positiveInteger, repeated } from '../arguments.js';
import { examples, load, POSITIONS, withPlace } from './common.js';

export function addPublish(program: Command): void {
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
    .action(load(() => import('../commands/publish.js')));
}

export function addTail(program: Command): void {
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
    .action(load(() => import('../commands/tail.js')));
}
