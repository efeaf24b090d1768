import type { LedgerOwner } from '../ledger.ts';

/** Under the cgroupfs driver, systemd's, and where the kubelet has systemd's and the runtime has not. */
const POD = /^(?:(?:.*-)?kubepods(?:-burstable|-besteffort)?-)?pod([0-9a-f][0-9a-f_-]{31,35})(?:\.slice)?(?::|$)/;
const UNIT = /\.(service|scope|mount|socket|swap)$/;

/** Whose a cgroup is, by its name alone. */
export function ownerOfCgroup(name: string): Extract<LedgerOwner, { kind: 'Pod' | 'Unit' }> | undefined {
  const uid = POD.exec(name)?.[1];
  if (uid !== undefined) return { kind: 'Pod', uid: uid.replaceAll('_', '-') };
  return UNIT.test(name) ? { kind: 'Unit', name } : undefined;
}

export function containerIdIn(path: string): string | undefined {
  return /[0-9a-f]{64}/.exec(path)?.[0];
}
