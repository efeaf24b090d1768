import type { Mount } from '../../../model/mount.ts';
import { isKubernetesMountUnit, type DeadUnits, type Systemd } from '../../../model/systemd.ts';
import { matcherOfMounts } from '../../../model/unit-name.ts';
import { readMounts } from '../../../platform/linux/mount-table.ts';
import { listMountFiles, listUnits } from '../../../platform/systemd/units.ts';
import { defineSource } from '../../source.ts';
import type { SystemdContext } from './manager.ts';
import { patternGroups } from './patterns.ts';

/** From this version a path that is mounted has an active unit, which adds nothing to a list of the inactive. */
const KNOWS_LIVE_MOUNTS = 240;

export const deadUnits = defineSource({
  name: 'dead-units',
  needs: ['systemd'],
  after: ['mounts'],
  read: (context, { systemd, mounts }) => readDeadUnits(context, systemd, mounts),
});

export async function readDeadUnits(
  { host, signal }: SystemdContext,
  { names, version }: Systemd,
  mounts?: readonly Mount[],
): Promise<DeadUnits> {
  const bus = await host.systemd(signal);
  const earlier = mounts ?? (await readMounts());
  const mounted = parseInt(version, 10) >= KNOWS_LIVE_MOUNTS ? new Set(earlier.map(({ path }) => path)).size : 0;
  const inactive = await listUnits(
    bus,
    ['inactive'],
    patternGroups(names - mounted, { scopes: false }),
    ({ name, load }) => (load === 'loaded' && isKubernetesMountUnit(name) ? name : undefined),
    signal,
  );
  if (inactive.length === 0) return { names: [], stillMounted: 0 };
  const files = await listMountFiles(bus, signal);
  return sortOut(
    inactive.filter((name) => !files.has(name)),
    [...earlier, ...(await readMounts())].map(({ path }) => path),
  );
}

/** On a systemd that has this bug, mounts that are still there look dead too. */
export function sortOut(inactive: string[], mountedPaths: string[]): DeadUnits {
  const isMounted = matcherOfMounts(mountedPaths);
  const names = inactive.filter((name) => !isMounted(name));
  return { names, stillMounted: inactive.length - names.length };
}
