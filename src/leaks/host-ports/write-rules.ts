import type { RuleTable } from './rules.ts';
import { openRules } from './worker.ts';

/**
 * Removes what portmap's DEL would. The plugin itself would look only in the backend that it uses now, and rules in
 * another are a common way for them to be left.
 */
function removePortMappings(table: RuleTable, sandboxId: string): void {
  const { removals, call } = openRules(table);
  for (const words of removals.get(sandboxId) ?? []) call(words);
}

export const hostPortWriteOperations = { removePortMappings };

export type HostPortWriteOperations = typeof hostPortWriteOperations;
