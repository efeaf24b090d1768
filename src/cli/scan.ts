import type { Snapshot } from '../model/snapshot.ts';
import { assess } from '../rules/assess.ts';
import { choose } from './choices.ts';
import type { ScanFlags } from './flags.ts';
import { inspecting } from './inspection.ts';
import { publish } from './publish.ts';

export async function scan(flags: ScanFlags): Promise<number> {
  if (flags.demo) return scanRecording(flags);
  const choices = await choose(flags);
  const { assessment, notes } = await inspecting(flags, choices, async ({ observe, notes }) => ({
    assessment: await observe(),
    notes: notes(),
  }));
  return publish(assessment, { command: 'scan', notes }, flags, choices.settings);
}

async function scanRecording(given: ScanFlags): Promise<number> {
  // The leaks were planted moments before they were recorded.
  const flags = { minAge: 0, ...given };
  const { settings, rules, isSelected } = await choose(flags);
  const { default: recorded } = await import('./demo-snapshot.json', { with: { type: 'json' } });
  const inScope = rules.filter(({ scope }) => flags.scope === undefined || [scope, 'all'].includes(flags.scope));
  const assessment = assess(recorded as unknown as Snapshot, inScope, settings, isSelected);
  return publish(
    assessment,
    { command: 'scan', recording: 'a one-node test cluster with real leaks planted in it' },
    flags,
    settings,
  );
}
