import type { StepBase } from './step-base.ts';
import type { LoopDevice } from './teardown.ts';

/** Stops the kubelet's service, or a container's scope. */
export interface StopServiceStep extends StepBase {
  action: 'stop-service' | 'stop-scope';
  unit: string;
  graceMs: number;
}

/** Its identity is the container's id. */
export interface StopContainerStep extends StepBase {
  action: 'stop-container';
  podUid: string;
  graceMs: number;
}

/** Its identity is the sandbox's id. */
export interface RemoveSandboxStep extends StepBase {
  action: 'remove-sandbox';
  podUid: string;
}

export interface DetachLoopStep extends StepBase {
  action: 'detach-loop';
  loop: LoopDevice;
}

export interface ReleaseMountStep extends StepBase {
  action: 'release-mount';
  path: string;
  /** The kubelet root, then its aliases. */
  roots: string[];
  mayForceNetwork: boolean;
}

export interface RemoveFilesStep extends StepBase {
  action: 'remove-files';
  folder: string;
  names: string[];
}

/** Its identity is the kubelet root. */
export interface EmptyRootStep extends StepBase {
  action: 'empty-root';
}

export type TeardownStep =
  | StopServiceStep
  | StopContainerStep
  | RemoveSandboxStep
  | DetachLoopStep
  | ReleaseMountStep
  | RemoveFilesStep
  | EmptyRootStep;
