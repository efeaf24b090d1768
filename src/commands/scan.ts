import { InputError } from '../core/errors.ts';
import { withScheduledDrivers } from '../engine/forecast/forecast.ts';
import { choose } from './choices.ts';
import type { ScanFlags } from './options.ts';
import { print, publish } from './publish.ts';
import { surveying } from './survey.ts';

export async function scan(flags: ScanFlags): Promise<number> {
  if (flags.demo && flags.from) throw new InputError('--demo does not go with --from');
  if (flags.demo) return scanDemo(flags);
  if (flags.from) return scanSaved(flags.from, flags);
  const choices = await choose(flags);
  return print(await surveying(flags, choices, (survey) => survey()), flags, choices.settings);
}

async function scanSaved(paths: string[], given: ScanFlags): Promise<number> {
  const { assessSaved } = await import('./saved/assess.ts');
  const { assessment, recording, notes, flags, settings } = await assessSaved(paths, given);
  return publish(withScheduledDrivers(assessment), { command: 'scan', recording, notes }, flags, settings);
}

async function scanDemo(given: ScanFlags): Promise<number> {
  const { assessSnapshots } = await import('./saved/assess.ts');
  const { default: content } = await import('./demo-snapshot.json', { with: { type: 'json' } });
  // The leaks were planted moments before they were recorded.
  const { assessment, flags, settings } = await assessSnapshots([{ name: 'the demo', content }], {
    minAge: 0,
    ...given,
  });
  const recording = 'a one-node test cluster with real leaks planted in it';
  return publish(withScheduledDrivers(assessment), { command: 'scan', recording }, flags, settings);
}
