import type { ActionContext, Measurement, Prepare } from '../../../actions/action.ts';
import { describeHolders } from '../../../core/node/holder.ts';
import type { Mount } from '../../../core/node/mount.ts';
import { listPodFolders } from '../../../evidence/kubelet/read.ts';
import { writerOn } from '../../../platform/linux/write-operations.ts';
import { checkMountAlone } from '../guards.action.ts';
import type { UnmountStagingStep } from '../steps.ts';
import { unmountAndRemove } from '../unmount.action.ts';
import { whyDriverMayNotice } from '../verdict.ts';
import { readApiUses } from './read-claims.ts';
import { identifyStaged, readCsiDrivers, readPodsByVolume, readPublishedUses } from './read.ts';
import { mayBeAmong, stagingPoint, whyKubeletCountsOnIt, whyStaged } from './staging.ts';

/** The API is asked again for each step: a pod that arrived now would be given the empty folder beneath the mount. */
export const prepareUnmountStaging: Prepare<UnmountStagingStep> = async ({ volume, risk }, context) => {
  const { kubelet, 'node-pods': nodePods } = context.snapshot.parts;
  if (!kubelet || !nodePods) return { refused: "this node's pods are unknown" };
  const { root } = kubelet;
  const point = stagingPoint(root, volume.path);
  if (!point) return { refused: 'it is not a staging mount' };

  const read = context.host.reader(context);
  const identity = await identifyStaged(read, root, point);
  const registered = await readCsiDrivers(context, { kubelet, 'node-pods': nodePods }).catch(() => undefined);
  const notices = whyDriverMayNotice(identity.driver, registered);
  if (risk === 'safe' && notices !== undefined) return { refused: `it was safe when planned, but ${notices}` };
  const pods = await readPodsByVolume(read, root, await listPodFolders(read, root));
  const podUid = pods.get(mayBeAmong(pods.keys(), identity) ?? '');
  const claimed = await readApiUses(context, kubelet);
  if (risk === 'safe' && mayBeAmong(claimed.listed, identity) !== undefined)
    return { refused: "it was safe when planned, but the Node's volumesInUse lists it" };
  const alone = await checkMountAlone(volume, context);
  if ('refused' in alone) return alone;
  const { mount, table } = alone;
  const uses = [...claimed.uses, ...(await readPublishedUses(read, root, table.all))];
  const used =
    whyStaged(mount, identity, { table, root, uses }) ?? whyKubeletCountsOnIt(mount, { podUid }, { table, kubelet });
  if (used !== undefined) return { refused: used };

  return {
    record: { mount, ...identity },
    async perform() {
      await unmountAndRemove(mount, ['plain'], context);
      // Without vol_data.json, the kubelet would never ask a driver that is still there to finish unstaging.
      // With it, the kubelet would wait for good for one that has gone.
      if (notices === undefined) await writerOn(context.host.workers, context)('clearKubeletTree', root, point.names);
      return { measure: () => measure(mount, context) };
    },
  };
};

async function measure({ path, device, root }: Mount, context: ActionContext): Promise<Measurement> {
  const mounts = await context.host.mounts();
  if (mounts.some((mount) => mount.path === path)) return { freed: {}, remains: 'something is still mounted there' };
  // A folder of a filesystem leaves the rest of it mounted, as it should.
  if (root !== '/') return { freed: { mounts: 1 } };
  const elsewhere = mounts.find((mount) => mount.device === device);
  if (elsewhere) return { freed: { mounts: 1 }, remains: `its filesystem is also mounted at ${elsewhere.path}` };
  const pinners = await context.host.reader(context)('findPinners', device);
  if (pinners.length > 0) return { freed: {}, remains: `its filesystem is kept alive by ${describeHolders(pinners)}` };
  return { freed: { mounts: 1 } };
}
