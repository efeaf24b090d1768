// Which of a node's mounts, loop devices and containers are Kubernetes', and what each depends on.
import { isServed } from '../core/node/filesystem.ts';
import type { LoopDevice } from '../core/node/loop.ts';
import { indexMounts, isWithin, type Mount, type MountTable } from '../core/node/mount.ts';
import { aliasesOf } from '../core/node/propagation.ts';
import { podMountPoint } from '../evidence/mounts/pod-mount.ts';
import type { Parts, Snapshot } from '../evidence/snapshot.ts';
import type { ContainerProcesses, ProcessCensus } from '../platform/linux/pod-processes.ts';
import type { CrioMounts, TeardownParts } from './teardown.ts';

const ESSENTIAL = ['kubelet', 'services', 'mounts', 'pod-processes'] as const;
const LOCAL_PLUGINS = new Set(['empty-dir', 'secret', 'configmap', 'projected', 'downward-api', 'local-volume']);
/** A container's root; and a sandbox's shared memory, pinned user namespace and image volumes. */
const RUNTIME_MOUNT =
  /\/io\.containerd\.(runtime\.v\d\.\w+\/k8s\.io\/[0-9a-f]{64}\/rootfs|grpc\.v1\.cri\/(sandboxes|image-volumes)\/[0-9a-f]{64}\/[^/]+)(\/|$)/;
/** The second place is that of containerd's `netns_mounts_under_state_dir`. */
const POD_NETWORK = /(^\/(var\/)?run|\/io\.containerd\.grpc\.v1\.cri)\/netns\/cni-[0-9a-f-]{36}$/;
const CRIO_NAMESPACE = /^((?:\/var)?\/run)\/(net|ipc|uts|user|pid)ns\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;

type TeardownEvidence = Pick<Parts & TeardownParts, (typeof ESSENTIAL)[number]> & Partial<Parts & TeardownParts>;

/** What is Kubernetes' on this node. */
export interface Stock {
  parts: TeardownEvidence;
  table: MountTable;
  /** The kubelet root, then its aliases. */
  roots: string[];
  /** The outermost mounts under the root itself. */
  volumes: Mount[];
  /** The runtime's, and those under an alias of the root that did not go with their originals. */
  others: Mount[];
  chains: LoopChain[];
}

/** A volume can be a filesystem in a file that lies on another volume, with a loop device between them. */
export interface LoopChain {
  loop: LoopDevice;
  /** The volumes that are mounted from it. */
  above: Mount[];
  /** Those that hold its file. Force on any mount of a served filesystem hits them all, so each of those counts. */
  below: Mount[];
}

/** What a mount depends on: a file server, a driver that may speak to a pod, or nothing. */
export type Dependence = 'server' | 'driver' | 'none';

export function takeStock({ parts }: Snapshot<TeardownParts>): Stock | undefined {
  if (ESSENTIAL.some((name) => parts[name] === undefined)) return undefined;
  const evidence = parts as TeardownEvidence;
  const table = indexMounts(evidence.mounts);
  const roots = aliasesOf(table, evidence.kubelet.root);
  const isVolume = ({ path }: Mount): boolean => isKubeletPath([evidence.kubelet.root], path);
  const isRuntimes = runtimeMountTest(table, evidence['pod-processes'], evidence['crio-mounts']);
  const isOurs = (mount: Mount): boolean => isKubeletPath(roots, mount.path) || isRuntimes(mount);
  const tops = outermost(table, isOurs);
  const volumes = tops.filter(isVolume);
  const twins = new Set(
    volumes.flatMap(({ path }) => roots.map((root) => root + path.slice(evidence.kubelet.root.length))),
  );
  const others = tops.filter(({ path }) => !twins.has(path));
  const chains = chainsOf(evidence['loop-devices'] ?? [], volumes, table, roots);
  return { parts: evidence, table, roots, volumes, others, chains };
}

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
export function runtimeMountTest(
  table: MountTable,
  { foreignNetworks }: ProcessCensus,
  crio?: CrioMounts,
): (mount: Mount) => boolean {
  const own = new Set(crio?.own);
  return (mount) =>
    RUNTIME_MOUNT.test(mount.path) ||
    own.has(mount.path) ||
    isCrioNamespace(mount, table) ||
    (POD_NETWORK.test(mount.path) && !foreignNetworks.includes(mount.root));
}

/**
 * CRI-O pins a pod's namespaces under one UUID, even those that are the host's. Anyone may name a network so, which
 * counts only beside the others.
 */
function isCrioNamespace({ path, type }: Mount, table: MountTable): boolean {
  const [, run = '', kind, id = ''] = CRIO_NAMESPACE.exec(path) ?? [];
  if (kind === undefined || type !== 'nsfs') return false;
  return kind !== 'net' || ['ipc', 'uts'].some((other) => table.at(`${run}/${other}ns/${id}`).length > 0);
}

/** The types of filesystem that are mounted on a path and inside it. */
export function typesAt(table: MountTable, path: string): string {
  return [...new Set([...table.at(path), ...table.inside(path)].map(({ type }) => type))].join(', ');
}

/** The chosen mounts that are not inside or on top of another chosen one, one a path. */
function outermost(table: MountTable, isChosen: (mount: Mount) => boolean): Mount[] {
  const tops = table.all.filter((mount) => {
    const parent = table.parentOf(mount);
    return isChosen(mount) && !(parent && isChosen(parent));
  });
  return [...new Map(tops.map((mount) => [mount.path, mount])).values()];
}

function chainsOf(loops: LoopDevice[], volumes: Mount[], table: MountTable, roots: string[]): LoopChain[] {
  const [root = ''] = roots;
  const having = (test: (mount: Mount) => boolean): Mount[] =>
    volumes.filter(({ path }) => [...table.at(path), ...table.inside(path)].some(test));
  return loops.map((loop) => {
    const alias = roots.find((each) => isWithin(loop.file, each)) ?? root;
    const file = root + loop.file.slice(alias.length);
    const served = table.all.filter((mount) => isServed(mount) && isWithin(file, mount.path));
    // A raw block volume is a bind of the device's own file.
    const node = loop.device.replace(/^\/dev/, '');
    return {
      loop,
      above: having(
        (mount) => loop.numbers.includes(mount.device) || (/tmpfs$/.test(mount.type) && mount.root === node),
      ),
      below: having((mount) => isWithin(file, mount.path) || served.some(({ device }) => device === mount.device)),
    };
  });
}

/** A loop device depends on the server of its file, if there is one. */
export function dependenceOfLoop(chain: LoopChain, stock: Stock): Dependence {
  const rest = { ...stock, chains: stock.chains.filter((other) => other !== chain) };
  return chain.below.some((mount) => dependenceOf(mount, rest) === 'server') ? 'server' : 'driver';
}

export function dependenceOf(mount: Mount, stock: Stock): Dependence {
  const { parts, table, chains } = stock;
  if (table.at(mount.path).some(isServed)) return 'server';
  const chain = chains.find(({ above }) => above.includes(mount));
  if (chain) return dependenceOfLoop(chain, stock);
  const point = podMountPoint(parts.kubelet.root, mount.path);
  if (!point) return mount.path.startsWith(`${parts.kubelet.root}/plugins/`) ? 'driver' : 'none';
  // A subPath is a bind of one of these, and has to go for that one to be released.
  const volumes =
    point.plugin === undefined
      ? table.onDevice(mount.device).flatMap(({ path }) => podMountPoint(parts.kubelet.root, path) ?? [])
      : [point];
  return volumes.some(
    ({ plugin, podUid }) => podUid === point.podUid && plugin !== undefined && !LOCAL_PLUGINS.has(plugin),
  )
    ? 'driver'
    : 'none';
}

/** The pod that a path under the root belongs to: by its folder, or as the one that a raw block volume is published to. */
export function podOfPath(roots: readonly string[], path: string): string | undefined {
  const root = roots.find((each) => path.startsWith(`${each}/`));
  const below = root === undefined ? '' : path.slice(root.length + 1);
  const [, folder, published] =
    /^pods\/([^/]+)\/|^plugins\/.*\/volumeDevices\/.*\/([\da-f-]{32,36})$/s.exec(below) ?? [];
  return folder ?? published;
}

/**
 * The containers that can still run code, less those whose turn to be stopped is yet to come. A pod that teardown could
 * not stop is a live pod, and keeps all that it has.
 */
export function unstoppedIn(
  { 'pod-processes': census, runtime }: Pick<Parts & TeardownParts, 'pod-processes'> & Partial<Parts & TeardownParts>,
  stopsLater: readonly string[] = [],
): ContainerProcesses[] {
  const seen = new Set(census.containers.map(({ containerId }) => containerId));
  // In a virtual machine, a container has no process here but its sandbox's.
  const isHidden = (podUid: string): boolean =>
    runtime?.containers.some(
      (each) =>
        each.podUid === podUid && each.state === 'running' && !seen.has(each.id) && !stopsLater.includes(each.id),
    ) === true;
  return census.containers.filter(
    ({ containerId, podUid, isKilled }) => !isKilled && (!stopsLater.includes(containerId) || isHidden(podUid)),
  );
}

/** The runtime's ID for a container of the census. Processes that are known only by their pod are its sandbox's. */
export function recordOf(containerId: string, { runtime }: Partial<Parts>): string {
  const own = runtime?.sandboxes.filter(({ podUid }) => podUid === containerId) ?? [];
  return (own.find(({ ready }) => ready) ?? own[0])?.id ?? containerId;
}
