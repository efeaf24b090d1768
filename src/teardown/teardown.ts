// What teardown reads, and the steps that it plans.
import type { Holder } from '../core/node/holder.ts';
import type { TreeSurvey } from '../core/node/kubelet-tree.ts';
import type { LoopDevice } from '../core/node/loop.ts';
import type { Mount } from '../core/node/mount.ts';
import type { Step } from '../core/step.ts';
import type { ProcessCensus } from '../platform/linux/pod-processes.ts';

/** What one teardown leaves for the next. Like the mounts that they tell of, these go at a reboot. */
export const DETACH_RECORDS = '/run/bilge/teardown/detached';

export interface TeardownParts {
  services: KubeletServices;
  'pod-processes': ProcessCensus;
  'loop-devices': LoopDevice[];
  'node-files': NodeFiles;
  'crio-mounts': CrioMounts;
  'detached-mounts': DetachedMount[];
}

/** Whether a kubelet runs here now, or is about to, and what would have to be stopped for it not to. */
export interface KubeletServices {
  pid?: number;
  /** The systemd units that run or restart it, and are not yet stopped. */
  units: string[];
}

/** Paths in the storage that CRI-O shares with Podman. */
export interface CrioMounts {
  own: string[];
  /** No record says whose these are: containers' shared memory, and images. */
  unclaimed: string[];
}

/** What was known of a mount before it left the table, since nothing can be traced to it afterwards. */
export interface DetachRecord {
  mount: Pick<Mount, 'id' | 'device' | 'path' | 'type'>;
  /** Its own, and those of its copies in its holders' namespaces. */
  mountIds: number[];
  holders: Holder[];
  unsentBytes: number;
  /** Set for a pod's tmpfs. */
  memoryBytes?: number;
}

export interface DetachedMount {
  device: string;
  /** Unset for an NFS filesystem that teardown did not detach. */
  record?: DetachRecord;
  holders: Holder[];
}

export interface NodeFiles {
  /** False for a given root that nothing shows to be a kubelet's. */
  isKubeletRoot: boolean;
  /** Where the kubelet root seems to be, when `--kubelet-root` names another folder. */
  rival?: { sign: string; isInUse: boolean };
  root: TreeSurvey;
  /** Set when a kubelet on a moved root has left its certificates or sockets in the default one. */
  annex?: { folder: string; names: string[] };
  /** Entries that are the kubelet's in folders outside its root: logs, and a kubeconfig that is useless without it. */
  elsewhere: { folder: string; names: string[] }[];
}

/** Stops the kubelet's service, or a container's scope. */
export interface StopServiceStep extends Step {
  action: 'stop-service' | 'stop-scope';
  unit: string;
  graceMs: number;
}

/** Its identity is the container's id. */
export interface StopContainerStep extends Step {
  action: 'stop-container';
  podUid: string;
  graceMs: number;
}

/** Its identity is the sandbox's id. */
export interface RemoveSandboxStep extends Step {
  action: 'remove-sandbox';
  podUid: string;
}

interface VolumeStep extends Step {
  /** The kubelet root, then its aliases. */
  roots: string[];
  /** The containers and sandboxes that a later stage stops. Any other that runs could not be stopped. */
  stopsLater: string[];
}

export interface DetachLoopStep extends VolumeStep {
  action: 'detach-loop';
  loop: LoopDevice;
}

export interface ReleaseMountStep extends VolumeStep {
  action: 'release-mount';
  path: string;
  mayForceNetwork: boolean;
}

export interface RemoveFilesStep extends Step {
  action: 'remove-files';
  folder: string;
  names: string[];
}

/** Its identity is the kubelet root. */
export interface EmptyRootStep extends Step {
  action: 'empty-root';
  /** The only entries to look at. */
  names?: string[];
}

export type TeardownStep =
  | StopServiceStep
  | StopContainerStep
  | RemoveSandboxStep
  | DetachLoopStep
  | ReleaseMountStep
  | RemoveFilesStep
  | EmptyRootStep;
