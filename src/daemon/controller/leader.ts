// What a controller does for one term as the leader.
import PQueue from 'p-queue';
import { act } from '../../commands/acting.ts';
import type { Choices } from '../../commands/choices.ts';
import { observerOf, type Observe } from '../../commands/observer.ts';
import type { Session } from '../../commands/session.ts';
import { messageOf } from '../../core/errors.ts';
import type { Notice } from '../../core/notice.ts';
import type { Intent, Outcome } from '../../core/outcome.ts';
import { BY_CONTROLLER } from '../../core/past.ts';
import type { Report } from '../../core/report.ts';
import { assess, type Assessment } from '../../engine/assess.ts';
import type { Execution } from '../../engine/execute.ts';
import { historyOf } from '../../engine/forecast/history.ts';
import { reclaimPlan } from '../../engine/plan.ts';
import { readSnapshot } from '../../evidence/read.ts';
import type { Origin } from '../../evidence/snapshot.ts';
import { sourcesOf, type Task } from '../../leaks/define.ts';
import { pause, withDeadline } from '../../platform/abort.ts';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import { CLUSTER_REPORT_NAME, REPORT_API } from '../../report/objects.ts';
import type { Daemon } from '../daemon.ts';
import type { Log } from '../log.ts';
import type { Metrics } from '../metrics.ts';
import { aboutOf } from '../notices.ts';
import { notify } from '../notify/index.ts';
import type { ControllerFlags } from '../options.ts';
import { Reconciler } from '../reconciler.ts';
import { contentOf } from '../report-object.ts';
import type { EventWriter } from '../write-events.ts';
import { ReportWriter } from '../write-report.ts';
import { ClusterView, routineSources } from './cluster-view.ts';
import type { Term } from './election.ts';
import { Stabilizer } from './stabilizer.ts';
import { TaskRunner } from './task-runner.ts';

const FIRST_SYNC_MS = 60_000;
const SETTLE_MS = 3000;
const READING_MS = 120_000;
const RETRY_MS = 2000;
const REPORT = { apiVersion: REPORT_API, kind: 'ClusterReport', name: CLUSTER_REPORT_NAME };
const IN_CLUSTER: Origin = { scopes: ['cluster'] };

interface Leader extends Daemon {
  flags: ControllerFlags;
  session: Session & Term;
  tasks: Task[];
  events: EventWriter;
  metrics: Metrics;
  onStart: (reconciler: Reconciler) => void;
}

type Act = (intents: Intent[], first: Assessment, choices: Choices, again: Observe) => Promise<Execution>;

export async function lead(leader: Leader): Promise<void> {
  const { client, choices, queue, log, flags, session, tasks, events, metrics } = leader;
  const { stop, signal, host, now } = session;
  const { interval: intervalMs } = flags;
  const mode = flags.reclaim || tasks.length > 0 ? 'reclaim' : 'observe';
  const sources = routineSources(intervalMs);
  const carryOut = actorOf(leader);
  /** The tasks' outcomes, waiting for the reconciler's next round, which reports them. */
  const unreported: Outcome[] = [];
  /** The findings that a task has ever acted on. Its first action on each is reported at once. */
  const known = new Set<string>();

  /** From the informers. A source whose informer is behind fails, so nothing is found in it and nothing done. */
  async function read({ rules, settings, isSelected }: Choices): Promise<Assessment> {
    await view.settle(SETTLE_MS, stop);
    const environment = { api: () => view.api, host, now, consistent: false };
    const snapshot = await withDeadline(READING_MS, stop, (limit) =>
      readSnapshot(sourcesOf(rules), { ...environment, signal: limit }, IN_CLUSTER, sources),
    );
    return assess(snapshot, rules, settings, isSelected);
  }

  async function announce(notice: Notice): Promise<void> {
    if (!signal.aborted) await events.record(notice);
  }

  function runnerOf(task: Task): TaskRunner {
    const own = { ...choices, rules: [task.rule] };
    return new TaskRunner(task, {
      intervalMs,
      observe: () => read(own),
      async act(intents, assessment) {
        const execution = await carryOut(intents, assessment, own, () => Promise.resolve(assessment));
        // The task records its own Event of what was done.
        unreported.push(
          ...execution.outcomes.map((each) => (each.outcome === 'done' ? { ...each, touched: [] } : each)),
        );
        if (intents.some(({ finding }) => !known.has(finding))) reconciler.wake();
        for (const { finding } of intents) known.add(finding);
        return execution;
      },
      announce(notice) {
        log.warn({ reason: notice.reason, about: notice.about }, notice.message);
        return announce(notice);
      },
      log,
    });
  }

  async function fix(assessment: Assessment): Promise<Execution> {
    const due = queue.due(assessment, performance.now());
    // What remains is read from the informers, which must first have seen what was done.
    const again = (): Promise<Assessment> => view.catchUp(stop).then(() => stabilizer.observe());
    const done = due.length > 0 ? await carryOut(due, assessment, choices, again) : undefined;
    const outcomes = done?.outcomes ?? [];
    queue.tried(outcomes, performance.now());
    return { assessment, notes: [], ...done, outcomes: [...unreported.splice(0), ...outcomes] };
  }

  const runners = tasks.map(runnerOf);
  const listeners = runners.flatMap((runner) => runner.listeners);
  const view = new ClusterView(client, choices.rules, listeners, intervalMs, log);
  const reports = new ReportWriter(client, 'ClusterReport', CLUSTER_REPORT_NAME, intervalMs);
  const watching = view.run(stop);
  const [earlier] = await Promise.all([inherit(reports, stop, log), view.settle(FIRST_SYNC_MS, stop)]);
  const stabilizer = new Stabilizer({ read: () => read(choices), catchUp: () => view.catchUp(stop) }, earlier);
  const reconciler = new Reconciler(
    {
      command: 'controller',
      intervalMs,
      flags: leader.carriedFlags,
      observe: () => stabilizer.observe(),
      fix,
      async publish(report) {
        session.check();
        await reports.write(contentOf('ClusterReport', report, { mode, intervalMs }), signal);
      },
      caveats: session.notes,
      about: (subject) => (subject && aboutOf(subject)) ?? REPORT,
      announce,
      metrics,
      log,
    },
    historyOf(earlier?.limits ?? []),
    earlier,
  );
  leader.onStart(reconciler);
  const notifying = notify(leader, flags, session, {
    report: () => metrics.report,
    earlier,
    onGivingUp: (message) => announce({ about: REPORT, type: 'Warning', reason: 'NoticeDropped', message }),
  });
  await Promise.all([reconciler.run(stop), ...runners.map((runner) => runner.run(stop)), watching, notifying]);
  await reconciler.publishLast(unreported);
}

/** One plan at a time, so that the pace holds. Whatever a step rests on is read from the API server itself. */
function actorOf({ client, permissions, session }: Leader): Act {
  const plans = new PQueue({ concurrency: 1 });
  const api = (): KubeApi => {
    session.check();
    return client;
  };
  return (intents, first, choices, again) => {
    const confirm = observerOf(choices, IN_CLUSTER, { ...session, api });
    const observe: Observe = (focus) => (focus ? confirm(focus) : again());
    const environment = { ...session, api, observe, daemon: BY_CONTROLLER };
    return plans.add(() => act(reclaimPlan(intents), first, permissions, choices.settings, environment));
  };
}

/** The stored report holds the history for forecasts, which a passing fault must not cost. */
async function inherit(reports: ReportWriter, stop: AbortSignal, log: Log): Promise<Report | undefined> {
  while (!stop.aborted) {
    try {
      return await reports.read(stop);
    } catch (error) {
      if (error === stop.reason) break;
      log.warn({ error: messageOf(error) }, 'could not read the last report');
      if (error instanceof ApiError && [403, 404].includes(error.status)) break;
      await pause(RETRY_MS, stop);
    }
  }
  return undefined;
}
