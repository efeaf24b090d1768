import { hasMountedVolume, isInRuntime, type OrphanFolder } from '../../model/orphans.ts';
import { ownershipIn } from '../../model/ownership.ts';
import { podFolder } from '../../model/pod-mount.ts';
import { defineSource } from '../source.ts';
import { readFolderContents } from './folder-contents.ts';
import { listPodFolders } from './pod-folders.ts';
import { stillThere } from './second-sighting.ts';

const WATCH_MS = 1000;

/** Takes a closer look at the folders of pods that have gone. No other pod's is opened. */
export const orphanFolders = defineSource({
  name: 'orphan-folders',
  needs: ['kubelet', 'mounts', 'pod-folders', 'node-pods', 'static-pods', 'runtime'],
  async read(context, parts) {
    const { root, podLogsDir } = parts.kubelet;
    const read = context.host.reader(context);
    const ownership = ownershipIn(parts);
    const suspects = parts['pod-folders'].filter(
      (uid) =>
        ownership(uid).state === 'gone' &&
        !isInRuntime(parts.runtime, uid) &&
        !hasMountedVolume(parts.mounts, root, uid),
    );
    const lasting = await stillThere(
      context,
      suspects,
      (uid) => podFolder(root, uid),
      () => listPodFolders(read, root),
    );
    if (lasting.length === 0) return [];

    const logFolders = ((await read('listFolder', podLogsDir)) ?? []).map((name) => name.split('_'));
    const names = new Map(logFolders.map(([namespace, name, podUid]) => [podUid, { namespace, name }]));
    const folders: OrphanFolder[] = [];
    for (const [podUid, contents] of await readFolderContents(context, root, lasting, WATCH_MS)) {
      // Something that is mounted on the folder itself may not answer a stat.
      if (contents.kept.some(({ path }) => path === podFolder(root, podUid))) continue;
      const status = await read('fileStatus', podFolder(root, podUid), 'no-follow');
      if (status?.kind === 'folder')
        folders.push({ podUid, changedAt: status.changedAt, ...names.get(podUid), ...contents });
    }
    return folders;
  },
});
