import pMap, { pMapIterable } from 'p-map';
import { groupBy } from '../model/collections.ts';
import { messageOf } from '../model/errors.ts';
import type { Intent, Outcome } from '../model/outcome.ts';
import { counted, formatCount } from '../model/prose.ts';
import type { ActionName, Step } from '../model/step.ts';
import type { Plan } from '../plans/plan.ts';
import type { Assessment } from '../rules/assess.ts';
import type { ActionContext, Performed, Refusal } from './action.ts';
import { prepare } from './actions/index.ts';
import { Budget } from './budget.ts';
import { confirmerOf } from './confirm.ts';
import type { Journal } from './journal.ts';
import { keepGuard } from './keep-guard.ts';

/** What the operator permits. */
export interface Mandate {
  yes: boolean;
  allow: readonly (ActionName | 'disruptive')[];
  maxActions: number;
  actionsPerSecond: number;
}

export interface Workplace extends Omit<ActionContext, 'snapshot'> {
  /** A new reading. With a focus it is consistent, and covers only what that intent's rule needs. */
  observe: (focus?: Intent) => Promise<Assessment>;
  /** Once this is aborted no step starts. `signal`, which abandons the current one, follows a little later. */
  stop: AbortSignal;
  journal: Journal;
  progress: (text: string) => void;
}

export interface Execution {
  /** The last reading: what remains. */
  assessment: Assessment;
  outcomes: Outcome[];
  notes: string[];
}

interface Run extends Workplace {
  mandate: Mandate;
  budget: Budget;
  whyKept: (step: Step) => Promise<string | undefined>;
  outcomes: Outcome[];
}

/** How long a second reading waits for what is still going away. */
const SETTLE_MS = 45_000;
const PARALLEL_READS = 8;

/** The only way in which bilge changes anything. Every guard runs here, so that no caller can forget one. */
export async function execute(
  plan: Plan,
  first: Assessment,
  mandate: Mandate,
  workplace: Workplace,
): Promise<Execution> {
  const budget = new Budget(mandate.maxActions, mandate.actionsPerSecond);
  const run: Run = { ...workplace, mandate, budget, whyKept: keepGuard(workplace), outcomes: [] };
  const notes: string[] = [];
  let assessment = first;

  for (let intents = plan(assessment, []); intents.length > 0; intents = plan(assessment, run.outcomes)) {
    if (!mandate.yes) {
      await rehearse(intents, assessment, run);
      break;
    }
    for (const batch of groupBy(intents, ({ rule, namespace }) => `${rule} ${namespace ?? ''}`).values())
      await runBatch(batch, run);
    if (!intents.some((intent) => isPermitted(intent, mandate))) break;

    const again = run.stop.aborted ? undefined : await run.observe();
    if (!again || run.stop.aborted) {
      notes.push('The findings are as they were before the last actions.');
      break;
    }
    assessment = again;
    if (budget.cut > 0) break;
  }

  if (budget.cut > 0) {
    notes.push(
      `The plan was cut short at --max-actions ${String(mandate.maxActions)}: ${counted(budget.cut, 'more action')} would follow.`,
    );
  }
  return { assessment, outcomes: run.outcomes, notes };
}

function isPermitted({ risk, action }: Intent, { allow }: Mandate): boolean {
  return risk === 'safe' || allow.includes('disruptive') || allow.includes(action);
}

function skipped(intent: Intent, { refused }: Refusal): Outcome {
  return { ...intent, outcome: 'skipped', reason: refused };
}

function notPermitted(intent: Intent): Refusal {
  return { refused: `disruptive: needs --allow ${intent.action}` };
}

/** The guards that a rehearsal and a real run share. */
async function admit(intent: Intent, confirm: (intent: Intent) => Step | Refusal, run: Run): Promise<Step | Refusal> {
  if (!isPermitted(intent, run.mandate)) return notPermitted(intent);
  const step = confirm(intent);
  if ('refused' in step) return step;
  const kept = await run.whyKept(step);
  return kept === undefined ? step : { refused: kept };
}

async function rehearse(intents: Intent[], assessment: Assessment, run: Run): Promise<void> {
  const { budget } = run;
  const confirm = confirmerOf(assessment);
  const judge = async (intent: Intent): Promise<[Intent, (Step | Refusal)?]> =>
    budget.isSpent && isPermitted(intent, run.mandate) ? [intent] : [intent, await admit(intent, confirm, run)];
  for await (const [intent, verdict] of pMapIterable(intents, judge, { concurrency: PARALLEL_READS })) {
    if (verdict && 'refused' in verdict) run.outcomes.push(skipped(intent, verdict));
    else if (budget.isSpent) budget.cut++;
    else {
      budget.spend();
      run.outcomes.push({ ...intent, outcome: 'planned' });
    }
  }
}

async function runBatch(batch: Intent[], run: Run): Promise<void> {
  const { budget, outcomes, stop } = run;
  const performed = new Map<Outcome, Performed>();
  const failed = new Set<string>();
  let fresh: { confirm: (intent: Intent) => Step | Refusal; context: ActionContext } | undefined;

  for (const [index, intent] of batch.entries()) {
    if (!isPermitted(intent, run.mandate)) outcomes.push(skipped(intent, notPermitted(intent)));
    else if (failed.has(intent.finding))
      outcomes.push(skipped(intent, { refused: 'an earlier step of this finding failed' }));
    else if (budget.isSpent) budget.cut++;
    else {
      if (!fresh) {
        const assessment = await run.observe(intent);
        fresh = { confirm: confirmerOf(assessment), context: { ...run, snapshot: assessment.snapshot } };
      }
      await budget.pace(stop);
      run.progress(`${intent.action} ${intent.target} (${formatCount(index + 1)} of ${formatCount(batch.length)})`);
      const step = stop.aborted ? { refused: messageOf(stop.reason) } : await admit(intent, fresh.confirm, run);
      const { outcome, result } =
        'refused' in step ? { outcome: skipped(intent, step) } : await runStep(intent, step, fresh.context, run);
      outcomes.push(outcome);
      if (result) performed.set(outcome, result);
      if (outcome.outcome === 'failed') failed.add(intent.finding);
    }
  }
  await measure(performed, run);
}

async function runStep(
  intent: Intent,
  step: Step,
  context: ActionContext,
  run: Run,
): Promise<{ outcome: Outcome; result?: Performed }> {
  const failure = (error: unknown): Outcome => ({ ...intent, outcome: 'failed', reason: messageOf(error) });
  let prepared;
  try {
    prepared = await prepare(step, context);
  } catch (error) {
    return { outcome: failure(error) };
  }
  if ('refused' in prepared) return { outcome: skipped(intent, prepared) };

  run.budget.spend();
  await run.journal.write({ event: 'before', intent, record: prepared.record });
  const ended = await prepared.perform().then(
    (result) =>
      'refused' in result
        ? { outcome: skipped(intent, result) }
        : { outcome: { ...intent, outcome: 'done' } satisfies Outcome, result },
    (error: unknown) => ({
      outcome: failure(
        run.signal.aborted ? `abandoned (${messageOf(run.stop.reason)}); it may have taken effect` : error,
      ),
    }),
  );
  await run.journal.write({ event: 'after', outcome: ended.outcome });
  return ended;
}

async function measure(performed: Map<Outcome, Performed>, run: Run): Promise<void> {
  const settleBy = run.now() + SETTLE_MS;
  if (performed.size > 0) run.progress('Measuring what was freed');
  await pMap(
    performed,
    async ([outcome, result]) => {
      const unmeasured = (error: unknown): Partial<Outcome> => ({ remains: `not measured: ${messageOf(error)}` });
      Object.assign(outcome, await result.measure(run.stop.aborted ? 0 : settleBy).catch(unmeasured));
      await run.journal.write({ event: 'measured', outcome });
    },
    { concurrency: PARALLEL_READS },
  );
}
