// host-local leases each pod an address, as a file, and only the sandbox's CNI DEL removes it. When that fails, the
// address is lost, until the range is used up and no pod can start.
import { defineAction } from '../../actions/action.ts';
import { kubelet, nodePods, runtime } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { NAME } from '../advice.ts';
import { defineLeak, defineRule, limitOn } from '../define.ts';
import { judgeLeakedIpLeases, type ReleaseAddressStep, type RestoreAddressStep } from './judge.ts';

/** The node's network and all of its leases. As a resource, it is read before the sandboxes that own them. */
export const ipLeases = defineSource({
  name: 'ip-leases',
  role: 'resource',
  needs: [kubelet],
  text: {
    owner: 'word',
    recordFolders: 'path',
    configFile: 'path',
    folder: 'path',
    subnet: 'word',
    rangeStart: 'word',
    rangeEnd: 'word',
    gateway: 'word',
    program: 'path',
    otherRuntime: 'word',
  },
  load: async () => (await import('./read.ts')).readIpLeases,
});

/** The leases that no sandbox owns, each with any sign that it is in use all the same. */
export const leakedLeases = defineSource({
  name: 'leaked-leases',
  role: 'other',
  needs: [kubelet, ipLeases, runtime, nodePods],
  text: { inUse: 'own-words', doubt: 'own-words', owner: 'word' },
  load: async () => (await import('./read.ts')).readLeakedLeases,
});

const restoreAddress = defineAction<RestoreAddressStep>({
  name: 'restore-address',
  changes: 'node',
  load: async () => (await import('./restore-address.action.ts')).prepareRestoreAddress,
});

const releaseAddress = defineAction<ReleaseAddressStep>({
  name: 'release-address',
  changes: 'node',
  reverse: {
    action: restoreAddress,
    load: async () => (await import('./restore-address.action.ts')).planRestoreAddress,
  },
  load: async () => (await import('./release-address.action.ts')).prepareReleaseAddress,
});

export const leakedIpLeases = defineRule({
  id: 'leaked-ip-leases',
  title: 'Pod addresses that are leased to no sandbox, and ranges that are nearly used up',
  scope: 'node',
  needs: [ipLeases, leakedLeases, runtime, nodePods],
  mayBeDenied: [ipLeases, leakedLeases],
  thresholds: {
    fullShare: { default: 90, unit: 'percent', description: 'From this share in use, a range is nearly used up' },
  },
  actions: [releaseAddress],
  judge: judgeLeakedIpLeases,
});

export default defineLeak({
  rules: [leakedIpLeases],
  limits: { 'pod-addresses': limitOn('addresses') },
  advises: [`kubectl get pods --all-namespaces --field-selector spec\\.nodeName=${NAME}`],
});
