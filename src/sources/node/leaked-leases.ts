import { leaseIdentity, type Lease } from '../../model/ip-leases.ts';
import type { Sandbox } from '../../model/runtime.ts';
import { readMounts } from '../../platform/linux/mount-table.ts';
import { defineSource } from '../source.ts';
import { withSignsOfUse } from './ip-leases/signs-of-use.ts';
import { withWaitingPods } from './ip-leases/waiting-pods.ts';
import { stillThere } from './second-sighting.ts';

export const leakedLeases = defineSource({
  name: 'leaked-leases',
  needs: ['kubelet', 'ip-leases', 'runtime', 'node-pods'],
  async read(context, { kubelet, 'ip-leases': network, runtime, 'node-pods': { pods, onlyNamespace } }) {
    if (onlyNamespace !== undefined) return [];
    const { host, signal } = context;
    const read = host.reader({ signal });
    const suspects = await stillThere(
      context,
      unlisted(network.leases, runtime.sandboxes),
      (lease) => leaseIdentity(network.folder, lease),
      () => read('readLeases', network.folder),
    );
    if (suspects.length === 0) return [];

    const examined = await withSignsOfUse(read, suspects, network.recordFolders, await readMounts());
    // Last, because a sandbox whose set-up has just ended shows no plugin, and in a VM may show no address.
    const sandboxes = await (await host.runtime(kubelet.runtimeEndpoint ?? '')).listSandboxes({}, signal);
    return withWaitingPods(unlisted(examined, sandboxes), pods, sandboxes);
  },
});

function unlisted<Kind extends Lease>(leases: Kind[], sandboxes: Sandbox[]): Kind[] {
  const ids = new Set(sandboxes.map(({ id }) => id));
  return leases.filter(({ owner }) => !ids.has(owner));
}
