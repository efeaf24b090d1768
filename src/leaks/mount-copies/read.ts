import { posix } from 'node:path';
import { groupBy } from '../../core/collections.ts';
import { messageOf } from '../../core/errors.ts';
import { isServed } from '../../core/node/filesystem.ts';
import { foldersUpFrom, indexMounts, isWithin, mountKey, type Mount } from '../../core/node/mount.ts';
import { podFolder, podUidOf } from '../../evidence/mounts/pod-mount.ts';
import { ownershipIn, type Owners } from '../../evidence/node/ownership.ts';
import { waitUntilApart } from '../../evidence/node/second-sighting.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { Reader } from '../../platform/host.ts';
import { trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { findStacks, type MountGrowth, type NestingPod } from './judge-multiplying.ts';
import type { MountCopy, PinnedFilesystem } from './judge-pinned.ts';
import type { MountCopyOperations } from './worker.ts';

interface ApiContainer {
  name: string;
  volumeMounts?: { name: string; mountPath: string; subPath?: string; mountPropagation?: string }[];
}

interface ApiPod extends ApiObject {
  spec: {
    initContainers?: ApiContainer[];
    containers: ApiContainer[];
    volumes?: { name: string; hostPath?: { path: string }; emptyDir?: object }[];
  };
  status?: { phase?: string };
}

export function readNamespaceMounts(
  { host, signal }: ReadContext,
  { kubelet: { root }, mounts }: Given<'kubelet' | 'mounts'>,
): Promise<MountCopy[]> {
  return host.reader<MountCopyOperations>({ signal })('findMountCopies', { root }, outlineOf(mounts, root));
}

/** All that the worker needs of a table that may be large: a mount of each filesystem, and those that lead to the kubelet's. */
export function outlineOf(mounts: readonly Mount[], root: string): Mount[] {
  const folders = new Set([...foldersUpFrom(`${root}/pods`), `${root}/plugins`]);
  const devices = new Set<string>();
  return mounts.filter(({ device, path }) => {
    const isFirst = !devices.has(device);
    devices.add(device);
    return isFirst || folders.has(path);
  });
}

/** Takes a closer look at filesystems that only other namespaces have. A live pod's are never touched. */
export async function readPinnedMounts(
  context: ReadContext,
  parts: Owners & { 'namespace-mounts': MountCopy[] },
): Promise<PinnedFilesystem[]> {
  const { root } = parts.kubelet;
  const ownership = ownershipIn(parts);
  const mayBeInUse = ({ hostPath = '' }: MountCopy): boolean => {
    const podUid = podUidOf(root, hostPath);
    return podUid !== undefined && 'why' in ownership(podUid);
  };
  const inUse = new Set(parts['namespace-mounts'].filter(mayBeInUse).map(({ mount }) => mount.device));
  const suspects = parts['namespace-mounts'].filter(({ mount }) => !inUse.has(mount.device));

  const filesystems: PinnedFilesystem[] = [];
  for (const [device, copies] of groupBy(await stillPinned(context, root, suspects), ({ mount }) => mount.device)) {
    filesystems.push({ device, type: copies[0]?.mount.type ?? '', copies, ...(await measure(context, copies)) });
  }
  return filesystems;
}

function keyOf({ mount }: MountCopy): string {
  return `copy ${mountKey(mount)}`;
}

/** Copies outlive the host's mount until the kubelet removes its folder, and a starting container briefly has them all. */
async function stillPinned(context: ReadContext, root: string, suspects: MountCopy[]): Promise<MountCopy[]> {
  if (suspects.length === 0) return [];
  const keys = new Set(suspects.map(keyOf));
  await waitUntilApart(context, keys);

  const { host, signal } = context;
  const outline = outlineOf(await readMounts(), root);
  const copies = await host.reader<MountCopyOperations>({ signal })('findMountCopies', { root }, outline);
  // A filesystem may have been mounted here in between.
  const onHost = new Set((await readMounts()).map(({ device }) => device));
  return copies.filter((copy) => keys.has(keyOf(copy)) && !onHost.has(copy.mount.device));
}

async function measure(
  { host, signal, note }: ReadContext,
  copies: MountCopy[],
): Promise<Pick<PinnedFilesystem, 'usedBytes' | 'changedAt'> | undefined> {
  for (const { holder, mount } of copies.filter(({ measurable }) => measurable)) {
    try {
      const path = `/proc/${holder.pid}/root${mount.path}`;
      const usage = await host.reader<MountCopyOperations>({ signal })('measureCopy', path, mount.id);
      if (usage) return usage;
    } catch (error) {
      signal.throwIfAborted();
      note(messageOf(error), error);
    }
  }
  return undefined;
}

export async function readMountGrowth(
  { api, host, namespace, signal, note }: ReadContext,
  { kubelet, mounts, 'node-pods': nodePods }: Given<'kubelet' | 'mounts', 'node-pods'>,
): Promise<MountGrowth> {
  const read = host.reader({ signal });
  const mountMax = Number(await read('readText', '/proc/sys/fs/mount-max')) || undefined;
  if (!nodePods || findStacks(indexMounts(mounts)).length === 0) return { mountMax };
  try {
    const pods = await api().list(
      resourcePath('v1', 'pods', namespace),
      { fieldSelector: `spec.nodeName=${nodePods.node}`, signal },
      (pod: ApiPod) => trimNestingPod(kubelet.root, pod),
    );
    await resolveHostPaths(read, pods, mounts.filter(isServed));
    return { mountMax, pods };
  } catch (error) {
    signal.throwIfAborted();
    note(`the pods' volumes were not read: ${messageOf(error)}`, error);
    return { mountMax };
  }
}

/** A spec may say /var/run where mountinfo says /run. A path on a filesystem that can hang is taken as it is. */
async function resolveHostPaths(read: Reader, pods: NestingPod[], served: Mount[]): Promise<void> {
  for (const volume of pods.flatMap(({ nested }) => nested)) {
    if (served.some(({ path }) => isWithin(volume.hostPath, path))) continue;
    volume.hostPath = (await read('resolveLinks', volume.hostPath).catch(() => undefined)) ?? volume.hostPath;
  }
}

/** Undefined for a pod that mounts nothing inside a Bidirectional hostPath or emptyDir. */
export function trimNestingPod(root: string, { metadata, spec, status }: ApiPod): NestingPod | undefined {
  const folder = podFolder(root, metadata.annotations?.['kubernetes.io/config.mirror'] ?? metadata.uid);
  const nested = [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ name, volumeMounts = [] }) => {
    const mounts = volumeMounts.map((mount) => ({ ...mount, mountPath: posix.resolve('/', mount.mountPath) }));
    return mounts.flatMap((outer) => {
      const { hostPath, emptyDir } = spec.volumes?.find((volume) => volume.name === outer.name) ?? {};
      const source = emptyDir ? `${folder}/volumes/kubernetes.io~empty-dir/${outer.name}` : hostPath?.path;
      if (outer.mountPropagation !== 'Bidirectional' || source === undefined) return [];
      return mounts
        .filter((inner) => inner !== outer && isWithin(inner.mountPath, outer.mountPath))
        .map((inner) => ({
          container: name,
          outer: { volume: outer.name, mountPath: outer.mountPath, isEmptyDir: emptyDir !== undefined },
          inner: { volume: inner.name, mountPath: inner.mountPath },
          hostPath: posix.resolve('/', source, outer.subPath ?? '', posix.relative(outer.mountPath, inner.mountPath)),
        }));
    });
  });
  return nested.length > 0 ? { ...trimMetadata(metadata), phase: status?.phase ?? 'Pending', nested } : undefined;
}
