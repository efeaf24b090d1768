import { messageOf } from '../core/errors.ts';
import type { Notice } from '../core/notice.ts';
import type { Outcome } from '../core/outcome.ts';
import type { Report } from '../core/report.ts';
import { isoTime } from '../core/time.ts';
import type { Assessment } from '../engine/assess.ts';
import type { Execution } from '../engine/execute.ts';
import { withForecasts } from '../engine/forecast/forecast.ts';
import { remember, type History } from '../engine/forecast/history.ts';
import { pause, withLinkedSignal } from '../platform/abort.ts';
import { buildReport } from '../report/build.ts';
import { sumTotals, totalsOf } from '../report/objects.ts';
import { changeNotices } from '../report/wording/events.ts';
import type { Log } from './log.ts';
import type { Metrics } from './metrics.ts';
import { findingNotices, limitNotices, type About } from './notices.ts';
import { MOST_ACTIONS, recentActions } from './recent-actions.ts';
import { unread, unseen } from './unread.ts';

interface ReconcilerOptions {
  command: 'agent' | 'controller';
  intervalMs: number;
  /** The flags that the findings' commands carry. */
  flags: string[];
  observe: () => Promise<Assessment>;
  /** Given every reading, once. Undefined when it did not act. */
  fix?: (assessment: Assessment) => Promise<Execution | undefined>;
  publish: (report: Report, history: History) => Promise<void>;
  /** What every report must say, such as that the clock is wrong. */
  caveats?: () => string[];
  about: About;
  announce: (notice: Notice) => Promise<void>;
  /** After each round, however it ended. */
  rest?: () => Promise<void> | void;
  metrics: Metrics;
  log: Log;
}

const JITTER = 0.1;
/** A round's own deadlines add up to less, even at the cap of actions. */
const STALLED_MS = 3_600_000;

/** A daemon's loop: read, forecast, publish, fix. */
export class Reconciler {
  readonly #options: ReconcilerOptions;
  #history: History;
  #latest?: Report;
  #assessment?: Assessment;
  #roundStartedAt?: number;
  #wake = new AbortController();

  /** `earlier` is the report that was published last, by this process or another. */
  constructor(options: ReconcilerOptions, history: History, earlier?: Report) {
    this.#options = options;
    this.#history = history;
    this.#latest = earlier;
  }

  get isLive(): boolean {
    return performance.now() - (this.#roundStartedAt ?? Infinity) < STALLED_MS;
  }

  /** Cuts the next wait short. */
  wake(): void {
    this.#wake.abort();
  }

  /** Never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      this.#wake = new AbortController();
      await this.round(stop);
      const delay = this.#options.intervalMs * (1 + JITTER * (2 * Math.random() - 1));
      await withLinkedSignal([stop, this.#wake.signal], (signal) => pause(delay, signal));
    }
  }

  async round(stop: AbortSignal): Promise<void> {
    const { observe, fix, rest, metrics, log } = this.#options;
    this.#roundStartedAt = performance.now();
    try {
      const assessment = await observe().catch(async (error: unknown) => {
        if (!stop.aborted && this.#latest) await this.#send(unread(this.#latest, messageOf(error)));
        throw error;
      });
      // A reading that was cut short is blind, and says nothing about the node.
      if (stop.aborted) return;
      metrics.countReading(performance.now() - this.#roundStartedAt);
      this.#history = remember(this.#history, assessment);
      await this.#publish({ assessment, outcomes: [], notes: [] }, assessment);
      const execution = await fix?.(assessment);
      if (execution?.outcomes.length) await this.#publish(execution, assessment);
    } catch (error) {
      if (!stop.aborted) log.error({ error: messageOf(error) }, 'a round failed');
    } finally {
      await Promise.resolve(rest?.()).catch((error: unknown) => log.warn({ error: messageOf(error) }, 'rest failed'));
      this.#roundStartedAt = undefined;
    }
  }

  /** For what was done between the last round and the stop, which the next process could not know of. */
  async publishLast(outcomes: Outcome[]): Promise<void> {
    const assessment = this.#assessment;
    if (assessment && outcomes.length > 0) await this.#publish({ assessment, outcomes, notes: [] }, assessment);
  }

  async #publish({ assessment, outcomes, notes }: Execution, first: Assessment): Promise<void> {
    const { command, flags, caveats, about, announce, metrics, log } = this.#options;
    // It holds the whole reading, for which an agent has no further use.
    if (command === 'controller') this.#assessment = assessment;
    const before = this.#latest;
    const built = buildReport(withForecasts(assessment, this.#history), {
      command,
      flags,
      outcomes,
      notes: caveats?.(),
    });
    const at = isoTime(Date.now());
    const actions = built.actions.map((action, index) => ({
      ...action,
      at: outcomes[index]?.stamp?.at ?? at,
      node: built.coverage.node,
    }));
    const labels = new Map(assessment.findings.map((finding) => [finding.id, finding.labels]));
    const report: Report = {
      ...built,
      findings: [...built.findings.map((each) => ({ ...each, labels: labels.get(each.id) })), ...unseen(before, built)],
      actions: recentActions([...(before?.actions ?? []), ...actions], MOST_ACTIONS[command]),
      actionTotals: sumTotals([totalsBefore(before), totalsOf(actions, actions[0]?.at ?? at)]),
      freed: undefined,
    };
    metrics.countActions(actions);
    for (const action of actions) log[action.outcome === 'failed' ? 'error' : 'info'](action, 'step');
    for (const note of notes) log.info(note);
    await this.#send(report);

    const notices = [
      ...changeNotices(outcomes, ({ finding }) => about(first.findings.find(({ id }) => id === finding)?.subject)),
      ...findingNotices(before, report, about),
      ...limitNotices(before, report, about),
    ];
    for (const notice of notices) {
      log[notice.type === 'Warning' ? 'warn' : 'info']({ reason: notice.reason }, notice.message);
      await announce(notice);
    }
  }

  async #send(report: Report): Promise<void> {
    const { publish, metrics, log } = this.#options;
    logBlindness(this.#latest, report, log);
    this.#latest = metrics.report = report;
    try {
      await publish(report, this.#history);
    } catch (error) {
      metrics.countPublishFailure();
      log.warn({ error: messageOf(error) }, 'could not publish the report');
    }
  }
}

/** A stored report may list actions and have no totals. The count then begins with those. */
function totalsBefore(report: Report | undefined): Report['actionTotals'] {
  return report && (report.actionTotals ?? totalsOf(report.actions, report.actions[0]?.at ?? report.observedAt));
}

function logBlindness(before: Report | undefined, after: Report, log: Log): void {
  const failed = (report?: Report): Report['sources'] =>
    report?.sources.filter(({ status }) => status === 'failed') ?? [];
  const known = new Set(failed(before).map(({ name }) => name));
  for (const { name, detail } of failed(after))
    if (!known.delete(name)) log.warn({ source: name, error: detail }, 'a source cannot be read');
  for (const name of known) log.info({ source: name }, 'a source can be read again');
}
