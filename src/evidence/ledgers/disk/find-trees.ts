// Finds whose each folder is, from the mount tables and the kubelet's layout. It runs in the worker.
import { lstatSync } from 'node:fs';
import { posix } from 'node:path';
import { POD_UID } from '../../../core/node/kubelet-tree.ts';
import { foldersUpFrom, indexMounts, type Mount } from '../../../core/node/mount.ts';
import { parseMountinfo } from '../../../core/node/mountinfo.ts';
import { CONTAINERD } from '../../../core/node/runtime.ts';
import { pathToBytes } from '../../../core/path-bytes.ts';
import { listFolder, readText } from '../../../platform/linux/files.ts';
import { locateFolder } from '../../../platform/linux/local-paths.ts';
import { findPodProcesses } from '../../../platform/linux/pod-processes.ts';
import { procText } from '../../../platform/linux/processes.ts';
import { findWritableLayers } from '../../pressure/worker.ts';
import type { LedgerOwner } from '../ledger.ts';
import { keyOfPlace, placeIn, placeInside, type Claim, type Filesystem, type Place, type Tree } from './filesystem.ts';
import { unlessFailing } from './find-filesystems.ts';
import { containerMountsIn, hiddenTrees, volumeTrees, type ContainerMount } from './mounted-trees.ts';
import type { RuntimeClaims } from './runtime-claims.ts';

export interface TreeQuery {
  root: string;
  podLogsDir: string;
  filesystems: Filesystem[];
  runtime: RuntimeClaims;
}

export interface Trees {
  /** No two have one place. */
  trees: Tree[];
  /** By `keyOfPlace`, the folders that all sorts of programs use, and those above them. */
  common: Set<string>;
}

/** No pod is blamed for one of these by mounting it, and each large folder in one is a holder of its own. */
const COMMON = [
  ...['/', '/dev/shm', '/etc', '/home', '/media', '/mnt', '/opt', '/run/log', '/srv', '/tmp', '/usr'],
  ...['cache', 'lib', 'log', 'mnt', 'opt', 'spool', 'tmp'].map((name) => `/var/${name}`),
];
/** Monitors and log shippers mount these, often writable. */
const OF_THE_NODE = [
  ...['containerd', 'crio', 'dbus', 'docker', 'netns', 'systemd', 'udev'].map((name) => `/run/${name}`),
  ...['containerd', 'containers', 'docker', 'docker/containers'].map((name) => `/var/lib/${name}`),
  '/var/log/containers',
];
/** Drivers and network plugins mount parts of these, such as the kernel's modules. */
const INSTALLED = ['/boot', '/etc', '/lib', '/usr'];
const JOURNALS = ['/var/log/journal', '/run/log/journal'];
const CORE_DUMPS = ['/var/lib/systemd/coredump', '/var/lib/apport/coredump', '/var/crash'];
const EMPTY_DIRS = 'volumes/kubernetes.io~empty-dir';

export function findTrees({ root, podLogsDir, filesystems, runtime }: TreeQuery): Trees {
  const mountinfo = procText('self', 'mountinfo') ?? '';
  const mounts = parseMountinfo(mountinfo);
  const locator = new Locator(mounts);
  const places = (paths: string[]): Place[] => paths.flatMap((path) => locator.place(path) ?? []);
  const placed = (claims: Claim[]): Tree[] =>
    claims.flatMap((claim) => places([claim.path]).map((place) => ({ ...claim, ...place })));
  const withThoseAbove = (paths: string[]): string[] =>
    places(paths.flatMap(foldersUpFrom)).flatMap(({ device, folder }) =>
      foldersUpFrom(folder).map((above) => keyOfPlace({ device, folder: above })),
    );

  const { containers } = findPodProcesses();
  const layers = findWritableLayers(mountinfo, containers).map(({ podUid, containerId, path }): Claim => {
    const name = runtime.containerNames.get(containerId);
    return { owner: pod(podUid), use: 'layer', name, path, seenAs: '/' };
  });
  const ofRuntime = runtime.claims.length > 0 ? runtime.claims : runtimeShownBy(layers);
  const stores = [
    `${root}/pods`,
    podLogsDir,
    ...ofRuntime.flatMap(({ owner, path }) => (owner.kind === 'Runtime' ? path : [])),
  ];
  const common = new Set(withThoseAbove(COMMON));

  const containerMounts = [
    ...containerMountsIn(mounts, containers, (pid) => procText(pid, 'mountinfo') ?? ''),
    ...runtime.stoppedMounts.flatMap(({ path, ...mount }) => places([path]).map((place) => ({ ...mount, ...place }))),
  ];
  const notVolumes = {
    at: new Set(withThoseAbove([...COMMON, ...OF_THE_NODE, ...stores])),
    inside: places([root, ...stores, ...INSTALLED]),
  };

  const all = [
    ...hiddenTrees(mounts, filesystems, root),
    ...seenThrough(containerMounts, placed(podClaims(locator, root, podLogsDir))),
    ...placed([...ofRuntime, ...layers, ...bundleClaims(mounts, containers), ...systemClaims()]).filter(
      (tree) => !common.has(keyOfPlace(tree)),
    ),
    ...seenThrough(containerMounts, volumeTrees(mounts, filesystems, root, containerMounts, notVolumes)),
  ];
  const devices = new Set(filesystems.map(({ device }) => device));
  // Of two claims to one place, the earlier holds.
  const trees = new Map(all.toReversed().map((tree) => [keyOfPlace(tree), tree]));
  return { trees: [...trees.values()].filter(({ device }) => devices.has(device)), common };
}

function pod(uid: string): LedgerOwner {
  return { kind: 'Pod', uid };
}

function podClaims(locator: Locator, root: string, podLogsDir: string): Claim[] {
  const logs = locator.list(podLogsDir).flatMap((folder): Claim | [] => {
    const [, namespace, name, uid] = /^([^_]+)_([^_]+)_(.+)$/.exec(folder) ?? [];
    if (uid === undefined) return [];
    return { owner: { kind: 'Pod', uid, namespace, name }, use: 'logs', path: `${podLogsDir}/${folder}` };
  });
  const uids = locator.list(`${root}/pods`).filter((name) => POD_UID.test(name));
  const folders = uids.flatMap((uid): Claim[] => {
    const [owner, path] = [pod(uid), `${root}/pods/${uid}`];
    const emptyDirs = locator.list(`${path}/${EMPTY_DIRS}`);
    return [
      { owner, use: 'pod-files', path },
      ...emptyDirs.map((name): Claim => ({ owner, use: 'empty-dir', name, path: `${path}/${EMPTY_DIRS}/${name}` })),
    ];
  });
  return [...logs, ...folders];
}

/** The folder in which containerd mounts a container's root. Its log of runc's errors can fill /run. */
function bundleClaims(mounts: Mount[], containers: Record<'podUid' | 'containerId', string>[]): Claim[] {
  const uids = new Map(containers.map(({ podUid, containerId }) => [containerId, podUid]));
  return mounts.flatMap(({ path }): Claim[] => {
    const uid = path.endsWith('/rootfs') ? uids.get(posix.basename(posix.dirname(path))) : undefined;
    return uid === undefined ? [] : [{ owner: pod(uid), use: 'pod-files', path: posix.dirname(path) }];
  });
}

/** For a runtime that does not answer. */
function runtimeShownBy(layers: Claim[]): Claim[] {
  const [path] = layers.flatMap((layer) => /^(.+)\/io\.containerd\.snapshotter\./.exec(layer.path)?.[1] ?? []);
  return path === undefined ? [] : [{ owner: { kind: 'Runtime', name: CONTAINERD }, use: 'folder', path }];
}

function systemClaims(): Claim[] {
  const pattern = unlessFailing(() => readText('/proc/sys/kernel/core_pattern')) ?? '';
  // Dumps may go to a folder that has much else, and then only their names tell them.
  const ownFolder = /^(\/[^%\n]*(?:core|crash|dump)[^%\n/]*)\//i.exec(pattern)?.[1] ?? [];
  return [
    ...JOURNALS.map((path): Claim => ({
      owner: { kind: 'Unit', name: 'systemd-journald.service' },
      use: 'journal',
      path,
    })),
    ...CORE_DUMPS.concat(ownFolder).map((path): Claim => ({ owner: { kind: 'Path', path }, use: 'core-dumps', path })),
  ];
}

/** A hostPath keeps its path on the node, where it outlives its pods. */
function seenThrough(mounts: ContainerMount[], trees: Tree[]): Tree[] {
  const paths = new Map(mounts.map((mount) => [keyOfPlace(mount), mount.seenAs]));
  return trees.map((tree) =>
    tree.use === 'empty-dir' || tree.use === 'volume' ? { ...tree, seenAs: paths.get(keyOfPlace(tree)) } : tree,
  );
}

/** Follows paths over no mount that may hang. Thousands of them share a few parents, which are followed once. */
class Locator {
  readonly #mounts: Mount[];
  readonly #folders = new Map<string, ReturnType<typeof locateFolder>>();

  constructor(mounts: Mount[]) {
    this.#mounts = mounts;
  }

  /** Of a folder or a file. */
  place(path: string): Place | undefined {
    const found = this.#folder(posix.dirname(path));
    if (!found) return undefined;
    const name = posix.basename(path);
    const real = posix.join(found.path, name);
    if (indexMounts(this.#mounts).at(real).length === 0) {
      const stats = unlessFailing(() => lstatSync(pathToBytes(real), { throwIfNoEntry: false }));
      if (!stats?.isSymbolicLink()) return stats && placeInside(placeIn(found.mount, found.path), name);
    }
    const target = this.#folder(real);
    return target && placeIn(target.mount, target.path);
  }

  list(path: string): string[] {
    const found = this.#folder(path);
    return (found && unlessFailing(() => listFolder(found.path))) ?? [];
  }

  #folder(path: string): ReturnType<typeof locateFolder> {
    if (!this.#folders.has(path))
      this.#folders.set(
        path,
        unlessFailing(() => locateFolder(path, this.#mounts)),
      );
    return this.#folders.get(path);
  }
}
