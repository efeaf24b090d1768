import { messageOf } from '../../core/errors.ts';
import type { Notice } from '../../core/notice.ts';
import type { Intent } from '../../core/outcome.ts';
import type { Assessment } from '../../engine/assess.ts';
import type { Execution } from '../../engine/execute.ts';
import type { Task } from '../../leaks/define.ts';
import { pause, withLinkedSignal } from '../../platform/abort.ts';
import type { Log } from '../log.ts';
import { aboutOf } from '../notices.ts';
import { StepQueue } from '../step-queue.ts';
import type { Listener } from './cluster-view.ts';

interface TaskOptions {
  intervalMs: number;
  /** A routine reading, by the task's rule alone. */
  observe: () => Promise<Assessment>;
  act: (intents: Intent[], assessment: Assessment) => Promise<Execution>;
  announce: (notice: Notice) => Promise<void>;
  log: Log;
}

/** Gathers a burst of changes into one reading, and parts the two readings that a step must be seen in. */
const DEBOUNCE_MS = 3000;

/** Runs a leak's task between the reconciler's rounds, as changes arrive. */
export class TaskRunner {
  readonly #task: Task;
  readonly #options: TaskOptions;
  readonly #queue: StepQueue;
  #proposed = new Set<string>();
  #wake = new AbortController();

  constructor(task: Task, options: TaskOptions) {
    this.#task = task;
    this.#options = options;
    this.#queue = new StepQueue(() => true, options.intervalMs);
  }

  /** For the informers of the lists that the task follows. */
  get listeners(): Listener[] {
    return Object.entries(this.#task.wakesOn).map(([path, wakes]) => ({
      path,
      onChange: (item, type) => {
        if (wakes(item as never, type)) this.#wake.abort();
      },
    }));
  }

  /** Never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    const { intervalMs, log } = this.#options;
    const isStopped = (): boolean => stop.aborted;
    while (!isStopped()) {
      const waitMs = Math.min(intervalMs, this.#task.msUntilDue());
      await withLinkedSignal([stop, this.#wake.signal], (signal) => pause(waitMs, signal));
      await pause(Math.min(DEBOUNCE_MS, intervalMs), stop);
      this.#wake = new AbortController();
      if (isStopped() || this.#task.isIdle()) continue;
      try {
        // The cap would mean nothing if the next pass followed at once.
        if ((await this.#pass())?.isCut) await pause(intervalMs, stop);
      } catch (error) {
        if (!isStopped()) log.error({ rule: this.#task.rule.id, error: messageOf(error) }, 'a task failed');
      }
    }
  }

  async #pass(): Promise<Execution | undefined> {
    const { observe, act, announce } = this.#options;
    const whole = await observe();
    const assessment = { ...whole, findings: this.#task.select(whole.findings, whole.snapshot) };
    const proposed = assessment.findings.flatMap(({ remedy }) => remedy.steps.map(({ identity }) => identity));
    if (proposed.some((identity) => !this.#proposed.has(identity))) this.#wake.abort();
    this.#proposed = new Set(proposed);
    const due = this.#queue.due(assessment, performance.now());
    if (due.length === 0) return undefined;

    const execution = await act(due, assessment);
    this.#queue.tried(execution.outcomes, performance.now());
    for (const each of assessment.findings) {
      const { length } = execution.outcomes.filter(({ finding, outcome }) => finding === each.id && outcome === 'done');
      const about = aboutOf(each.subject);
      if (about && length > 0)
        await announce({ about, type: 'Warning', key: each.id, ...this.#task.eventFor(each, length) });
    }
    return execution;
  }
}
