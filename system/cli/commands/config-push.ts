import { isDeepStrictEqual } from 'node:util';
import { type Change, preparePush, type PushOptions } from '../../../config/push.js';
import { printable, quote } from '../../../protocols/text.js';
import { newlyDisabled } from '../../catalog.js';
import { fixedChanges } from '../../reload-rules.js';
import { stdout, warn } from '../terminal.js';

export async function run(
  file: string,
  options: PushOptions & { readonly dryRun?: boolean },
): Promise<void> {
  const push = await preparePush(file, options);
  const warnings = new Set(push.changes.flatMap(warningsOf));
  for (const warning of warnings) warn(warning);
  const outcome = options.dryRun
    ? `${file} is valid as ${push.key}. Nothing was written.`
    : `Pushed ${file} to ${push.key}, as revision ${await push.upload()}.`;
  await stdout.print([printable(outcome)]);
}

function warningsOf({ before, after }: Change): string[] {
  const warnings = [...after.warnings];
  if (!before) return warnings;
  const fixed = fixedChanges(before, after).join(', ');
  if (fixed) warnings.push(`It changes ${fixed}, so a node takes it only when it is restarted.`);
  if (!isDeepStrictEqual(before.layout, after.layout)) {
    warnings.push(
      'It changes the shards or partitions of the last push. A node with data from that one will refuse it.',
    );
  }
  for (const { name, disabledFilters } of after.queues.values()) {
    if (newlyDisabled(before.queues.get(name)?.disabledFilters, disabledFilters))
      warnings.push(
        `It disables a filter of ${quote(name)}, so a node that has that queue will refuse it.`,
      );
  }
  if (before.credentials && !after.credentials) {
    warnings.push('It removes the credentials, so whoever reaches a node may do everything.');
  }
  return warnings;
}
