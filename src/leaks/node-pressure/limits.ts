import type { Limit } from '../../core/finding.ts';
import { isUnfinished } from '../../evidence/pods/pod.ts';
import { resourceOf, type Reading } from '../../evidence/pressure/pressure.ts';
import { evictionPoint, formatTarget, isSameResource, isSignal, twinsOf } from '../../evidence/pressure/threshold.ts';
import type { Parts } from '../../evidence/snapshot.ts';
import type { LimitKind } from '../define.ts';

/** `relieve` judges with less than a scan has. */
export type PressureEvidence = Partial<Parts> & Pick<Parts, 'kubelet' | 'signals'>;

export function signalLimits(parts: PressureEvidence): Limit[] {
  return parts.signals.map((reading) => ({
    name: reading.signal,
    node: nodeOf(parts),
    used: reading.capacity - reading.available,
    limit: reading.capacity,
    detail: describeThresholds(parts, reading),
  }));
}

/** Named apart from the cluster's `pod-slots`, which in a cluster of one node carries that node's name too. */
export function podSlotLimits({ 'node-pods': own }: PressureEvidence): Limit[] {
  if (!own?.podSlots || own.onlyNamespace !== undefined) return [];
  const used = own.pods.filter(isUnfinished).length;
  return [{ name: 'node-pod-slots', node: own.node, used, limit: own.podSlots, detail: 'ended pods take none' }];
}

export function describeThresholds(parts: PressureEvidence, reading: Reading): string | undefined {
  const thresholds = parts['eviction-thresholds'];
  if (!thresholds) return undefined;
  if (thresholds.isUnknown) return 'eviction threshold is not known';
  // Beside another signal, containerfs's thresholds are only copies.
  const signals = twinsOf(parts, reading)
    .map(({ signal }) => signal)
    .filter((signal, index) => index === 0 || !signal.startsWith('containerfs.'));
  const conditions = signals.flatMap((signal) =>
    (['hard', 'soft'] as const).flatMap((kind) => {
      const amount = thresholds[kind][signal];
      return amount ? formatTarget({ signal, amount }).replace('>', '<') + (kind === 'soft' ? ' (soft)' : '') : [];
    }),
  );
  return conditions.length > 0 ? `evicts at ${conditions.join(' or ')}` : 'no eviction threshold';
}

export const signalLimit: LimitKind = {
  heldBy: ({ node, held }, { name }) => (node !== undefined && isSignal(name) ? held[resourceOf(name)] : 0),
  reserve({ name }, parts: Partial<Parts>) {
    const reading = parts.signals?.find(({ signal }) => signal === name);
    return reading && evictionPoint(parts, reading);
  },
  // Images that nothing needs. Undefined where images take none of it, or were not read.
  collectable({ name }, { signals = [], images }: Partial<Parts>) {
    const reading = signals.find(({ signal }) => signal === name);
    if (!reading || !signals.some((other) => other.signal.startsWith('imagefs.') && isSameResource(reading, other)))
      return undefined;
    const resource = resourceOf(reading.signal) === 'inodes' ? 'inodes' : 'diskBytes';
    return images?.reduce((total, image) => total + (image.neededBy === undefined ? (image[resource] ?? 0) : 0), 0);
  },
};

export function nodeOf(parts: PressureEvidence): string {
  return parts['node-pods']?.node ?? parts.kubelet.nodeName;
}
