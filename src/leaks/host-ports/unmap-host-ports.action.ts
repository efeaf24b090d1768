import type { Prepare } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { portOwners, stalePorts } from './index.ts';
import { hazardOfUnmapping, portsOf, type UnmapHostPortsStep } from './judge.ts';
import type { HostPortOperations } from './worker.ts';
import type { HostPortWriteOperations } from './write-rules.ts';

const DEADLINE_MS = 60_000;

export const prepareUnmapHostPorts: Prepare<UnmapHostPortsStep> = async ({ identity, risk }, context) => {
  const { host, signal } = context;
  // The API was asked for the whole batch, and the runtime is asked again wherever there is a suspect.
  const parts = await readPartsAgain([portOwners, stalePorts], context, [kubelet, nodePods, runtime]);
  const sandbox = parts['stale-ports'].find(({ id }) => id === identity);
  if (!sandbox) return { refused: 'its rules have gone, or its sandbox runs' };
  if (sandbox.inUse !== undefined) return { refused: sandbox.inUse };
  const hazard = hazardOfUnmapping(sandbox);
  if (hazard !== undefined && risk === 'safe') return { refused: `it was safe when planned, but ${hazard}` };
  return {
    record: sandbox,
    async perform() {
      const write = writerOn<HostPortWriteOperations>(host.workers, { signal, deadlineMs: DEADLINE_MS });
      for (const { backend, family, ids } of parts['port-owners'])
        if (ids.includes(identity)) await write('removePortMappings', { backend, family }, identity);
      return {
        async measure() {
          const tables = await host.reader<HostPortOperations>({ signal })('findPortOwners');
          return tables.some(({ ids }) => ids.includes(identity))
            ? { freed: {}, remains: 'the kernel still has rules of it' }
            : { freed: { hostPorts: portsOf(sandbox.mappings).length } };
        },
      };
    },
  };
};
