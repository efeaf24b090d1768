// Who uses which CSI volume on this node. Any read that fails is thrown: it may have been the one that said so.
import { dirname } from 'node:path';
import { describeNamespaces } from '../../../core/namespaces.ts';
import { indexMounts, isWithin, type Mount } from '../../../core/node/mount.ts';
import { listPodFolders } from '../../../evidence/kubelet/read.ts';
import { podFolder, podMountPoint } from '../../../evidence/mounts/pod-mount.ts';
import { seenTwice } from '../../../evidence/node/second-sighting.ts';
import type { Given } from '../../../evidence/snapshot.ts';
import type { ReadContext } from '../../../evidence/source.ts';
import type { Reader } from '../../../platform/host.ts';
import { resourcePath } from '../../../platform/kube/paths.ts';
import { digestOf, readApiUses } from './read-claims.ts';
import {
  csiFolder,
  mayBeAmong,
  stagedIn,
  whyStaged,
  type StagingMount,
  type StagingMounts,
  type StagingPoint,
  type VolumeIdentity,
  type VolumeUse,
} from './staging.ts';

interface CsiNode {
  spec?: { drivers?: { name: string }[] | null };
}

type Context = Pick<ReadContext, 'api' | 'host' | 'signal'>;

/** The API is asked about claims only when a staging mount has lasted that nothing on the node uses. */
export async function readStagingMounts(
  context: ReadContext,
  { kubelet, mounts, 'node-pods': { onlyNamespace } }: Given<'kubelet' | 'mounts' | 'node-pods'>,
): Promise<StagingMounts> {
  const { root } = kubelet;
  const read = context.host.reader(context);
  const table = indexMounts(mounts);
  const unbound = stagedIn(table, root).filter(({ mount }) => !whyStaged(mount, {}, { table, root, uses: [] }));
  if (unbound.length === 0) return { suspects: [], uses: [] };
  if (onlyNamespace !== undefined) {
    context.note(`unused staging mounts were not looked for, with only ${describeNamespaces(onlyNamespace)} read`);
    return { suspects: [], uses: [] };
  }

  const uses = await readPublishedUses(read, root, mounts);
  const unused = new Map<Mount, Omit<StagingMount, 'holders'>>();
  for (const { mount, point } of unbound) {
    const identity = await identifyStaged(read, root, point);
    const folder = [root, ...point.names].join('/');
    const status = await read('fileStatus', folder, 'no-follow');
    if (!status || whyStaged(mount, identity, { table, root, uses }) !== undefined) continue;
    const lacksMetadata = !(await read('fileStatus', `${folder}/vol_data.json`, 'no-follow'));
    unused.set(mount, { path: mount.path, stagedAt: status.changedAt, lacksMetadata, ...identity });
  }
  const lasting = await seenTwice(context, [...unused.keys()]);
  if (lasting.length === 0) return { suspects: [], uses };

  const holders = await read('findUsers', lasting);
  const podUids = await listPodFolders(read, root);
  const podsByVolume = await readPodsByVolume(read, root, podUids);
  const unpublishedAt = await readLastUnpublish(read, root, podUids);
  const claimed = await readApiUses(context, kubelet);
  return {
    suspects: lasting.flatMap((mount, index) => {
      const details = unused.get(mount);
      if (!details) return [];
      return {
        ...details,
        holders: holders[index] ?? [],
        isListed: mayBeAmong(claimed.listed, details) !== undefined,
        podUid: podsByVolume.get(mayBeAmong(podsByVolume.keys(), details) ?? ''),
        unpublishedAt,
      };
    }),
    uses: [...uses, ...claimed.uses],
  };
}

/** The names of the CSI drivers, and of the plugin sockets, that are registered here. */
export async function readCsiDrivers(
  { api, host, signal }: Context,
  { kubelet, 'node-pods': { node } }: Given<'kubelet' | 'node-pods'>,
): Promise<string[]> {
  const csiNode = await api().get<CsiNode>(resourcePath('storage.k8s.io/v1', 'csinodes', undefined, node), { signal });
  // A driver that is just starting has its socket before the kubelet lists it.
  const sockets = (await host.reader({ signal })('listFolder', `${kubelet.root}/plugins_registry`)) ?? [];
  const listed = (csiNode?.spec?.drivers ?? []).map(({ name }) => name);
  return [...new Set([...listed, ...sockets.map((name) => name.replace(/(-reg)?\.sock$/, ''))])];
}

export async function identifyStaged(read: Reader, root: string, point: StagingPoint): Promise<VolumeIdentity> {
  const { driver, digest, names } = point;
  return digest === undefined ? identityIn(read, [root, ...names].join('/')) : { driver, digest };
}

/** What is published to pods, whatever became of them. A driver need not publish by binding the staging mount. */
export async function readPublishedUses(read: Reader, root: string, mounts: readonly Mount[]): Promise<VolumeUse[]> {
  const devices = `${csiFolder(root)}/volumeDevices`;
  const metadataFolder = (path: string): string | undefined => {
    if (podMountPoint(root, path)?.plugin === 'csi') return dirname(path);
    if (!isWithin(path, devices)) return undefined;
    const [, published, mapped] = /^\/(?:publish\/([^/]+)|([^/]+)\/dev)\/[^/]+$/.exec(path.slice(devices.length)) ?? [];
    const volume = published ?? mapped;
    return volume && `${devices}/${volume}/data`;
  };

  const uses: VolumeUse[] = [];
  for (const path of new Set(mounts.map((mount) => mount.path))) {
    const folder = metadataFolder(path);
    if (folder) uses.push({ digest: (await identityIn(read, folder)).digest, by: `the mount at ${path} publishes` });
  }
  return uses;
}

/** By a volume's digest, a pod whose folder has its `vol_data.json`. The kubelet removes that once it has unpublished it. */
export async function readPodsByVolume(read: Reader, root: string, podUids: string[]): Promise<Map<string, string>> {
  const pods = new Map<string, string>();
  for (const podUid of podUids) {
    const volumes = `${podFolder(root, podUid)}/volumes/kubernetes.io~csi`;
    for (const name of (await read('listFolder', volumes)) ?? []) {
      const { digest } = await identityIn(read, `${volumes}/${name}`);
      if (digest !== undefined) pods.set(digest, podUid);
    }
  }
  return pods;
}

/** It leaves no record, but changes the folder that held the volume, or else the one that held its pod. */
async function readLastUnpublish(read: Reader, root: string, podUids: string[]): Promise<number> {
  const volumes = podUids.map((uid) => `${podFolder(root, uid)}/volumes/kubernetes.io~csi`);
  let latest = 0;
  for (const folder of [`${root}/pods`, ...volumes])
    latest = Math.max(latest, (await read('fileStatus', folder, 'no-follow'))?.changedAt ?? 0);
  return latest;
}

/** By the `vol_data.json` in a folder. */
export async function identityIn(read: Reader, folder: string): Promise<VolumeIdentity> {
  const text = (await read('readText', `${folder}/vol_data.json`)) ?? '';
  try {
    const { driverName, volumeHandle } = JSON.parse(text) as Record<string, unknown>;
    return {
      driver: typeof driverName === 'string' ? driverName : undefined,
      digest: typeof volumeHandle === 'string' ? digestOf(volumeHandle) : undefined,
    };
  } catch {
    return {};
  }
}
