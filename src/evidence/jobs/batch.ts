import type { Meta } from '../../core/object.ts';

export interface CronJob extends Meta {
  schedule: string;
  timeZone?: string;
  concurrency: 'Allow' | 'Forbid' | 'Replace';
  suspended: boolean;
  /** A digest of the pod template, comparable with its Jobs'. */
  template: string;
  lastSucceededAt?: number;
  lastScheduledAt?: number;
  startingDeadlineMs?: number;
  /** The Jobs that its controller takes to be running. Unset in a snapshot that did not keep them. */
  active?: { name: string; uid: string }[];
  /** When its spec was last written. Unset if it has changed and no time is recorded, as in most dumps. */
  changedAt?: number;
  /** What would undo a change made in the cluster: "Argo CD application shop". */
  deployedBy?: string;
}

interface Outcome {
  at: number;
  succeeded: boolean;
  /** It failed by its activeDeadlineSeconds. */
  isCutShort?: true;
}

export interface Job extends Meta {
  /** Unset for a Job that was started by hand. */
  scheduledAt?: number;
  template: string;
  deadlineMs?: number;
  suspended: boolean;
  /** The controller that has taken it over from Kubernetes' own. */
  managedBy?: string;
  finished?: Outcome;
  /**
   * Its outcome is settled, as by its deadline, but it has not finished. From Kubernetes 1.31 it does so only once all
   * its pods have ended. Until then its CronJob counts it as active, and no TTL or history limit applies.
   */
  ending?: Outcome;
  activePods: number;
  /** Its status counts a pod that is ready, has ended or is ending. */
  hasHistory: boolean;
  /** Its spec has changed. Suspending a Job or scaling it down deletes pods without counting them. */
  edited: boolean;
  /** Its podFailurePolicy lets pods fail without being counted. */
  ignoresFailures: boolean;
}

/** A finished Job that nothing will collect. */
export interface OldJob extends Meta {
  finishedAt: number;
  succeeded: boolean;
  /** What may run it again once it is deleted: "Argo CD application shop". */
  deployedBy?: string;
}
