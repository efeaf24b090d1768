import { indexMounts, type Mount } from '../../model/mount.ts';
import type { StagingMount } from '../../model/orphans.ts';
import { stagedIn, whyStaged } from '../../model/staging.ts';
import { defineSource } from '../source.ts';
import { seenTwice } from './second-sighting.ts';
import { identifyStaged, readClaimedUses, readPublishedUses } from './volume-uses.ts';

/** The API is asked about claims only when a staging mount has lasted that nothing on the node uses. */
export const stagingMounts = defineSource({
  name: 'staging-mounts',
  needs: ['kubelet', 'mounts', 'node-pods'],
  async read(context, { kubelet, mounts, 'node-pods': { onlyNamespace } }) {
    const { root } = kubelet;
    const read = context.host.reader(context);
    const table = indexMounts(mounts);
    const unbound = stagedIn(table, root).filter(({ mount }) => !whyStaged(mount, {}, { table, root, uses: [] }));
    if (unbound.length === 0) return { suspects: [], uses: [] };
    if (onlyNamespace !== undefined) {
      context.note(`only namespace ${onlyNamespace} was read, so unused staging mounts were not looked for`);
      return { suspects: [], uses: [] };
    }

    const uses = await readPublishedUses(read, root, mounts);
    const unused = new Map<Mount, Omit<StagingMount, 'holders'>>();
    for (const { mount, point } of unbound) {
      const identity = await identifyStaged(read, root, point);
      const folder = await read('fileStatus', [root, ...point.names].join('/'), 'no-follow');
      if (folder && whyStaged(mount, identity, { table, root, uses }) === undefined)
        unused.set(mount, { path: mount.path, stagedAt: folder.changedAt, ...identity });
    }
    const lasting = await seenTwice(context, [...unused.keys()]);
    if (lasting.length === 0) return { suspects: [], uses };

    const holders = await read('findUsers', lasting);
    return {
      suspects: lasting.flatMap((mount, index) => {
        const details = unused.get(mount);
        return details ? [{ ...details, holders: holders[index] ?? [] }] : [];
      }),
      uses: [...uses, ...(await readClaimedUses(context, kubelet))],
    };
  },
});
