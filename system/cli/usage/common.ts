/** What the commands' declarations share. */
import { type Command, Option } from 'commander';
import { repeated } from '../arguments.js';
import { DEFAULT_DATA_DIR } from '../place.js';

const PLACE = 'Where:';
export const PATH = 'the configuration file or the data directory';
export const POSITIONS = 'start, end, an age (10m), a time (2027-01-31T09:00Z) or a cursor';

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

export function withInstance(command: Command): Command {
  return command.option(
    '--instance <name>',
    "a node's name, or the instance of a Tarantool 3 file",
  );
}

export function withDirectory(command: Command): Command {
  command
    .optionsGroup(PLACE)
    .option('-c, --config <file>', 'the configuration file')
    .option(
      '-d, --data-dir <dir>',
      `the data directory (default: the file's, or ./${DEFAULT_DATA_DIR})`,
    );
  return withInstance(command).optionsGroup('Options:');
}

export function withPlace(command: Command): Command {
  const url = new Option(
    '--url <url>',
    'a server, in place of a directory; repeat it for a cluster',
  );
  const user = new Option('--user <name>', 'for the server; the password is $SPILLWAY_PASSWORD');
  return withDirectory(command)
    .optionsGroup(PLACE)
    .addOption(url.argParser(repeated).conflicts(['config', 'dataDir']))
    .addOption(user.env('SPILLWAY_USER'))
    .optionsGroup('Options:');
}

/** An action that loads its command. */
export function load<Arguments extends unknown[]>(
  command: () => Promise<{ run: (...values: Arguments) => Promise<void> }>,
): (...values: Arguments) => Promise<void> {
  return async (...values) => (await command()).run(...values);
}
