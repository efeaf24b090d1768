import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isWithin } from '../../../core/node/mount.ts';
import { listPodFolders } from '../../../evidence/kubelet/read.ts';
import { podFolder } from '../../../evidence/mounts/pod-mount.ts';
import type { Kubelet } from '../../../evidence/node/node.ts';
import { ownershipIn, type Owners } from '../../../evidence/node/ownership.ts';
import { stillThere } from '../../../evidence/node/second-sighting.ts';
import { podTracer } from '../../../evidence/node/vanished-pods.ts';
import type { Given } from '../../../evidence/snapshot.ts';
import type { ReadContext } from '../../../evidence/source.ts';
import { hasFired, type FilesystemWatch } from '../../../platform/linux/inotify.ts';
import type { Survey } from '../../../platform/linux/tree-walk.ts';
import type { PodMountOperations } from '../worker.ts';
import { hasMountedVolume, isInRuntime, type FolderContents, type OrphanFolder } from './orphans.ts';

const WATCH_MS = 1000;
/**
 * A watch ends with its worker, which another call's missed deadline can kill. And anyone may fire it once, such as
 * another run's rule for staging mounts. Only the kubelet fires it every time.
 */
const ATTEMPTS = 3;
/** The kubelet makes a pass every two seconds. Another run opens the folder too, but not this steadily for this long. */
const VISITS = { overMs: 5000, mostApartMs: 4500 };
const VISITS_DEADLINE_MS = 16_000;
const POLL_MS = 500;

/** Takes a closer look at the folders of pods that have gone. No other pod's is opened. */
export async function readOrphanFolders(
  context: ReadContext,
  parts: Owners & Given<'mounts' | 'pod-folders'>,
): Promise<OrphanFolder[]> {
  const { root } = parts.kubelet;
  const read = context.host.reader(context);
  const ownership = ownershipIn(parts);
  const suspects = parts['pod-folders'].filter(
    (uid) =>
      ownership(uid).state === 'gone' && !isInRuntime(parts.runtime, uid) && !hasMountedVolume(parts.mounts, root, uid),
  );
  const lasting = await stillThere(
    context,
    suspects,
    (uid) => podFolder(root, uid),
    () => listPodFolders(read, root),
  );
  if (lasting.length === 0) return [];

  const trace = podTracer(context, parts);
  const folders: OrphanFolder[] = [];
  for (const [podUid, contents] of await readFolderContents(context, root, lasting, WATCH_MS)) {
    // Something that is mounted on the folder itself may not answer a stat.
    if (contents.kept.some(({ path }) => path === podFolder(root, podUid))) continue;
    const status = await read('fileStatus', podFolder(root, podUid), 'no-follow');
    if (status?.kind !== 'folder') continue;
    const volumes = contents.metadata.map((file) => basename(dirname(file)));
    folders.push({ podUid, changedAt: status.changedAt, ...(await trace(podUid, volumes)), ...contents });
  }

  // A kubelet that is suspended, frozen or cut off opens nothing either.
  const isQuiet = ({ metadata, tracked }: OrphanFolder): boolean => metadata.length > 0 && tracked === false;
  const givenUp = await givenUpByKubelet(
    context,
    parts.kubelet,
    folders.filter(isQuiet).map(({ podUid }) => podUid),
  );
  return folders.map((each) => (isQuiet(each) && !givenUp.has(each.podUid) ? { ...each, tracked: undefined } : each));
}

/**
 * Surveys pods' folders, and watches their `vol_data.json` for `watchMs`. A kubelet that tracks a CSI volume which no
 * pod wants opens that file at every pass of its reconciler, ten times a second, even while the unmount is backing off.
 */
export async function readFolderContents(
  { host, signal }: Pick<ReadContext, 'host' | 'signal'>,
  root: string,
  podUids: string[],
  watchMs: number,
): Promise<Map<string, FolderContents>> {
  const read = host.reader({ signal });
  const contents = new Map<string, FolderContents>();
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const surveys = new Map<string, Survey>();
    for (const podUid of podUids.filter((uid) => contents.get(uid)?.tracked !== false))
      surveys.set(podUid, await read('surveyKubeletTree', root, ['pods', podUid], { watchMetadata: true }));
    // A short silence does not outweigh an opening.
    if ([...surveys.values()].some(({ metadata }) => metadata.length > 0))
      await sleep(attempt === 0 ? watchMs : WATCH_MS, undefined, { signal });

    for (const [podUid, { removable, kept, metadata, filled }] of surveys) {
      const opened = metadata.map(({ watch }) => watch && hasFired(watch));
      contents.set(podUid, {
        removable,
        kept,
        metadata: metadata.map(({ path }) => path),
        filledVolumes: filled.filter((path) => isWithin(path, `${podFolder(root, podUid)}/volumes`)),
        tracked: opened.includes(true) || (opened.includes(undefined) ? undefined : false),
      });
    }
  }
  return contents;
}

/**
 * Those of the pods whose CSI volumes the kubelet has given up. Its clean-up of orphans lists that folder at every pass,
 * but only once it has the API server's pods, this one is not among them, and it tracks no volume of it.
 */
async function givenUpByKubelet(
  { host, signal }: Pick<ReadContext, 'host' | 'signal'>,
  { pid, root }: Kubelet,
  podUids: string[],
): Promise<Set<string>> {
  if (pid === undefined) return new Set(podUids);
  const read = host.reader<PodMountOperations>({ signal });
  if (podUids.length === 0 || (await read('processState', pid))?.isSuspended !== false) return new Set();

  const waiting = new Map<string, { firstAt: number; lastAt: number; watch?: FilesystemWatch }>(
    podUids.map((uid) => [uid, { firstAt: -Infinity, lastAt: -Infinity }]),
  );
  for (const end = performance.now() + VISITS_DEADLINE_MS; waiting.size > 0 && performance.now() < end;) {
    await sleep(POLL_MS, undefined, { signal });
    for (const [podUid, folder] of waiting) {
      const opened = folder.watch && hasFired(folder.watch);
      if (opened === false) continue;
      if (opened) {
        const lastAt = performance.now();
        const firstAt = lastAt - folder.lastAt > VISITS.mostApartMs ? lastAt : folder.firstAt;
        if (lastAt - firstAt >= VISITS.overMs) waiting.delete(podUid);
        // One pass opens the folder several times, so the next watch is set a poll later.
        else waiting.set(podUid, { firstAt, lastAt });
      } else
        folder.watch = await read('watchOpens', `${podFolder(root, podUid)}/volumes/kubernetes.io~csi`).catch(
          () => undefined,
        );
    }
  }
  return new Set(podUids.filter((uid) => !waiting.has(uid)));
}
