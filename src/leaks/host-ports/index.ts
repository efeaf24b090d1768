// portmap forwards each hostPort with a NAT rule, which only the sandbox's CNI DEL removes. The first rule for a port
// wins, so one that is left takes the traffic of every later pod with that port.
import { defineAction } from '../../actions/action.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeStaleHostPorts, type UnmapHostPortsStep } from './judge.ts';

/** The sandboxes that have rules. As a resource, it is read before the list of them. */
export const portOwners = defineSource({
  name: 'port-owners',
  role: 'resource',
  needs: [kubelet],
  text: { backend: 'word', family: 'word', ids: 'word' },
  load: async () => (await import('./read.ts')).readPortOwners,
});

/** The rules of those that do not run, and whom they take traffic from or send it to. */
export const stalePorts = defineSource({
  name: 'stale-ports',
  role: 'other',
  needs: [kubelet, portOwners, runtime, nodePods],
  text: {
    backend: 'word',
    family: 'word',
    protocol: 'word',
    hostAddress: 'word',
    inUse: 'own-words',
    doubt: 'own-words',
  },
  load: async () => (await import('./read.ts')).readStalePorts,
});

const unmapHostPorts = defineAction<UnmapHostPortsStep>({
  name: 'unmap-host-ports',
  changes: 'node',
  load: async () => (await import('./unmap-host-ports.action.ts')).prepareUnmapHostPorts,
});

export const staleHostPorts = defineRule({
  id: 'stale-host-ports',
  title: "hostPort rules that still lead to a dead pod's address",
  scope: 'node',
  needs: [stalePorts, nodePods],
  mayBeDenied: [stalePorts],
  actions: [unmapHostPorts],
  judge: judgeStaleHostPorts,
});

export default defineLeak({ rules: [staleHostPorts] });
