/** The commands that look at a running program's actors. */
import { type Command, Option } from 'commander';
import { interval, positiveInteger } from '../arguments.js';
import { examples, load, PATH, withPlace } from './common.js';

export function addDump(program: Command): void {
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
    .action(load(() => import('../commands/dump.js')));
}

export function addTrace(program: Command): void {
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
    .action(load(() => import('../commands/trace.js')));
}
