import { basename, dirname } from 'node:path';
import { groupBy } from '../../core/collections.ts';
import { codeOf, messageOf } from '../../core/errors.ts';
import type { LoopDevice } from '../../core/node/loop.ts';
import { indexMounts, isWithin } from '../../core/node/mount.ts';
import { aliasesOf } from '../../core/node/propagation.ts';
import { CONTAINERD, CRIO } from '../../core/node/runtime.ts';
import { kubelet, mounts, runtime } from '../../evidence/index.ts';
import { refuseIfFound } from '../../evidence/kubelet/root.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { Absent, type ReadContext, type Source } from '../../evidence/source.ts';
import type { Reader } from '../../platform/host.ts';
import { parseJson } from '../../platform/kube/json.ts';
import type { ProcessCensus } from '../../platform/linux/pod-processes.ts';
import { crioMounts, detachedMounts, loopDevices, nodeFiles, podProcesses, services } from '../index.ts';
import { isKubeletPath } from '../stock.ts';
import { DETACH_RECORDS, type CrioMounts, type DetachedMount, type DetachRecord } from '../teardown.ts';
import type { TeardownOperations } from '../worker.ts';

const CRIO_RECORDS = '/run/containers/storage/overlay-containers';
/** CRI-O makes this for its first image volume. */
const CRIO_IMAGE_VOLUMES = '/run/crio/image-volumes';
const LAYER_MOUNT = /^(.*)\/overlay\/[0-9a-f]{64}\/merged$/;

interface ContainerRecord {
  root?: { path?: string };
  annotations?: Partial<Record<string, string>>;
}

/** The sources for all the readings of one teardown. */
export function teardownSources(): Source[] {
  // The layout is best known from the running kubelet and its files, which both go.
  let layout: ReturnType<Source['read']> | undefined;
  // A runtime that does not answer would cost its whole deadline at every reading.
  let silence: ReturnType<Source['read']> | undefined;
  return [
    { ...kubelet, read: (context, earlier) => (layout ??= readLayout(context, earlier)) },
    services,
    // What pods leave is looked for even where the kubelet root has gone.
    { ...mounts, needs: [] },
    {
      ...runtime,
      role: 'other',
      read(context, earlier) {
        const reading = silence ?? readRuntime(context, earlier);
        reading.catch(() => {
          silence = reading;
        });
        return reading;
      },
    },
    podProcesses,
    loopDevices,
    nodeFiles,
    crioMounts,
    detachedMounts,
  ];
}

/** That the default root is missing does not show that there is none. */
const readLayout: Source['read'] = (context, earlier) =>
  kubelet.read(context, earlier).catch(async (error: unknown) => {
    if (error instanceof Absent) await refuseIfFound(context.host.reader(context));
    throw error;
  });

/** Teardown expects to find the runtime stopped, which is not the same as one that does not answer. */
const readRuntime: Source['read'] = async (context, earlier: Given<'kubelet'>) => {
  const { runtimeEndpoint } = earlier.kubelet;
  try {
    const state = await runtime.read(context, earlier);
    const { name } = await (await context.host.runtime(runtimeEndpoint ?? '')).version(context.signal);
    if (name !== CONTAINERD && name !== CRIO)
      context.note(`${name} is asked to remove its pods, but any mounts of its own that it leaves are not looked for`);
    return state;
  } catch (error) {
    throw runtimeEndpoint === undefined || isUnserved(error) ? new Absent(messageOf(error)) : error;
  }
};

function isUnserved(error: unknown): boolean {
  return (
    ['ENOENT', 'ECONNREFUSED'].includes(codeOf(error) ?? '') || (error instanceof Error && isUnserved(error.cause))
  );
}

export function readPodProcesses(context: ReadContext): Promise<ProcessCensus> {
  return context.host.reader(context)('findPodProcesses');
}

/** CRI-O shares its storage with Podman, so only a container's own record tells whose its mounts are. */
export async function readCrioMounts(context: ReadContext, { mounts }: Given<'mounts'>): Promise<CrioMounts> {
  const read = context.host.reader(context);
  const mounted = new Set(mounts.map(({ path }) => path));
  const found: CrioMounts = { own: [], unclaimed: [] };
  for (const id of (await read('listFolder', CRIO_RECORDS)) ?? []) {
    const shm = `${CRIO_RECORDS}/${id}/userdata/shm`;
    const record = await read('readText', `${CRIO_RECORDS}/${id}/userdata/config.json`);
    // It may be half written.
    const { root, annotations }: ContainerRecord = parseJson(record ?? '') ?? {};
    const manager = annotations?.['io.container.manager'];
    const isOwn = (path: string): boolean =>
      isWithin(path, `${CRIO_RECORDS}/${id}/userdata`) || (path === root?.path && LAYER_MOUNT.test(path));
    if (manager === CRIO) found.own.push(...[...mounted].filter(isOwn));
    else if (manager === undefined && mounted.has(shm)) found.unclaimed.push(shm);
  }
  return { ...found, unclaimed: [...found.unclaimed, ...(await findMountedImages(read, mounted))] };
}

/** CRI-O leaves an image volume mounted until the image is removed, in the same place as `podman image mount` does. */
async function findMountedImages(read: Reader, mounted: Set<string>): Promise<string[]> {
  if (!(await read('fileStatus', CRIO_IMAGE_VOLUMES, 'follow'))) return [];
  const found = [];
  for (const [storage, paths] of groupBy([...mounted], (path) => LAYER_MOUNT.exec(path)?.[1])) {
    if (storage === undefined) continue;
    const images = (await read('readText', `${storage}/overlay-images/images.json`)) ?? '';
    found.push(...paths.filter((path) => images.includes(`"${basename(dirname(path))}"`)));
  }
  return found;
}

/** The kubelet holds each raw block volume by a loop device on a bind mount of it. */
export async function readLoopDevices(
  context: ReadContext,
  { kubelet, mounts }: Given<'kubelet' | 'mounts'>,
): Promise<LoopDevice[]> {
  const read = context.host.reader<TeardownOperations>(context);
  const table = indexMounts(mounts);
  const roots = aliasesOf(table, kubelet.root);
  const ours = [];
  for (const loop of await read('findLoopDevices')) {
    if (!isKubeletPath(roots, loop.file)) continue;
    // Loop devices belong to the whole machine, and a node in a container here has the same paths as ours.
    // A volume that holds the file settles it, and may be hung.
    const isOnVolume = mounts.some(({ path }) => isWithin(loop.file, path) && isKubeletPath(roots, path));
    if (isOnVolume || (await read('fileStatus', loop.file, 'no-follow').catch(() => true))) ours.push(loop);
  }
  return ours;
}

/** What has left the mount table and is still held, whichever run took it off. */
export async function readDetachedMounts(context: ReadContext): Promise<DetachedMount[]> {
  const read = context.host.reader<TeardownOperations>(context);
  const records: DetachRecord[] = [];
  for (const name of ((await read('listFolder', DETACH_RECORDS)) ?? []).filter((each) => each.endsWith('.json'))) {
    const text = await read('readText', `${DETACH_RECORDS}/${name}`);
    if (text !== undefined) records.push(JSON.parse(text) as DetachRecord);
  }
  return read('findDetachedMounts', records);
}
