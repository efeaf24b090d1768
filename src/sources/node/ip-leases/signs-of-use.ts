import { addressNumber } from '../../../model/address-range.ts';
import type { Lease, UnlistedLease } from '../../../model/ip-leases.ts';
import type { Mount } from '../../../model/mount.ts';
import type { Reader } from '../../../platform/host.ts';

/**
 * A sandbox that is being set up is in no list. From its lease until its address is on an interface, a plugin runs
 * for it; from then on the address is alive. Looking in that order leaves it no moment to slip through.
 */
export async function withSignsOfUse(
  read: Reader,
  suspects: Lease[],
  recordFolders: string[],
  mounts: Mount[],
): Promise<UnlistedLease[]> {
  const calls = new Set(await read('findPluginCalls'));
  const namespaces = mounts.filter(
    ({ type, path }) => type === 'nsfs' || (type === 'proc' && path.includes('/netns/')),
  );
  const paths = namespaces.map(({ path }) => path);
  const alive = new Set((await read('findLiveAddresses', paths)).map(addressNumber));
  const records = new Map<string, string>();
  for (const folder of recordFolders)
    for (const id of (await read('listFolder', folder)) ?? []) records.set(id, folder);

  function signOf({ address, owner }: Lease): string | undefined {
    if (!/^[0-9a-f]{64}$/.test(owner)) return "it does not hold a sandbox's ID";
    if (calls.has(owner)) return 'a CNI plugin is at work on its sandbox';
    if (alive.has(addressNumber(address))) return 'the address is alive in a network namespace';
    const folder = records.get(owner);
    return folder && `a runtime has its owner in ${folder}`;
  }
  return suspects.map((lease) => ({ ...lease, inUse: signOf(lease) }));
}
