import type { UnmountMode } from '../../model/filesystem.ts';
import { describeHolders } from '../../model/holder.ts';
import type { Mount } from '../../model/mount.ts';
import type { Holder } from '../../model/node.ts';
import { formatBytes } from '../../model/quantity.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import type { ActionContext, Measurement } from '../action.ts';

export interface HolderGauge {
  /** Notes who holds the mount. After it is detached, nothing can be traced to it. */
  look(): Promise<void>;
  seen(): Holder[];
  /** `staysMounted`: the filesystem is also an operator's, so its living on is no remnant. */
  measure(mode: UnmountMode, staysMounted: boolean): Promise<Measurement>;
}

/** Follows a mount through its release, to tell whether it has gone or is only hidden. */
export async function gaugeHolders(mount: Mount, context: ActionContext): Promise<HolderGauge> {
  const read = context.host.reader(context);
  const isNfs = mount.type.startsWith('nfs');
  const unsent = isNfs ? await read('unsentNfsBytes', mount.id) : 0;
  let seen: Holder[] = [];

  return {
    async look() {
      [seen = []] = await read('findUsers', [mount]);
    },
    seen: () => seen,
    async measure(mode, staysMounted) {
      const holders = seen.length > 0 ? await read('stillHolding', seen, mount.id) : [];
      const isListed = async (): Promise<boolean> => (await readMounts()).some(({ device }) => device === mount.device);
      const lives = isNfs && !staysMounted && (await read('isNfsAlive', mount.device)) && !(await isListed());
      if (holders.length === 0 && !lives) return { freed: { mounts: 1 } };

      const keepers = [...holders, ...(lives ? await read('findPinners', mount.device) : [])];
      const keeper = describeHolders(keepers) || 'requests that its server has not answered';
      const data =
        lives && unsent > 0
          ? `; up to ${formatBytes(unsent)} of writes had not reached the server, and are sent if it returns`
          : '';
      return {
        freed: {},
        remains: `it is ${mode === 'detach' ? 'detached' : 'unmounted'}, and still held by ${keeper}${data}`,
      };
    },
  };
}
