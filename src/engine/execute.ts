import pMap from 'p-map';
import { bulkOf, FEWEST_IN_BULK } from '../actions/bulk/index.ts';
import { groupBy } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import type { Outcome } from '../core/outcome.ts';
import type { OnProgress } from '../core/progress.ts';
import { counted } from '../core/prose.ts';
import { DEFAULT_MAX_ACTIONS } from '../core/settings.ts';
import type { Step } from '../core/step.ts';
import { runsInBulk } from './actions.ts';
import type { Assessment } from './assess.ts';
import { confirmerOf, type Confirmer } from './confirm.ts';
import { changesNode } from './lock.ts';
import { dispatch, PARALLEL_DELETES, type Task } from './pace.ts';
import { intentOf, type Plan, type Round } from './plan.ts';
import { isPermitted, PARALLEL_READS, Run, type Permissions, type RunEnvironment } from './run.ts';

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
  permissions: Permissions,
  given: RunEnvironment,
): Promise<Execution> {
  let isLong = false;
  const progress: OnProgress = (text, extent) => given.progress(text, { ...extent, isLong });
  const environment = { ...given, progress };
  const run = new Run(permissions, environment);
  const { outcomes, budget } = run;
  const notes: string[] = [];
  let assessment = first;

  for (let round = plan(assessment, outcomes); round; round = plan(assessment, outcomes)) {
    if (permissions.yes && changesNode(round, (step) => isPermitted(step, permissions))) {
      const isOutdated = await environment.lock.take(environment.stop);
      const again = isOutdated ? await environment.observe() : undefined;
      if (environment.stop.aborted) break;
      if (again) {
        assessment = again;
        continue;
      }
    }
    const before = outcomes.length;
    const permitted =
      'intents' in round && permissions.yes ? round.intents.filter((each) => isPermitted(each, permissions)) : [];
    isLong ||= Math.min(permitted.length, budget.left) > DEFAULT_MAX_ACTIONS;
    // A rehearsal changes nothing, so the first reading serves it throughout.
    const observe = permissions.yes ? environment.observe : () => Promise.resolve(first);
    if ('steps' in round) await runSteps(round, assessment, run, environment);
    else notes.push(...(await runRemedies(round, run, { ...environment, observe })));

    if (permissions.yes && outcomes.slice(before).some((outcome) => isPermitted(outcome, permissions))) {
      const again = environment.stop.aborted ? undefined : await observe();
      if (again && !environment.stop.aborted) assessment = again;
      else notes.push('The findings are as they were before the last actions.');
    }
    if (budget.cut > 0 || environment.stop.aborted) break;
  }
  // What a plan's own step leaves held, a later one may release.
  await run.measure();

  if (run.throttle.pauses > 0)
    notes.push(
      `The API server had too many requests (429): the run paused ${counted(run.throttle.pauses, 'time')}, and slowed down.`,
    );
  if (budget.cut > 0) {
    notes.push(
      `The plan was cut short at --max-actions ${permissions.maxActions}: ${counted(budget.cut, 'more action')} would follow.`,
    );
  }
  return { assessment, outcomes, notes, isCut: budget.cut > 0 };
}

/** Returns notes for the report. */
async function runRemedies(
  { intents, watch }: Extract<Round, { intents: unknown }>,
  run: Run,
  { observe, progress }: RunEnvironment,
): Promise<string[]> {
  const notes: string[] = [];
  const announce = announcerOf(intents, run, progress);
  const failed = new Set<string>();
  for (const batch of groupBy(intents, ({ rule, namespace }) => `${rule} ${namespace ?? ''}`).values()) {
    const isBulk = !watch && batch.filter(runsInBulk).length >= FEWEST_IN_BULK;
    const deletes = batch.filter((intent) => runsInBulk(intent) && run.permits(intent)).slice(0, run.budget.left);
    // For fewer, a list of the whole namespace may cost more than it saves.
    const listed = deletes.length > DEFAULT_MAX_ACTIONS ? deletes.map(({ identity }) => identity) : [];
    const shared = { watch, failed, bulk: isBulk ? bulkOf(run.governed, listed) : undefined };
    let confirmer: Promise<Confirmer> | undefined;
    const tasks = batch.map((intent): Task => {
      const widthIfActing = isBulk && runsInBulk(intent) ? PARALLEL_DELETES : 1;
      const confirm = async (): Promise<ReturnType<Confirmer>> =>
        (await (confirmer ??= observe(intent).then((again) => confirmerOf(isBulk ? lightened(again) : again))))(intent);
      return {
        width: run.isRehearsal ? PARALLEL_READS : widthIfActing,
        start() {
          announce(intent);
          return run.attempt(intent, confirm, shared);
        },
      };
    });
    run.record(await dispatch(tasks, run.budget));
    await run.measure();
    const backlog = shared.bulk?.remnants.backlog;
    if (backlog) notes.push(describeBacklog(backlog.count, backlog.needsMs));
  }
  return notes;
}

/** The rest of a pile's reading would be held for the whole run. Its steps have all that they need of that. */
function lightened(assessment: Assessment): Assessment {
  const { snapshot } = assessment;
  return { ...assessment, snapshot: { ...snapshot, parts: { kubelet: snapshot.parts.kubelet } } };
}

function describeBacklog(pods: number, needsMs: number): string {
  const outlook = Number.isFinite(needsMs)
    ? `At its pace so far, it needs about ${formatDuration(Math.max(needsMs, 1000))} more.`
    : 'It had reached none: check kube-controller-manager.';
  return `The garbage collector had yet to reach ${counted(pods, 'pod')} of the deleted Jobs, which are not counted as freed. ${outlook}`;
}

async function runSteps(
  { steps, purpose, watch, undoes }: Extract<Round, { steps: unknown }>,
  { snapshot }: Assessment,
  run: Run,
  { progress }: RunEnvironment,
): Promise<void> {
  const why = watch && `${watch} was short of its target`;
  const announce = announcerOf(steps, run, progress);
  const outcomes = await pMap(
    steps,
    (step) => {
      announce(step);
      return run.attempt(
        intentOf(step, { finding: purpose, rule: purpose }),
        () => Promise.resolve({ step, snapshot, why, undoes }),
        { watch },
      );
    },
    { concurrency: PARALLEL_STEPS },
  );
  run.record(outcomes);
}

type Announced = Pick<Step, 'action' | 'target' | 'risk' | 'graceMs'>;

/** Counts a round's steps as they start. Those that `--allow` or the cap turns away take no time, and are left out. */
function announcerOf(steps: Announced[], run: Run, progress: OnProgress): (step: Announced) => void {
  const permitted = steps.filter((step) => run.permits(step)).length;
  let done = 0;
  return (step) => {
    if (!run.permits(step) || run.budget.left <= 0) return;
    const total = Math.min(permitted, done + run.budget.left);
    const until = step.graceMs === undefined ? undefined : performance.now() + step.graceMs;
    progress(`${step.action} ${step.target}`, { done: ++done, total, until });
  };
}
