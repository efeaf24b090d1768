import type { TreeSurvey } from './kubelet-tree.ts';
import type { Mount, MountTable } from './mount.ts';

/** The processes of one container, as /proc shows them whether or not the runtime answers. */
export interface ContainerProcesses {
  podUid: string;
  containerId: string;
  /** Its scope, under the systemd cgroup driver. */
  unit?: string;
  pid: number;
  command: string;
  /** It has /dev/fuse open, so others may be writing through it. */
  servesFuse: boolean;
  hostNetwork: boolean;
}

export interface ProcessCensus {
  containers: ContainerProcesses[];
  /** The network namespaces, as `net:[inode]`, that hold a process which is no pod's. */
  foreignNetworks: string[];
}

export interface LoopDevice {
  device: string;
  file: string;
}

export interface NodeFiles {
  /** False when nothing in the root is of a kubelet's making alone. */
  isKubeletRoot: boolean;
  root: TreeSurvey;
  /** Entries that are the kubelet's in folders outside its root: logs, and a kubeconfig that is useless without it. */
  elsewhere: { folder: string; names: string[] }[];
}

export interface TeardownParts {
  'pod-processes': ProcessCensus;
  'loop-devices': LoopDevice[];
  'node-files': NodeFiles;
}

const RUNTIME_MOUNT =
  /\/io\.containerd\.(runtime\.v\d\.\w+\/k8s\.io\/[0-9a-f]{64}\/rootfs|grpc\.v1\.cri\/sandboxes\/[0-9a-f]{64}\/shm)(\/|$)/;
const POD_NETWORK = /^\/(var\/)?run\/netns\/cni-[0-9a-f-]{36}$/;

/**
 * Whether a path is inside a pod's or a plugin's folder, under the root or an alias of it. The root's own mount, a
 * disk given to `pods`, and whatever an operator mounted beside them are not.
 */
export function isKubeletPath(roots: readonly string[], path: string): boolean {
  return roots.some(
    (root) => path.startsWith(`${root}/`) && /^(pods|plugins)\/[^/]+\/./s.test(path.slice(root.length + 1)),
  );
}

/** Docker keeps its containers in another containerd namespace, and its networks in another folder. */
export function isRuntimeMount({ path, root }: Mount, { foreignNetworks }: ProcessCensus): boolean {
  return RUNTIME_MOUNT.test(path) || (POD_NETWORK.test(path) && !foreignNetworks.includes(root));
}

/** The chosen mounts that are not inside or on top of another chosen one, one a path. */
export function outermost(table: MountTable, isChosen: (mount: Mount) => boolean): Mount[] {
  const tops = table.all.filter((mount) => {
    const parent = table.parentOf(mount);
    return isChosen(mount) && !(parent && isChosen(parent));
  });
  return [...new Map(tops.map((mount) => [mount.path, mount])).values()];
}
