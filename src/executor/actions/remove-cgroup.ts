import { codeOf } from '../../model/errors.ts';
import { cgroupHierarchies, type RemoveCgroupStep } from '../../model/node-processes.ts';
import { ownershipIn, type Owners } from '../../model/ownership.ts';
import { counted } from '../../model/prose.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { readRuntime } from '../../sources/node/runtime.ts';
import type { Action, ActionContext } from '../action.ts';
import { readPartsAgain } from './read-again.ts';

export const removeCgroup: Action<RemoveCgroupStep> = async ({ identity: path, podUid }, context) => {
  if (ownershipIn(await ownersOf(podUid, context))(podUid).state !== 'gone')
    return { refused: 'its pod exists, or may' };
  const read = context.host.reader(context);
  const hierarchies = cgroupHierarchies(context.snapshot.parts.mounts ?? []);
  const tree = await read('inspectCgroup', hierarchies, path);
  if (!tree) return { refused: 'it is no longer there' };
  if (tree.pids.length > 0) return { refused: `it now has ${counted(tree.pids.length, 'process', 'processes')}` };

  return {
    record: { folders: tree.folders },
    async perform() {
      const write = writerOn(context.host.workers, context);
      for (const folder of tree.folders) {
        await write('removeEmptyFolder', folder).catch((error: unknown) => {
          if (codeOf(error) === 'EBUSY') throw new Error(`${folder} is in use, and the kernel refused to remove it`);
          if (codeOf(error) !== 'ENOENT') throw error;
        });
      }
      return {
        async measure() {
          const left = (await read('inspectCgroup', hierarchies, path))?.folders.length ?? 0;
          return {
            freed: { cgroups: Math.max(0, tree.folders.length - left) },
            remains: left > 0 ? `something made ${counted(left, 'cgroup')} there again` : undefined,
          };
        },
      };
    },
  };
};

/** A UID from the API never comes back, so the batch's consistent list still holds. A static pod's does, with its file. */
async function ownersOf(podUid: string, context: ActionContext): Promise<Owners> {
  const { kubelet, 'node-pods': pods, 'static-pods': manifests } = context.snapshot.parts;
  if (!kubelet || !pods || !manifests || !podUid.includes('-'))
    return readPartsAgain(['kubelet', 'node-pods', 'static-pods', 'runtime'], context);
  return { kubelet, 'node-pods': pods, 'static-pods': manifests, runtime: await readRuntime(context, kubelet, podUid) };
}
