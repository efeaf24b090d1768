// The two sources: every lease, and then those that look lost.
import type { Mount } from '../../core/node/mount.ts';
import { CRIO, type Sandbox } from '../../core/node/runtime.ts';
import { listed } from '../../core/prose.ts';
import type { NodePod } from '../../evidence/node/node.ts';
import {
  networkMountsIn,
  podOfResult,
  readRecordOwners,
  RECORD_FOLDERS,
  whyAbsenceUnproven,
  whyAliveUnseen,
} from '../../evidence/node/pod-networks.ts';
import { stillThere } from '../../evidence/node/second-sighting.ts';
import { keepersIn } from '../../evidence/node/vanished-pods.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { Absent, Unavailable, type ReadContext } from '../../evidence/source.ts';
import type { Reader } from '../../platform/host.ts';
import { findLeaseNetwork, readNetworkSettings } from './cni-config.ts';
import {
  addressNumber,
  leaseIdentity,
  poolOf,
  type IpLeaseParts,
  type IpLeases,
  type Lease,
  type UnlistedLease,
} from './judge.ts';
import type { LeaseOperations } from './worker.ts';

/** A pod's date is by the API server's clock, and a lease's by the node's. */
const CLOCK_SLACK_MS = 5000;

export async function readIpLeases(
  { host, signal, note }: ReadContext,
  { kubelet: { runtimeEndpoint } }: Given<'kubelet'>,
): Promise<IpLeases> {
  if (runtimeEndpoint === undefined)
    throw new Error("the container runtime's socket was not found; pass --runtime-endpoint");
  const read = host.reader<LeaseOperations>({ signal });
  const settings = await readNetworkSettings(await host.runtime(runtimeEndpoint), signal);
  const { sandboxFolders = [], further = [] } = settings;
  const unread = further.length > 0 && `containerd sets ${listed(further)}, and further networks are not checked`;
  const network = await findLeaseNetwork(read, runtimeEndpoint, settings).catch((error: unknown) => {
    throw error instanceof Absent && unread ? new Unavailable(`${error.message}; ${unread}`) : error;
  });
  if (unread) note(unread);
  const leases = await read('readLeases', network.folder);
  // nerdctl puts containerd's namespace before the container's ID.
  if (leases.some(({ owner }) => /.-[0-9a-f]{64}$/.test(owner)))
    throw new Unavailable(`${network.folder} is shared with nerdctl`);
  return { ...network, leases, recordFolders: [...sandboxFolders, ...RECORD_FOLDERS] };
}

export async function readLeakedLeases(
  context: ReadContext,
  parts: Given<'kubelet' | 'runtime' | 'node-pods'> & Pick<IpLeaseParts, 'ip-leases'>,
): Promise<UnlistedLease[]> {
  const { host, signal } = context;
  const { kubelet, runtime, 'ip-leases': network, 'node-pods': nodePods } = parts;
  const { pods, onlyNamespace } = nodePods;
  const read = host.reader<LeaseOperations>({ signal });
  const listSandboxes = async (): Promise<Sandbox[]> =>
    (await host.runtime(kubelet.runtimeEndpoint ?? '')).listSandboxes({}, signal);
  await assertLeasesAreSeen(read, network, pods, listSandboxes);
  checkNetworkIsRuntimes(network, runtime.sandboxes, context);
  if (onlyNamespace !== undefined) return [];

  const suspects = await stillThere(
    context,
    unlisted(network.leases, runtime.sandboxes),
    (lease) => leaseIdentity(network.folder, lease),
    () => read('readLeases', network.folder),
  );
  if (suspects.length === 0) return [];

  const mounts = await host.mounts();
  const seen = await withSignsOfUse(read, suspects, network.recordFolders, mounts);
  const hidden = await read('findHiddenNetworks', networkMountsIn(mounts));
  const examined = seen.map((lease) => ({ ...lease, inUse: lease.inUse ?? whyAliveUnseen(lease.owner, hidden) }));
  // Last, because a sandbox whose set-up has just ended shows no plugin, and in a VM may show no address.
  const sandboxes = await listSandboxes();
  const doubt = whyAbsenceUnproven(hidden, sandboxes);
  const leases: UnlistedLease[] = [];
  for (const lease of withWaitingPods(unlisted(examined, sandboxes), pods, sandboxes)) {
    const isLost = lease.inUse === undefined;
    const pod =
      isLost &&
      ((await podOfResult(read, `${network.name}-${lease.owner}-eth0`)) ?? {
        keepers: await keepersIn(context, nodePods),
      });
    leases.push({ ...lease, ...pod, doubt });
  }
  return leases;
}

function unlisted<Kind extends Lease>(leases: Kind[], sandboxes: Sandbox[]): Kind[] {
  const ids = new Set(sandboxes.map(({ id }) => id));
  return leases.filter(({ owner }) => !ids.has(owner));
}

/**
 * Where the runtime did not tell, one lease of a sandbox that it lists shows that this is its network, and that it takes
 * leases under its sandboxes' IDs. CRI-O is known to do that, so its lost leases count even when no other is left.
 */
function checkNetworkIsRuntimes(
  { otherRuntime, folder, leases }: IpLeases,
  sandboxes: Sandbox[],
  context: ReadContext,
): void {
  if (otherRuntime === undefined || unlisted(leases, sandboxes).length < leases.length) return;
  const doubt = `${otherRuntime} does not tell which CNI config it uses, and none of its sandboxes has a lease in ${folder}`;
  if (otherRuntime !== CRIO) throw new Unavailable(doubt);
  context.note(doubt);
}

/**
 * A folder with no lease is an empty range only while no pod has an address from it. Otherwise the plugin keeps its
 * leases where bilge cannot see them, as when it runs in a container of its own.
 */
async function assertLeasesAreSeen(
  read: Reader<LeaseOperations>,
  { folder, leases, rangeSets }: IpLeases,
  pods: NodePod[],
  listSandboxes: () => Promise<Sandbox[]>,
): Promise<void> {
  if (leases.length > 0) return;
  const pools = rangeSets.flatMap((ranges) => poolOf(ranges) ?? []);
  const addressed = pods.filter(
    ({ address }) => address !== undefined && (pools.length === 0 || pools.some((pool) => pool.has(address))),
  );
  // The first pod may have come since the leases were read, and the last may be going.
  if (addressed.length === 0 || (await read('readLeases', folder)).length > 0) return;
  const ready = new Set((await listSandboxes()).filter((sandbox) => sandbox.ready).map(({ podUid }) => podUid));
  const pod = addressed.find(({ uid, staticUid, deletedAt }) => deletedAt === undefined && ready.has(staticUid ?? uid));
  if (!pod) return;
  throw new Error(
    `pod ${pod.namespace ?? ''}/${pod.name} has an address, and ${folder} shows no lease, so the plugin keeps them out of sight; if it always does, pass --skip-rule leaked-ip-leases`,
  );
}

/**
 * A sandbox that is being set up is in no list. From its lease until its address is on an interface, a plugin runs
 * for it; from then on the address is alive. Looking in that order leaves it no moment to slip through.
 */
export async function withSignsOfUse(
  read: Reader<LeaseOperations>,
  suspects: Lease[],
  recordFolders: string[],
  mounts: Mount[],
): Promise<UnlistedLease[]> {
  const calls = new Set(await read('findPluginCalls'));
  const alive = new Set((await read('findLiveAddresses', networkMountsIn(mounts))).map(addressNumber));
  const records = await readRecordOwners(read, recordFolders);

  function signOf({ address, owner }: Lease): string | undefined {
    if (!/^[0-9a-f]{64}$/.test(owner)) return "it does not hold a sandbox's ID";
    if (calls.has(owner)) return 'a CNI plugin is at work on its sandbox';
    if (alive.has(addressNumber(address))) return 'the address is alive in a network namespace';
    const folder = records.get(owner);
    return folder && `a runtime has its owner in ${folder}`;
  }
  return suspects.map((lease) => ({ ...lease, inUse: signOf(lease) }));
}

/**
 * Leaves each pod that waits for a sandbox the newest lease that could be its own. It gets only one: a range that is
 * used up keeps pods waiting, and they must not stand in the way of its cure.
 */
export function withWaitingPods(leases: UnlistedLease[], pods: NodePod[], sandboxes: Sandbox[]): UnlistedLease[] {
  const started = new Set(sandboxes.filter(({ ready }) => ready).map(({ podUid }) => podUid));
  const waiting = pods
    .filter(({ phase, uid, staticUid }) => phase === 'Pending' && !started.has(staticUid ?? uid))
    .sort((a, b) => b.createdAt - a.createdAt);
  return leases
    .toSorted((a, b) => b.changedAt - a.changedAt)
    .map((lease) => {
      if (lease.inUse !== undefined) return lease;
      const index = waiting.findIndex(({ createdAt }) => createdAt - CLOCK_SLACK_MS <= lease.changedAt);
      const [pod] = index < 0 ? [] : waiting.splice(index, 1);
      return pod ? { ...lease, inUse: `it may be for ${pod.namespace ?? ''}/${pod.name}, which is starting` } : lease;
    });
}
