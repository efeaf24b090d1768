import type { VanishedPodKeep } from './keep.ts';
import type { ObjectRef } from './object.ts';

/** One change that a remedy or a plan asks for. Steps are data: only the executor turns them into calls. */
export interface Step {
  /** The action that carries it out. Its own type of step has the rest of what it needs. */
  action: string;
  risk: 'safe' | 'disruptive';
  /** What a reader is shown: "Job default/hello-29000000", or a path. */
  target: string;
  /** What a saved plan names: the object's UID, or a path that holds its pod's UID. */
  identity: string;
  /** Anything else that the reader should know about this step, such as the scheduled time that it drops. */
  detail?: string;
  /** How long it waits for something to stop. */
  graceMs?: number;
  /** Where the executor looks for the keep annotation: on the object, its owners, and the namespace. */
  keep: { object?: ObjectRef; since: number } & Partial<VanishedPodKeep>;
}

/** The name of a leak's action, and also the one thing that `teardown` must be allowed. */
export const FORCE_UNMOUNT = 'force-unmount';
