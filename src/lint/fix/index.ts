import { normalize } from 'node:path';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { groupBy } from '../../core/collections.ts';
import type { ReportedAction } from '../../core/report.ts';
import type { FilesReading } from '../input/files.ts';
import { Surroundings } from '../input/surroundings.ts';
import type { Reviewed } from '../review.ts';
import type { Change } from '../workload.ts';
import { draftOf, saveDraft, whyUnsaved, type Draft } from './file.ts';
import type { Spliced } from './proof.ts';
import { exactText } from './splice.ts';

type Result = Pick<ReportedAction, 'outcome' | 'reason'>;

interface Proposal extends Pick<Reviewed, 'risk'> {
  change: Change;
  /** Unset for the repair of a value that the API server would refuse. */
  finding?: Reviewed['finding'];
}

interface Permissions {
  yes?: boolean;
  /** Checks, or `disruptive` for all. */
  allow?: string[];
}

/** Edits the files, or without `yes` says how it would. */
export async function fixFiles(
  reviewed: Reviewed[],
  repairs: Change[],
  digests: FilesReading['digests'],
  { yes = false, allow = [] }: Permissions,
): Promise<{ actions: ReportedAction[]; diff: string }> {
  const proposals: Proposal[] = [
    ...reviewed.flatMap(({ change, risk, finding }) => (change && risk !== 'manual' ? { change, risk, finding } : [])),
    ...repairs.map((change) => ({ change, risk: 'safe' as const })),
  ];
  const results = new Map<Change, Result>();
  const surroundings = new Surroundings();
  let diff = '';

  for (const [file, own] of groupBy(proposals, ({ change }) => change.file)) {
    const fields = new Set<string>();
    const changes: Spliced[] = [];
    for (const proposal of own) {
      const { change } = proposal;
      const reason = whyLeft(proposal, allow);
      // A finding's new value also mends the spelling of the old one.
      const field = JSON.stringify([change.ordinal, change.field]);
      if (reason !== undefined) results.set(change, { outcome: 'skipped', reason });
      else if (!fields.has(field)) {
        fields.add(field);
        changes.push(change as Spliced);
      }
    }
    if (changes.length === 0) continue;

    const settle = (some: Change[], result: Result): void => some.forEach((change) => results.set(change, result));
    try {
      const draft = await draftOf(file, digests.get(file), changes, surroundings);
      if ('refused' in draft) {
        settle(changes, { outcome: 'skipped', reason: draft.refused });
        continue;
      }
      settle(changes, { outcome: 'skipped', reason: 'more would change than this field, as under a shared anchor' });
      if (draft.sound.length === 0) continue;
      const refusal = yes ? await saveDraft(file, draft) : undefined;
      if (!yes) diff += diffOf(file, draft);
      settle(
        draft.sound,
        refusal ? { outcome: 'skipped', reason: refusal.refused } : { outcome: yes ? 'done' : 'planned' },
      );
    } catch (error) {
      settle(changes, { outcome: 'failed', reason: whyUnsaved(error) });
    }
  }
  return { diff, actions: proposals.flatMap((proposal) => actionOf(proposal, results.get(proposal.change))) };
}

function whyLeft({ change, risk, finding }: Proposal, allow: string[]): string | undefined {
  if (finding && risk !== 'safe' && !allow.includes('disruptive') && !allow.includes(finding.rule))
    return `the value is a suggestion: needs --allow ${finding.rule}`;
  if (!change.splice) return 'it cannot be set by changing one line';
  return undefined;
}

function actionOf({ change, risk, finding }: Proposal, result: Result | undefined): ReportedAction[] {
  if (!result) return [];
  const { file, field, value, splice } = change;
  const line = splice?.line ?? finding?.subject.line;
  return [
    {
      finding: finding?.id ?? '',
      action: 'edit-manifest',
      target: line === undefined ? file : `${file}:${line}`,
      risk: risk === 'safe' ? 'safe' : 'disruptive',
      detail: `${String(field.at(-1))}: ${String(value)}`,
      ...result,
    },
  ];
}

/** As `git apply` and `patch -p1` take it. */
function diffOf(file: string, { bytes, fixed }: Draft): string {
  const name = normalize(file).replaceAll('\\', '/').replace(/^\//, '');
  const [before, after] = [exactText(bytes), exactText(fixed)];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(`a/${name}`, `b/${name}`, before, after, undefined, undefined, options);
}
