import type { Command } from 'commander';
import { addAll, addClusterFlags, type LookingFlags } from './flags.ts';

export type UiFlags = Pick<LookingFlags, 'kubeconfig' | 'context'>;

export function addUiFlags(command: Command): Command {
  return addAll(command, addClusterFlags);
}
