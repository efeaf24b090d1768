import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ActionContext, Prepare, Refusal } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { readPortMapConfig } from './cni-config.ts';
import { ipLeases, leakedLeases } from './index.ts';
import {
  hazardOfReleasing,
  leaseIdentity,
  type IpLeases,
  type ReleaseAddressStep,
  type UnlistedLease,
} from './judge.ts';
import type { LeaseOperations } from './worker.ts';
import type { LeaseWriteOperations } from './write-leases.ts';

const LOCK_TRIES = 50;
const LOCK_POLL_MS = 100;
const UNMAP_DEADLINE_MS = 30_000;
/** portmap does nothing for a sandbox without mappings. Given any, it removes all that are under the sandbox's ID. */
const ANY_MAPPING = { portMappings: [{ hostPort: 1, containerPort: 1, protocol: 'tcp' }] };

/** Its guards come first, and change nothing. The engine then journals `record`, and calls `perform` and `measure`. */
export const prepareReleaseAddress: Prepare<ReleaseAddressStep> = async ({ identity, risk }, context) => {
  const { host, signal } = context;
  // The API was asked for the whole batch, and the sandboxes are listed again wherever there is a suspect.
  const parts = await readPartsAgain([ipLeases, leakedLeases], context, [kubelet, nodePods, runtime]);
  const { folder } = parts['ip-leases'];
  const lease = parts['leaked-leases'].find((candidate) => leaseIdentity(folder, candidate) === identity);
  if (!lease) return { refused: 'it has been released, or has a sandbox' };
  if (lease.inUse !== undefined) return { refused: lease.inUse };

  const read = host.reader<LeaseOperations>({ signal });
  const file = await read('readLease', folder, lease.address);
  if (file?.owner !== lease.owner || file.changedAt !== lease.changedAt) return { refused: 'it has changed' };
  const ports = await prepareUnmapping(parts['ip-leases'], lease, risk, context);
  if ('refused' in ports) return ports;

  return {
    record: { path: `${folder}/${lease.address}`, ...file },
    async perform() {
      // First: while the lease is there, no other pod gets the address.
      await ports.unmap();
      const write = writerOn<LeaseWriteOperations>(host.workers, { signal });
      const result = await whileLocked(() => write('removeLease', folder, file), signal);
      if (result === 'locked') return { refused: `another process holds ${folder}/lock` };
      if (result === 'changed') return { refused: 'it has changed' };
      return {
        async measure() {
          const isThere = (await read('readLease', folder, lease.address))?.owner === lease.owner;
          return isThere ? { freed: {}, remains: 'the lease is still there' } : { freed: { addresses: 1 } };
        },
      };
    },
  };
};

/** Repeats a change for as long as host-local may be expected to hold its lock. */
export async function whileLocked<Result>(change: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
  let result = await change();
  for (let tries = 1; result === 'locked' && tries < LOCK_TRIES; tries++) {
    await sleep(LOCK_POLL_MS, undefined, { signal });
    result = await change();
  }
  return result;
}

/** Returns what removes a lost sandbox's host ports, which would otherwise lead to the next pod that gets its address. */
async function prepareUnmapping(
  network: IpLeases,
  lease: UnlistedLease,
  risk: 'safe' | 'disruptive',
  { host, signal }: ActionContext,
): Promise<{ unmap: () => Promise<void> } | Refusal> {
  const hazard = hazardOfReleasing(network, lease);
  if (hazard !== undefined && risk === 'safe') return { refused: `it was safe when planned, but ${hazard}` };
  const { configFile, portMapper: { program } = {} } = network;
  if (program === undefined) return { unmap: () => Promise.resolve() };

  const config = await readPortMapConfig(host.reader({ signal }), configFile);
  if (!config) return { refused: `${configFile} has changed` };
  const call = {
    program,
    folder: dirname(program),
    sandboxId: lease.owner,
    config: { ...config, runtimeConfig: ANY_MAPPING },
  };
  const write = writerOn<LeaseWriteOperations>(host.workers, { signal, deadlineMs: UNMAP_DEADLINE_MS });
  return { unmap: () => write('runCniDel', call) };
}
