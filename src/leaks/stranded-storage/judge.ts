import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Leak, Victim } from '../../core/finding.ts';
import { sumHeld } from '../../core/held.ts';
import { counted } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { kubectlCommand } from '../../core/shell.ts';
import { waitingFor, type WaitingPods } from '../../evidence/pods/claims.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import type { UnboundClaim } from './read-claims.ts';
import type { ReleasedVolume, StorageParts, StrandedAttachment } from './read.ts';

const MOST_NAMED = 5;

type Input = RuleInput<
  StorageParts & { pods?: WaitingPods; 'unbound-claims'?: UnboundClaim[]; 'idle-attachments'?: StrandedAttachment[] },
  'retainedFor' | 'deletingFor' | 'detachingFor'
>;

export function judgeStrandedStorage(input: Input): RuleResult {
  const { parts, now, minAgeMs, thresholds } = input;
  const lasting = <Item extends { since: number }>(items: Item[], floorOf: (item: Item) => number = () => 0): Item[] =>
    items
      .filter((item) => Math.max(0, now - item.since) >= Math.max(minAgeMs, floorOf(item)))
      .sort((a, b) => a.since - b.since);
  const volumes = lasting(parts.storage.volumes, ({ isRetained, message }) =>
    isRetained || message ? 0 : thresholds.deletingFor,
  );
  const byClass = groupBy(volumes, ({ storageClass, isRetained }) => `${isRetained} ${storageClass ?? ''}`);
  const byNode = groupBy(lasting(parts.storage.attachments), ({ node }) => node);
  const idle = lasting(parts['idle-attachments'] ?? [], () => thresholds.detachingFor);
  return {
    leaks: [
      ...[...byClass.values()].flatMap((group) => describeVolumes(group, input)),
      ...[...byNode.values()].flatMap((group) => describeAttachments(group, input)),
      ...[...groupBy(idle, ({ node }) => node)].map(([node, group]) => describeIdle(node, group, input)),
    ],
  };
}

function describeVolumes(volumes: ReleasedVolume[], { parts, now, thresholds, origin }: Input): Leak | [] {
  const [oldest] = volumes;
  if (!oldest) return [];
  const { isRetained, storageClass, since } = oldest;
  const held = sumHeld(volumes.map(({ bytes }) => ({ volumes: 1, storageBytes: bytes })));
  const failure = volumes.find(({ message }) => message)?.message;
  const names = new Set(volumes.map(({ name }) => name));
  const claims = parts['unbound-claims']?.flatMap(({ claim, volume }) => (names.has(volume) ? claim : []));
  const victims = waitingFor(claims ?? [], parts.pods);
  const rebinding =
    victims.length > 0
      ? 'a released volume binds to no new claim, even one of the same name, until its spec.claimRef.uid is cleared, which hands over its data too. Otherwise, '
      : '';
  return {
    severity: isRetained && now - since < thresholds.retainedFor && victims.length === 0 ? 'info' : 'warning',
    subject: {
      kind: isRetained ? 'RetainedVolumes' : 'UndeletedVolumes',
      name: storageClass ? `of class ${storageClass}` : 'of no class',
    },
    echoes: volumes.map(({ name }) => `deletion of PersistentVolume ${name}` as const),
    summary: `${counted(volumes.length, 'volume has', 'volumes have')} lost ${volumes.length === 1 ? 'its claim' : 'their claims'}, with ${formatBytes(held.storageBytes ?? 0)} that nothing can use.`,
    cause: isRetained
      ? 'the reclaim policy is Retain, so a volume stays until a person deletes it'
      : `the provisioner has not deleted them${failure ? `: ${failure}` : ''}`,
    evidence: volumes
      .slice(0, MOST_NAMED)
      .map(
        ({ name, bytes, claim, since: at }) =>
          `${name}: ${formatBytes(bytes)}, released ${age(at, now)} ago${claim ? ` by ${claim}` : ''}`,
      ),
    victims,
    held,
    remedy: {
      summary: isRetained
        ? `${rebinding}decide whether the data is needed; deleting a retained volume leaves its disk, which must then be deleted at the provider`
        : 'see why the provisioner fails, and that it still runs',
      steps: [],
      commands: [kubectlCommand(origin.context, 'describe', `persistentvolume/${oldest.name}`)],
    },
    prevention: isRetained
      ? 'use reclaimPolicy: Delete for data that need not outlive its claim'
      : "delete a driver's volumes before the driver",
  };
}

function describeAttachments(attachments: StrandedAttachment[], { parts, now, origin }: Input): Leak | [] {
  // An attacher that was asked and has not delivered is the graver fault: the rest will end up waiting for it too.
  const first = attachments.find(({ isWanted }) => !isWanted) ?? attachments[0];
  if (!first) return [];
  const { node, attacher, isWanted } = first;
  const failure = attachments.find(({ message }) => message)?.message;
  const deletions = attachments.map(({ name }) => `deletion of VolumeAttachment ${name}` as const);
  return {
    severity: 'warning',
    subject: { kind: 'Node', name: node },
    drives: deletions,
    // An attacher that also holds volumes elsewhere is a finding of its own, and this one's cause.
    suffers: deletions,
    summary: `This node is gone, and ${counted(attachments.length, 'volume is', 'volumes are')} still attached to it.${parts.pods ? '' : ' A pod elsewhere may be waiting for one.'}`,
    cause: isWanted
      ? `kube-controller-manager has not asked ${attacher} to detach them: once the node's pods have gone, it waits 6 minutes for an unmount`
      : `${attacher} has not detached them${failure ? `: ${failure}` : ''}`,
    evidence: attachments
      .slice(0, MOST_NAMED)
      .map(
        ({ name, volume = 'an inline volume', bytes, since, isWanted }) =>
          `${name}: ${volume}${bytes === undefined ? '' : `, ${formatBytes(bytes)}`}, ${isWanted ? 'attached' : 'detaching'} for ${age(since, now)}`,
      ),
    victims: waitingElsewhere(node, attachments, parts.pods),
    held: sumHeld(attachments.map(({ bytes }) => ({ attachments: 1, storageBytes: bytes }))),
    remedy: {
      summary: isWanted
        ? "make sure at the provider that the machine is off. If they outlast the wait, read the controller manager's log: with --disable-force-detach-on-timeout it waits for good"
        : "make sure at the provider that the machine is off and its disks are detached, then look at the driver's attacher",
      steps: [],
      commands: [kubectlCommand(origin.context, 'describe', `volumeattachment/${first.name}`)],
    },
    prevention: 'drain a node, and wait for its attachments to go, before deleting it',
  };
}

function describeIdle(node: string, attachments: StrandedAttachment[], { parts, now, origin }: Input): Leak {
  return {
    severity: 'warning',
    node,
    subject: { kind: 'Node', name: node },
    summary: `${counted(attachments.length, 'volume is', 'volumes are')} still attached to this node, where no pod has a use for ${attachments.length === 1 ? 'it' : 'them'}, while a pod elsewhere waits.`,
    cause:
      "kube-controller-manager has not asked for a detach. It waits while the Node's status.volumesInUse lists a volume, which is until the kubelet has unmounted it, and it does not see an attachment that it has lost track of",
    evidence: attachments
      .slice(0, MOST_NAMED)
      .map(
        ({ name, volume = '', since }) =>
          `VolumeAttachment ${name}: ${volume}, wanted elsewhere for ${age(since, now)}`,
      ),
    victims: waitingElsewhere(node, attachments, parts.pods),
    held: sumHeld(attachments.map(({ bytes }) => ({ attachments: 1, storageBytes: bytes }))),
    remedy: {
      summary:
        'find what keeps the volume mounted on this node, or bring its kubelet back. Delete the attachment only once the volume is known to be unmounted, or the machine off: a disk that is detached while mounted loses writes',
      steps: [],
      commands: [`volumeattachment/${attachments[0]?.name ?? ''}`, `node/${node}`].map((what) =>
        kubectlCommand(origin.context, 'describe', what),
      ),
    },
    prevention: 'do not force the deletion of pods that have volumes, and drain a node before it is stopped',
  };
}

function waitingElsewhere(node: string, attachments: StrandedAttachment[], { waiting }: WaitingPods = {}): Victim[] {
  const claims = attachments.flatMap(({ claim }) => claim ?? []);
  return waitingFor(claims, { waiting: waiting?.filter((pod) => pod.node !== node) });
}

function age(since: number, now: number): string {
  return formatDuration(Math.max(0, now - since));
}
