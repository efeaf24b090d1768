import type { Subject } from '../core/finding.ts';
import type { Held } from '../core/held.ts';
import type { Outcome } from '../core/outcome.ts';
import type { Stamp, Touched } from '../core/past.ts';
import type { PastAction } from '../core/report.ts';
import type { Right } from '../core/right.ts';
import type { Step } from '../core/step.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import type { ReadContext } from '../evidence/source.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import type { Bulk } from './bulk/index.ts';

export interface ActionContext<OwnParts = unknown> extends Pick<ReadContext, 'api' | 'host' | 'signal' | 'now'> {
  /** The reading that this batch was confirmed by. A large batch of deletes keeps only the part `kubelet` of it. */
  snapshot: Snapshot<OwnParts>;
  /** Set for the deletes of a large batch. */
  bulk?: Bulk;
  /** In a large batch, the step's object as the keep guard read it. The delete's preconditions must hold it to that. */
  body?: ApiObject;
  /** As the journal will have this step. */
  stamp?: Stamp;
}

export type Measurement = {
  freed: Held;
  /** The change was accepted, and did not come about. The step has then failed, for this reason. */
  unfinished?: string;
} & Pick<Outcome, 'detail' | 'remains' | 'left' | 'reading'>;

/** The world is no longer as the rule saw it. Nothing was changed. */
export interface Refusal {
  refused: string;
}

export interface Performed {
  /**
   * The second reading. It is taken after the rest of the batch, and may wait for what is still going away
   * until `settleBy`, by `performance.now`.
   */
  measure: (settleBy: number) => Promise<Measurement>;
  /** An object besides the step's own whose Events should tell of it. */
  alsoTouched?: Touched;
}

export interface Prepared {
  /** Written to the journal before the change: the whole body of an API object that is about to go. */
  record?: unknown;
  /** Makes the change, or throws. A precondition that the server turns down is a refusal. */
  perform: () => Promise<Performed | Refusal>;
}

/** Reads again whatever the step's decision rested on, and changes nothing. If it throws, the step has failed. */
export type Prepare<Kind extends Step, OwnParts = unknown> = (
  step: Kind,
  context: ActionContext<OwnParts>,
) => Promise<Prepared | Refusal>;

/** What is known of an action that is to be undone. */
export interface Undoing {
  action: PastAction;
  /** From this machine's journal. Without it, `action` may be a report object's word, which proves nothing. */
  record?: unknown;
  /** When it was last heard of. */
  endedAt: number;
  /** Undefined when the journal does not say. */
  isThisCluster?: boolean;
}

export interface ReverseStep extends Step {
  /** What the config's exclusions are held against. */
  subject: Subject;
}

/** It changes nothing, and leaves the guards to the step's action. */
export type PlanReverse<Kind extends ReverseStep = ReverseStep> = (
  past: Undoing,
  context: ActionContext,
) => Kind | Refusal | Promise<Kind | Refusal>;

/** How `bilge undo` takes an action back. */
export interface Reverse {
  action: Action;
  /** Unset: whichever rule took it. */
  onlyFor?: string;
  /**
   * It leaves a mark on the object, so its reverse needs no journal, and this party's report may say where to look. A node
   * can only point at itself.
   */
  markedBy?: 'controller' | 'node';
  load: () => Promise<PlanReverse>;
}

/** It takes the node's lock, and goes on where the journal cannot be written: a full disk may be what it is there to end. */
interface OnNode {
  changes: 'node';
}

/** Preconditions guard it, so as a remedy it takes no lock. */
interface InCluster {
  changes: 'cluster';
  /** An object goes or is altered, so it stays as it is where the journal cannot keep its body. */
  needsJournal: boolean;
  /**
   * `throttled`: it changes API objects and nothing else, so after a 429 it can begin again. `in-bulk`: besides, it
   * concerns one object and depends on no other step, so many run side by side.
   */
  runs: 'once' | 'throttled' | 'in-bulk';
  /** Those that it takes besides the shared sources'. The chart grants them to a controller that may run it. */
  rights: readonly Right[];
}

type Facts = (OnNode | InCluster) & {
  /** How long a signal may take to begin to rise. A runtime frees space a moment after it answers; a kubelet, some seconds. */
  freesWithinMs?: number;
  /** Unset: it cannot be undone. */
  reverse?: Reverse;
};

/** Only the engine calls `prepare`. */
export type Action = Facts & { name: string; prepare: Prepare<Step> };

/** Its code, with its guards, is loaded when it first runs. */
export function defineAction<Kind extends Step>({
  load,
  ...facts
}: Facts & { name: Kind['action']; load: () => Promise<Prepare<Kind>> }): Action {
  return { ...facts, prepare: async (step, context) => (await load())(step as Kind, context) };
}
