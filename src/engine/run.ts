// One step's way through the guards, the journal and the second reading.
import pMap from 'p-map';
import type { ActionContext, Measurement, Performed, Prepared, Refusal } from '../actions/action.ts';
import type { Bulk } from '../actions/bulk/index.ts';
import { keepGuard } from '../actions/keep-guard.ts';
import { HAS_CHANGED } from '../actions/objects/api-object.ts';
import { messageOf } from '../core/errors.ts';
import type { ObjectRef } from '../core/object.ts';
import { unpermitted, type Intent, type Outcome } from '../core/outcome.ts';
import type { Actor, Stamp } from '../core/past.ts';
import type { OnProgress } from '../core/progress.ts';
import type { Signal } from '../core/signal.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import { Throttle, Throttled } from '../platform/kube/throttle.ts';
import { actionOf, isThrottled, runsInBulk } from './actions.ts';
import type { Assessment } from './assess.ts';
import { Budget, type Allowance } from './budget.ts';
import type { Journal } from './journal.ts';
import type { NodeLock } from './lock.ts';
import { Pacer, throttled } from './pace.ts';
import { gaugeSignal } from './signal-gauge.ts';
import { stampOf, touchedBy, type Confirmed } from './stamp.ts';

/** What the operator permits. */
export interface Permissions extends Allowance {
  yes: boolean;
  allow: readonly string[];
}

export interface RunEnvironment extends Omit<ActionContext, 'snapshot' | 'bulk' | 'body' | 'stamp'> {
  /** A new reading. With a focus it is consistent, and covers only what that intent's rule needs. */
  observe: (focus?: Intent) => Promise<Assessment>;
  /** Once this is aborted no step starts. `signal`, which abandons the current one, follows a little later. */
  stop: AbortSignal;
  journal: Journal;
  /** Never rejects. It is first asked when a step is about to be checked. */
  actor?: () => Promise<Actor>;
  lock: NodeLock;
  progress: OnProgress;
}

/** What the steps that were planned together share. */
interface Batch {
  watch?: Signal;
  bulk?: Bulk;
  /** The findings of which a step has failed. Unset where no step depends on another. */
  failed?: Set<string>;
}

/** A step that has passed its checks. */
interface Checked extends Prepared {
  /** Throws `Throttled` if the run has been paused since those began. */
  requireFresh?: () => void;
  stamp?: Stamp;
  gauge?: (performed: Performed) => Performed;
}

const PUT_OFF = 'put off: the API server has too many requests';
const EARLIER_FAILED = 'an earlier step of this finding failed';

/** How long a second reading waits for what is still going away. */
const SETTLE_MS = 45_000;
export const PARALLEL_READS = 8;

export class Run {
  readonly outcomes: Outcome[] = [];
  readonly budget: Budget;
  readonly throttle: Throttle;
  /** The environment, with its requests under the throttle. */
  readonly governed: RunEnvironment;
  readonly #permissions: Permissions;
  readonly #environment: RunEnvironment;
  readonly #pacer: Pacer;
  readonly #whyKept: ReturnType<typeof keepGuard>;
  readonly #unmeasured = new Map<Outcome, Performed>();

  constructor(permissions: Permissions, environment: RunEnvironment) {
    this.#permissions = permissions;
    this.#environment = environment;
    this.budget = new Budget(permissions);
    this.throttle = new Throttle(environment.progress);
    this.governed = { ...environment, api: () => throttled(environment.api(), this.throttle) };
    this.#pacer = new Pacer(environment.stop);
    this.#whyKept = keepGuard(this.governed);
  }

  get isRehearsal(): boolean {
    return !this.#permissions.yes;
  }

  permits(step: Pick<Intent, 'risk' | 'action'>): boolean {
    return isPermitted(step, this.#permissions);
  }

  record(outcomes: (Outcome | undefined)[]): void {
    for (const outcome of outcomes) if (outcome) this.outcomes.push(outcome);
  }

  /**
   * Takes one intent through every guard and, under `--yes`, carries it out. `confirm` gives its step and the reading
   * that it rests on, and is called only if the step may go ahead. Undefined when the cap turns it away.
   */
  async attempt(
    planned: Intent,
    confirm: () => Promise<Confirmed | Refusal>,
    batch: Batch,
  ): Promise<Outcome | undefined> {
    if (batch.failed?.has(planned.finding)) return skipped(planned, EARLIER_FAILED);
    if (!isPermitted(planned, this.#permissions)) return unpermitted(planned);
    if (!this.budget.take()) return undefined;

    const confirmed = await confirm();
    // A saved plan's words are its editor's. The journal and the report say what is really done.
    const intent = 'step' in confirmed ? { ...planned, target: confirmed.step.target } : planned;
    const result = await this.#carryOut(intent, confirmed, batch);
    if ('refused' in result) {
      this.budget.giveBack();
      return skipped(intent, result.refused);
    }
    if (result.outcome === 'failed') batch.failed?.add(intent.finding);
    else this.throttle.passed();
    if (batch.watch) await this.measure();
    return result;
  }

  /** Takes the second reading of every step that has been done since the last call. */
  async measure(): Promise<void> {
    const { progress, stop, journal } = this.#environment;
    const settleBy = performance.now() + SETTLE_MS;
    const pending = [...this.#unmeasured];
    this.#unmeasured.clear();
    let done = 0;
    const tell = (): void =>
      progress('Measuring what was freed', { done, total: pending.length, unit: 'steps', until: settleBy });
    if (pending.length > 0) tell();
    const unmeasured = (error: unknown): Partial<Measurement> => ({ remains: `not measured: ${messageOf(error)}` });
    await pMap(
      pending,
      async ([outcome, performed]) => {
        const { unfinished, ...measured } = await performed.measure(stop.aborted ? 0 : settleBy).catch(unmeasured);
        Object.assign(outcome, measured, unfinished !== undefined && { outcome: 'failed', reason: unfinished });
        await journal.write({ event: 'measured', outcome });
        done++;
        tell();
      },
      { concurrency: PARALLEL_READS },
    );
  }

  /** Only a step that can begin again goes under the throttle. Any other must not stop halfway for a pause. */
  async #carryOut(intent: Intent, confirmed: Confirmed | Refusal, batch: Batch): Promise<Outcome | Refusal> {
    if ('refused' in confirmed) return this.#whyHalted(intent, batch) ?? confirmed;
    if (!isThrottled(intent)) return this.#try(intent, confirmed, batch);
    const attempt = (): Promise<Outcome | Refusal> =>
      this.#pacer.repeat(this.throttle, () => this.#try(intent, confirmed, batch, this.throttle));
    const isListed = batch.bulk?.bodies.isListed(intent.identity) === true;
    const result = await attempt();
    // Its batch may have been listed minutes ago, so it gets a second try, in which it is read by itself.
    return isListed && ('refused' in result || result.reason === HAS_CHANGED) ? attempt() : result;
  }

  /** Check, record, change, record. If it throws `Throttled`, nothing has been changed. */
  async #try(intent: Intent, confirmed: Confirmed, batch: Batch, throttle?: Throttle): Promise<Outcome | Refusal> {
    const { journal, stop } = this.#environment;
    let checked;
    try {
      checked = await this.#check(intent, confirmed, batch, throttle);
    } catch (error) {
      if (error instanceof Throttled) throw error;
      return throttle && stop.aborted ? { refused: messageOf(stop.reason) } : failed(intent, messageOf(error));
    }
    if (!('perform' in checked)) return checked;

    const { stamp, record } = checked;
    const unrecorded = await journal.write({ event: 'before', intent, stamp, record });
    // While it was checked and recorded, the run may have been stopped, or a step beside it may have failed.
    const action = actionOf(intent);
    const losesObject = action.changes === 'cluster' && action.needsJournal;
    const halted = losesObject ? (unrecorded ?? this.#whyHalted(intent, batch)) : undefined;
    if (halted) {
      await journal.write({ event: 'after', outcome: skipped(intent, halted.refused) });
      return halted;
    }

    const outcome = await this.#change(intent, checked).catch(async (error: unknown) => {
      if (error instanceof Throttled) await journal.write({ event: 'after', outcome: skipped(intent, PUT_OFF) });
      throw error;
    });
    if (stamp) {
      const touched = [...touchedBy(confirmed.step, record, stamp), this.#unmeasured.get(outcome)?.alsoTouched ?? []];
      Object.assign(outcome, { stamp, touched: touched.flat() });
    }
    // The steps beside it must not wait for the journal to learn of this.
    if (outcome.outcome === 'failed') batch.failed?.add(intent.finding);
    await journal.write({ event: 'after', outcome });
    return outcome;
  }

  /** Waits for the step's turn, and only then reads what it rests on. A rehearsal ends here. */
  async #check(
    intent: Intent,
    confirmed: Confirmed,
    batch: Batch,
    throttle?: Throttle,
  ): Promise<Checked | Outcome | Refusal> {
    const { step, snapshot, undoes } = confirmed;
    const actor = this.isRehearsal ? undefined : await this.#environment.actor?.();
    const bulk = runsInBulk(step) ? batch.bulk : undefined;
    if (!this.isRehearsal) await this.#pacer.turn(this.budget.gapMs(bulk !== undefined), throttle);
    const requireFresh = throttle?.checkpoint();
    const halted = this.#whyHalted(intent, batch);
    if (halted) return halted;

    let body: ApiObject | undefined;
    const readOwn = async (ref: ObjectRef): Promise<typeof body> => (body = await bulk?.bodies.read(ref));
    const kept = await this.#whyKept(step, bulk && !this.isRehearsal ? readOwn : undefined);
    if (!this.isRehearsal) requireFresh?.();
    if (kept !== undefined) return { refused: kept };
    // No rule has judged an undo's step, so its plan would mean nothing without the action's own guards.
    if (this.isRehearsal && undoes === undefined) return { ...intent, outcome: 'planned' };

    const stamp = actor && stampOf(intent, confirmed, actor, this.#environment.now());
    const context = { ...(throttle ? this.governed : this.#environment), snapshot, bulk, body, stamp };
    const gauge = batch.watch && (await gaugeSignal(batch.watch, actionOf(step), context));
    const prepared = await actionOf(step).prepare(step, context);
    if ('refused' in prepared) return prepared;
    return this.isRehearsal ? { ...intent, outcome: 'planned' } : { ...prepared, requireFresh, stamp, gauge };
  }

  async #change(intent: Intent, { requireFresh, perform, gauge }: Checked): Promise<Outcome> {
    const { signal, stop, lock } = this.#environment;
    requireFresh?.();
    const lost = stop.aborted ? messageOf(stop.reason) : lock.whyLost();
    if (lost !== undefined) return skipped(intent, lost);
    try {
      const sentAt = performance.now();
      const result = await perform();
      this.budget.answered(performance.now() - sentAt);
      if ('refused' in result) return skipped(intent, result.refused);
      const outcome: Outcome = { ...intent, outcome: 'done' };
      this.#unmeasured.set(outcome, { ...result, ...gauge?.(result) });
      return outcome;
    } catch (error) {
      if (error instanceof Throttled) throw error;
      const abandoned = `abandoned (${messageOf(stop.reason)}); it may have taken effect`;
      return failed(intent, signal.aborted ? abandoned : messageOf(error));
    }
  }

  #whyHalted({ finding }: Intent, { failed }: Batch): Refusal | undefined {
    const { stop } = this.#environment;
    if (stop.aborted) return { refused: messageOf(stop.reason) };
    return failed?.has(finding) ? { refused: EARLIER_FAILED } : undefined;
  }
}

export function isPermitted({ risk, action }: Pick<Intent, 'risk' | 'action'>, { allow }: Permissions): boolean {
  return risk === 'safe' || allow.includes('disruptive') || allow.includes(action);
}

function skipped(intent: Intent, reason: string): Outcome {
  return { ...intent, outcome: 'skipped', reason };
}

function failed(intent: Intent, reason: string): Outcome {
  return { ...intent, outcome: 'failed', reason };
}
