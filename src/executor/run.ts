// One step's way through the guards, the journal and the second reading.
import pMap from 'p-map';
import { messageOf } from '../model/errors.ts';
import { permissionNeeded, type Intent, type Outcome } from '../model/outcome.ts';
import type { Signal } from '../model/pressure.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { ActionName, Step } from '../model/step.ts';
import type { Assessment } from '../rules/assess.ts';
import type { ActionContext, Performed, Refusal } from './action.ts';
import { prepare } from './actions/index.ts';
import { Budget } from './budget.ts';
import type { Journal } from './journal.ts';
import { keepGuard } from './keep-guard.ts';
import type { NodeLock } from './lock.ts';
import { gaugeSignal } from './signal-gauge.ts';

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
  lock: NodeLock;
  progress: (text: string) => void;
}

/** How long a second reading waits for what is still going away. */
const SETTLE_MS = 45_000;
export const PARALLEL_READS = 8;

export class Run {
  readonly outcomes: Outcome[] = [];
  readonly budget: Budget;
  readonly #mandate: Mandate;
  readonly #workplace: Workplace;
  readonly #whyKept: (step: Step) => Promise<string | undefined>;
  readonly #unmeasured = new Map<Outcome, Performed>();

  constructor(mandate: Mandate, workplace: Workplace) {
    this.#mandate = mandate;
    this.#workplace = workplace;
    this.#whyKept = keepGuard(workplace);
    this.budget = new Budget(mandate.maxActions, mandate.actionsPerSecond);
  }

  get isRehearsal(): boolean {
    return !this.#mandate.yes;
  }

  record(outcomes: (Outcome | undefined)[]): void {
    for (const outcome of outcomes) if (outcome) this.outcomes.push(outcome);
  }

  /**
   * Takes one intent through every guard and, under `--yes`, carries it out. `confirm` gives its step and the reading
   * that it rests on, and is called only if the step may go ahead. Undefined when the cap turns it away.
   */
  async attempt(
    intent: Intent,
    confirm: () => Promise<{ step: Step; snapshot: Snapshot } | Refusal>,
    watch?: Signal,
  ): Promise<Outcome | undefined> {
    const { stop } = this.#workplace;
    if (!isPermitted(intent, this.#mandate)) return skipped(intent, permissionNeeded(intent));
    if (!this.budget.take()) return undefined;
    const refuse = (reason: string): Outcome => {
      this.budget.giveBack();
      return skipped(intent, reason);
    };

    const confirmed = await confirm();
    if (!this.isRehearsal) await this.budget.pace(stop);
    if (stop.aborted) return refuse(messageOf(stop.reason));
    if ('refused' in confirmed) return refuse(confirmed.refused);
    const kept = await this.#whyKept(confirmed.step);
    if (kept !== undefined) return refuse(kept);
    if (this.isRehearsal) return { ...intent, outcome: 'planned' };

    let prepared, gauge;
    try {
      const context = { ...this.#workplace, snapshot: confirmed.snapshot };
      gauge = watch && (await gaugeSignal(watch, intent.action, context));
      prepared = await prepare(confirmed.step, context);
    } catch (error) {
      return failed(intent, messageOf(error));
    }
    if ('refused' in prepared) return refuse(prepared.refused);

    await this.#workplace.journal.write({ event: 'before', intent, record: prepared.record });
    const outcome = await this.#perform(intent, prepared.perform, gauge);
    await this.#workplace.journal.write({ event: 'after', outcome });
    if (watch) await this.measure();
    return outcome;
  }

  /** Takes the second reading of every step that has been done since the last call. */
  async measure(): Promise<void> {
    const { progress, stop, journal } = this.#workplace;
    const settleBy = performance.now() + SETTLE_MS;
    const pending = [...this.#unmeasured];
    this.#unmeasured.clear();
    if (pending.length > 0) progress('Measuring what was freed');
    const unmeasured = (error: unknown): Partial<Outcome> => ({ remains: `not measured: ${messageOf(error)}` });
    await pMap(
      pending,
      async ([outcome, performed]) => {
        Object.assign(outcome, await performed.measure(stop.aborted ? 0 : settleBy).catch(unmeasured));
        await journal.write({ event: 'measured', outcome });
      },
      { concurrency: PARALLEL_READS },
    );
  }

  async #perform(
    intent: Intent,
    perform: () => Promise<Performed | Refusal>,
    gauge = (performed: Performed) => performed,
  ): Promise<Outcome> {
    const { signal, stop, lock } = this.#workplace;
    const lost = lock.whyLost();
    if (lost !== undefined) return skipped(intent, lost);
    try {
      const result = await perform();
      if ('refused' in result) return skipped(intent, result.refused);
      const outcome: Outcome = { ...intent, outcome: 'done' };
      this.#unmeasured.set(outcome, gauge(result));
      return outcome;
    } catch (error) {
      return failed(
        intent,
        signal.aborted ? `abandoned (${messageOf(stop.reason)}); it may have taken effect` : messageOf(error),
      );
    }
  }
}

export function isPermitted({ risk, action }: Pick<Intent, 'risk' | 'action'>, { allow }: Mandate): boolean {
  return risk === 'safe' || allow.includes('disruptive') || allow.includes(action);
}

export function skipped(intent: Intent, reason: string): Outcome {
  return { ...intent, outcome: 'skipped', reason };
}

function failed(intent: Intent, reason: string): Outcome {
  return { ...intent, outcome: 'failed', reason };
}
