import type { ObjectRef } from './object.ts';

/** One change that a remedy asks for. Steps are data: only the executor turns them into calls. */
interface StepBase {
  risk: 'safe' | 'disruptive';
  /** What a reader is shown: "Job default/hello-29000000", or a path. */
  target: string;
  /** What a saved plan names: the object's UID, or a path that holds its pod's UID. */
  identity: string;
  /** Anything else that the reader should know about this step, such as the scheduled time that it drops. */
  detail?: string;
  /** Where the executor looks for the keep annotation: on the object, its owners, and the namespace. */
  keep: { object?: ObjectRef; namespace?: string; since: number };
}

export interface DeleteJobStep extends StepBase {
  action: 'delete-job';
  job: ObjectRef;
}

export interface SuspendCronJobStep extends StepBase {
  action: 'suspend-cronjob';
  cronJob: ObjectRef;
  /** The digest of the pod template whose runs pile up. */
  template: string;
}

export interface EvictPodStep extends StepBase {
  action: 'evict-pod';
  pod: ObjectRef;
  /** What its memory volumes must hold to be the cause, when its status alone does not show that they are. */
  fullBytes: number;
}

/** A pod's volume as the rule saw it. */
export interface VolumeTarget {
  podUid: string;
  path: string;
  /** `major:minor`: another filesystem that has been mounted there since is not the one that was judged. */
  device: string;
}

export interface UnmountStep extends StepBase {
  action: 'unmount';
  volume: VolumeTarget;
}

export interface DetachMountStep extends StepBase {
  action: 'detach-mount';
  volume: VolumeTarget;
}

export interface EmptyAndDetachStep extends StepBase {
  action: 'empty-and-detach';
  volume: VolumeTarget;
}

export type Step =
  DeleteJobStep | SuspendCronJobStep | EvictPodStep | UnmountStep | DetachMountStep | EmptyAndDetachStep;

export type ActionName = Step['action'];

export const ACTION_NAMES = [
  'delete-job',
  'suspend-cronjob',
  'evict-pod',
  'unmount',
  'detach-mount',
  'empty-and-detach',
] as const satisfies readonly ActionName[];
