import { messageOf } from '../../model/errors.ts';
import type { RivalRoot } from '../../model/teardown.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { findLayout } from '../node/kubelet/layout.ts';
import { placeOf, rootsInContainerRecords, rootsInMounts } from '../node/kubelet/traces.ts';
import { Absent, type ReadContext } from '../source.ts';
import { isKubeletRoot } from './node-files.ts';

/** The root that would be found without `--kubelet-root`, if that is not the given one. */
export async function findRivalRoot(
  given: string,
  { host, signal }: Pick<ReadContext, 'host' | 'signal'>,
): Promise<RivalRoot | undefined> {
  const read = host.reader({ signal });
  const mounts = await readMounts();
  const isGiven = (path: string): boolean => placeOf(mounts, path) === placeOf(mounts, given);
  for (const recorded of await rootsInContainerRecords(read))
    if (isGiven((await read('resolveLinks', recorded)) ?? recorded)) return undefined;

  try {
    const options = { ...host.options, kubeletRoot: undefined };
    const { root } = await findLayout({ read, readMounts, options, note: () => undefined });
    if (isGiven(root)) return undefined;
    // Every kubelet makes /var/lib/kubelet/device-plugins, wherever its root is.
    return { sign: `this node's is ${root}`, isInUse: await isKubeletRoot(read, root, 'device-plugins') };
  } catch (error) {
    if (error instanceof Absent) return undefined;
    return { sign: `without the flag, ${messageOf(error)}`, isInUse: rootsInMounts(mounts).length > 0 };
  }
}
