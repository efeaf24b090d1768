import pMap from 'p-map';
import { groupBy } from '../model/collections.ts';
import type { Intent, Outcome } from '../model/outcome.ts';
import { counted, formatCount } from '../model/prose.ts';
import { intentOf, type Plan, type Round } from '../plans/plan.ts';
import type { Assessment } from '../rules/assess.ts';
import { confirmerOf, type Confirmer } from './confirm.ts';
import { changesNode } from './lock.ts';
import { isPermitted, PARALLEL_READS, Run, skipped, type Mandate, type Workplace } from './run.ts';

export interface Execution {
  /** The last reading: what remains. */
  assessment: Assessment;
  outcomes: Outcome[];
  notes: string[];
  /** The cap turned steps away. */
  isCut?: boolean;
}

const PARALLEL_STEPS = 32;

/** The only way in which bilge changes anything. Every guard runs here, so that no caller can forget one. */
export async function execute(
  plan: Plan,
  first: Assessment,
  mandate: Mandate,
  workplace: Workplace,
): Promise<Execution> {
  const run = new Run(mandate, workplace);
  const { outcomes, budget } = run;
  const notes: string[] = [];
  let assessment = first;

  for (let round = plan(assessment, outcomes); round; round = plan(assessment, outcomes)) {
    if (mandate.yes && changesNode(round, (step) => isPermitted(step, mandate))) {
      const isOutdated = await workplace.lock.take(workplace.stop);
      const again = isOutdated ? await workplace.observe() : undefined;
      if (workplace.stop.aborted) break;
      if (again) {
        assessment = again;
        continue;
      }
    }
    const before = outcomes.length;
    // A rehearsal changes nothing, so the first reading serves it throughout.
    const observe = mandate.yes ? workplace.observe : () => Promise.resolve(first);
    if ('steps' in round) await runSteps(round, assessment, run, workplace);
    else await runRemedies(round, run, { ...workplace, observe });

    if (mandate.yes && outcomes.slice(before).some((outcome) => isPermitted(outcome, mandate))) {
      const again = workplace.stop.aborted ? undefined : await observe();
      if (again && !workplace.stop.aborted) assessment = again;
      else notes.push('The findings are as they were before the last actions.');
    }
    if (budget.cut > 0 || workplace.stop.aborted) break;
  }
  // What a plan's own step leaves held, a later one may release.
  await run.measure();

  if (budget.cut > 0) {
    notes.push(
      `The plan was cut short at --max-actions ${String(mandate.maxActions)}: ${counted(budget.cut, 'more action')} would follow.`,
    );
  }
  return { assessment, outcomes, notes, isCut: budget.cut > 0 };
}

async function runRemedies(
  { intents, watch }: Extract<Round, { intents: unknown }>,
  run: Run,
  { observe, progress }: Workplace,
): Promise<void> {
  const failed = new Set<string>();
  for (const batch of groupBy(intents, ({ rule, namespace }) => `${rule} ${namespace ?? ''}`).values()) {
    let confirmer: Promise<Confirmer> | undefined;
    const attempt = async (intent: Intent, index: number): Promise<Outcome | undefined> => {
      progress(describeProgress(intent, index, batch.length));
      if (failed.has(intent.finding)) return skipped(intent, 'an earlier step of this finding failed');
      const outcome = await run.attempt(
        intent,
        async () => (await (confirmer ??= observe(intent).then(confirmerOf)))(intent),
        watch,
      );
      if (outcome?.outcome === 'failed') failed.add(intent.finding);
      return outcome;
    };
    run.record(await pMap(batch, attempt, { concurrency: run.isRehearsal ? PARALLEL_READS : 1 }));
    await run.measure();
  }
}

async function runSteps(
  { steps, purpose, watch }: Extract<Round, { steps: unknown }>,
  { snapshot }: Assessment,
  run: Run,
  { progress }: Workplace,
): Promise<void> {
  const outcomes = await pMap(
    steps,
    (step, index) => {
      progress(describeProgress(step, index, steps.length));
      return run.attempt(
        intentOf(step, { finding: purpose, rule: purpose }),
        () => Promise.resolve({ step, snapshot }),
        watch,
      );
    },
    { concurrency: PARALLEL_STEPS },
  );
  run.record(outcomes);
}

function describeProgress({ action, target }: Pick<Intent, 'action' | 'target'>, index: number, total: number): string {
  return `${action} ${target} (${formatCount(index + 1)} of ${formatCount(total)})`;
}
