import { quote } from '../protocols/text.js';
import { undefinedRoles } from './credentials.js';
import type { NativeConfig } from './schema/native.js';
import type { QueueConfig } from './schema/queue.js';
import { shownName } from './secrets.js';

function queuesOf({ queues = [] }: NativeConfig): QueueConfig[] {
  return queues.map((entry) => (typeof entry === 'string' ? { name: entry } : entry));
}

function* queueWarnings(checked: NativeConfig): Iterable<string> {
  for (const { name, retention = {} } of queuesOf(checked)) {
    const queue = `The queue ${quote(name)}`;
    if (/^name:| - /.test(name))
      yield `${queue} has YAML in its name. Check the space after "name:", and the indentation.`;
    if (retention.overflow === 'drop_oldest' && retention.max_bytes === undefined)
      yield `${queue} has retention.overflow, which does nothing without max_bytes.`;
    if (retention.min_age !== undefined && !retention.consumed)
      yield `${queue} has retention.min_age, which does nothing without consumed: true.`;
  }
}

function* spaceWarnings(checked: NativeConfig): Iterable<string> {
  const { users = {}, roles = {} } = checked.credentials ?? {};
  const privileges = [...Object.values(users), ...Object.values(roles)].flatMap(
    (holder) => holder?.privileges ?? [],
  );
  const spaces = new Set(privileges.flatMap((privilege) => privilege.spaces ?? []));
  for (const { name } of queuesOf(checked)) {
    if (spaces.has(name) && !name.startsWith('queue_'))
      yield `The space ${quote(name)} grants nothing. That queue's space is ${quote(`queue_${name}`)}.`;
  }
}

/** Sentences about accepted keys whose lack of effect could surprise. */
export function warningsAbout(checked: NativeConfig): string[] {
  const { ignored = [] } = checked;
  const warnings = [...queueWarnings(checked), ...spaceWarnings(checked)];
  for (const role of undefinedRoles(checked)) {
    warnings.push(
      `The role ${quote(role)} is not defined in credentials.roles, and grants nothing.`,
    );
  }
  for (const [name, { password }] of Object.entries(checked.credentials?.users ?? {})) {
    // Tarantool's `guest` never has one.
    if (password || name === 'guest') continue;
    warnings.push(
      `The user ${quote(shownName(name))} has no password, and cannot log in. In YAML, one that starts with "#" or "&" needs quotes.`,
    );
  }
  if (ignored.includes('config.etcd')) {
    warnings.push(
      'These settings are a copy that loadConfig made, and do not follow etcd. To follow it, pass the path of the file.',
    );
  }
  if (ignored.some((path) => /(^|\.)wal\.dir$/.test(path))) {
    warnings.push('wal.dir is ignored: queues are stored in data_dir.');
  }
  for (const key of ['include', 'conditional', 'selector_config']) {
    if (ignored.includes(key))
      warnings.push(`${key} is ignored, and so are the settings that it would add.`);
  }
  return warnings;
}
