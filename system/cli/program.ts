/** The command line as a whole. `usage/` declares the commands, whose code is loaded when they run. */
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { printable } from '../../protocols/text.js';
import { stderr, stdout } from './terminal.js';
import { examples } from './usage/common.js';
import { addCheck, addConfig, addServe } from './usage/configuration.js';
import { addBackup, addMigrate, addVerify } from './usage/directory.js';
import { addDump, addTrace } from './usage/inspection.js';
import { addPublish, addTail } from './usage/messages.js';
import { addDelete, addGroups, addPurge, addStats } from './usage/queues.js';

const OVERVIEW = `
A command talks to the program that runs in the data directory. Where none
does, most open the directory themselves, given its configuration. With
--url, a command talks to a server instead.

Exit codes:
  0 done    1 refused or failed    2 wrong usage    3 invalid configuration
  4 nothing answers, or the directory is locked    5 damaged data
  70 a bug in Spillway    130 publish was interrupted`;

/** The top level lists names alone, so that each summary fits on its line. */
function subcommandTerm(command: Command): string {
  const name = command.name();
  return command.parent?.parent ? `${name} ${command.usage().replace('[options] ', '')}` : name;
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
            .replace(
              /unknown option '--url'.*/s,
              '$&This command needs the data directory: run it on that machine.\n',
            )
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
    addPurge,
    addDelete,
    addDump,
    addTrace,
    addBackup,
    addVerify,
    addMigrate,
  ];
  for (const add of commands) add(program);
  return program;
}
