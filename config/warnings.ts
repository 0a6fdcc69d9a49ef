import { quote } from '../protocols/text.js';
import { undefinedRoles } from './credentials.js';
import type { NativeConfig } from './schema/native.js';

/** Sentences about accepted keys whose lack of effect could surprise. */
export function warningsAbout(checked: NativeConfig): string[] {
  const { ignored = [] } = checked;
  const warnings: string[] = [];
  for (const role of undefinedRoles(checked)) {
    warnings.push(
      `The role ${quote(role)} is not defined in credentials.roles, and grants nothing.`,
    );
  }
  for (const [name, { password }] of Object.entries(checked.credentials?.users ?? {})) {
    // Tarantool's `guest` never has one.
    if (password || name === 'guest') continue;
    warnings.push(
      `The user ${quote(name)} has no password, and cannot log in. In YAML, one that starts with "#" or "&" needs quotes.`,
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
