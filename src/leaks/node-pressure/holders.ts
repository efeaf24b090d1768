import { counted, listed } from '../../core/prose.ts';
import { resourceOf, usageOf, type Reading } from '../../evidence/pressure/pressure.ts';
import { formatAmount, twinsOf } from '../../evidence/pressure/threshold.ts';
import type { PressureEvidence } from './limits.ts';

/** One kind of thing that holds a resource. */
export interface Share {
  label: string;
  amount: number;
  isPartial: boolean;
  /** Its largest members, in words. */
  largest: string;
  /** Another rule reports it. */
  isLeak?: boolean;
}

interface Member {
  name?: string;
  amount: number;
  isPartial?: boolean;
}

/** The largest first. */
export function sharesOf(parts: PressureEvidence, reading: Reading): Share[] {
  const pods = usageOf(reading, parts.usage?.pods).map((pod) => ({ ...pod, name: podName(parts, pod.podUid) }));
  return [
    shareOf(reading, pods, (count) => counted(count, 'pod')),
    shareOf(reading, images(parts, reading, 'unused'), (count) => counted(count, 'unused image')),
    shareOf(reading, images(parts, reading, 'needed'), (count) => counted(count, 'needed image')),
    { ...shareOf(reading, deletedFiles(parts, reading), () => 'deleted files that are still open'), isLeak: true },
    { ...shareOf(reading, leftoverVolumes(parts, reading), () => "terminated pods' memory volumes"), isLeak: true },
  ]
    .filter(({ amount }) => amount > 0)
    .sort((a, b) => b.amount - a.amount);
}

/** Containers' logs, which their pods' amounts include. */
export function logsOf(parts: PressureEvidence, reading: Reading): number {
  return usageOf(reading, parts.usage?.logs).reduce((sum, { amount }) => sum + amount, 0);
}

function shareOf({ signal }: Reading, all: Member[], label: (count: number) => string): Share {
  const members = all.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);
  const named = members.flatMap(({ name, amount }) => (name ? `${name} (${formatAmount(signal, amount)})` : []));
  return {
    label: label(members.length),
    amount: members.reduce((sum, { amount }) => sum + amount, 0),
    isPartial: all.some(({ isPartial }) => isPartial),
    largest: listed(named),
  };
}

function podName(parts: PressureEvidence, podUid: string): string {
  const pod =
    parts['node-pods']?.pods.find(({ uid, staticUid }) => uid === podUid || staticUid === podUid) ??
    parts.runtime?.sandboxes.find((sandbox) => sandbox.podUid === podUid) ??
    parts['leftover-mounts']?.find((leftover) => leftover.podUid === podUid);
  return pod?.name ? [pod.namespace, pod.name].filter(Boolean).join('/') : podUid;
}

function images(parts: PressureEvidence, reading: Reading, kind: 'unused' | 'needed'): Member[] {
  if (!twinsOf(parts, reading).some(({ signal }) => signal.startsWith('imagefs.'))) return [];
  return (parts.images ?? [])
    .filter(({ neededBy }) => (neededBy === undefined) === (kind === 'unused'))
    .map(({ id, names, diskBytes, inodes = 0 }) => ({
      name: names[0] ?? id,
      amount: resourceOf(reading.signal) === 'inodes' ? inodes : diskBytes,
    }));
}

function deletedFiles(parts: PressureEvidence, { signal, filesystem }: Reading): Member[] {
  return (parts['deleted-files'] ?? [])
    .filter((file) =>
      // A pod's memory includes its files.
      signal === 'memory.available'
        ? file.isInMemory && file.holders.every(({ podUid }) => podUid === undefined)
        : filesystem !== undefined && file.filesystem === filesystem,
    )
    .map(({ path, bytes }) => (resourceOf(signal) === 'inodes' ? { amount: 1 } : { name: path, amount: bytes }));
}

function leftoverVolumes(parts: PressureEvidence, { signal }: Reading): Member[] {
  if (resourceOf(signal) !== 'memoryBytes') return [];
  // A pod's cgroup is charged for its memory volumes for as long as it exists.
  const charged = new Set(parts.usage?.pods.filter((pod) => pod.resource === 'memoryBytes').map((pod) => pod.podUid));
  return (parts['leftover-mounts'] ?? [])
    .filter(({ podUid }) => !charged.has(podUid))
    .map(({ podUid, mounts }) => ({
      name: podName(parts, podUid),
      amount: mounts.reduce((sum, { usedBytes = 0 }) => sum + usedBytes, 0),
    }));
}
