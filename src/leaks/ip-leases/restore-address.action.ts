import type { PlanReverse, Prepare } from '../../actions/action.ts';
import { readPartsAgain } from '../../actions/read-again.ts';
import { kubelet } from '../../evidence/index.ts';
import { writerOn } from '../../platform/linux/write-operations.ts';
import { ipLeases } from './index.ts';
import { poolOf, type RestoreAddressStep } from './judge.ts';
import { whileLocked } from './release-address.action.ts';
import type { LeaseFile } from './worker.ts';
import type { LeaseWriteOperations } from './write-leases.ts';

export const planRestoreAddress: PlanReverse<RestoreAddressStep> = ({ action, record }) => {
  const { path, address, text, changedAt = 0 } = (record ?? {}) as Partial<LeaseFile & { path: string }>;
  if (path === undefined || address === undefined || text === undefined)
    return { refused: 'the journal does not have the lease' };
  const { namespace } = action;
  return {
    action: 'restore-address',
    risk: 'disruptive',
    target: path,
    identity: path,
    detail: 'no new pod gets the address; host ports that led to it do not come back',
    keep: { namespace, since: changedAt },
    subject: { kind: 'Network', namespace, name: path.split('/').at(-2) ?? '' },
    lease: { address, text },
  };
};

export const prepareRestoreAddress: Prepare<RestoreAddressStep> = async ({ target, lease }, context) => {
  const { host, signal } = context;
  const { folder, leases, rangeSets } = (await readPartsAgain([ipLeases], context, [kubelet]))['ip-leases'];
  if (target !== `${folder}/${lease.address}`)
    return { refused: `this node's network now keeps its leases in ${folder}` };
  if (rangeSets.length > 0 && !rangeSets.some((ranges) => poolOf(ranges)?.has(lease.address)))
    return { refused: "the address is no longer in this node's range" };
  const TAKEN = { refused: 'the address has been leased since' };
  if (leases.some(({ address }) => address === lease.address)) return TAKEN;

  return {
    async perform() {
      const write = writerOn<LeaseWriteOperations>(host.workers, { signal });
      const result = await whileLocked(() => write('restoreLease', folder, lease), signal);
      if (result === 'locked') return { refused: `another process holds ${folder}/lock` };
      if (result === 'taken') return TAKEN;
      return { measure: () => Promise.resolve({ freed: {} }) };
    },
  };
};
