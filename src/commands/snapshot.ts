import { InputError } from '../core/errors.ts';
import { EXIT } from '../core/exit.ts';
import { listed } from '../core/prose.ts';
import { shellCommand } from '../core/shell.ts';
import { ONLY_FOR_ACCOUNTS } from '../evidence/ledgers/index.ts';
import { withDependencies } from '../evidence/source.ts';
import { sourcesOf } from '../leaks/define.ts';
import { rules } from '../leaks/index.ts';
import { buildReport } from '../report/build.ts';
import { plainText } from '../report/plain-text.ts';
import { verdictOf } from '../report/verdict.ts';
import { choose } from './choices.ts';
import { saveSnapshot } from './config/snapshot-file.ts';
import { inspecting } from './inspection.ts';
import type { LookingFlags } from './options.ts';
import { withLedgers } from './why/live.ts';

export async function snapshot(file: string, flags: LookingFlags): Promise<number> {
  if (file.trim() === '') throw new InputError("the snapshot's file name is empty");
  const choices = await choose(flags);
  const { assessment, whole, notes } = await inspecting(flags, choices, async (inspection) => {
    const assessment = await inspection.observe();
    return {
      assessment,
      whole: await withLedgers(assessment.snapshot, { ...inspection, settings: choices.settings }),
      notes: inspection.notes(),
    };
  });
  const { origin, sources } = whole;
  const blind = assessment.rules.filter(({ status }) => status === 'blind' || status === 'skipped').map(({ id }) => id);
  const failed = sources.filter(({ status }) => status === 'failed');
  // An earlier snapshot at that path is worth more than one with nothing in it.
  if (!sources.some(({ status }) => status === 'ok'))
    throw new InputError(`nothing could be read, so nothing was saved: ${failed[0]?.detail ?? ''}`);

  await saveSnapshot(file, whole, [...withDependencies(sourcesOf(rules)), ...ONLY_FOR_ACCOUNTS]);
  const lines = [
    ...notes,
    ...failed.map(({ name, detail = '' }) => `Could not read ${name}: ${detail}`),
    ...(blind.length > 0 ? [`${listed(blind, Infinity)} cannot run on this snapshot.`] : []),
    `Saved the ${origin.scopes.join(' and the ')}. Read it with: ${shellCommand('bilge', 'scan', '--from', file)}`,
  ];
  process.stderr.write(lines.map((line) => `${plainText(line)}\n`).join(''));
  const { doubts } = verdictOf(buildReport(assessment, { command: 'snapshot', flags: [] }));
  return doubts.length > 0 ? EXIT.unknown : EXIT.clean;
}
