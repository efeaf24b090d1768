import { groupBy } from '../../core/collections.ts';
import type { Leak, Spared } from '../../core/finding.ts';
import { keepOfVanished, type PodTrace } from '../../core/keep.ts';
import type { FileIdentity, LoopDevice } from '../../core/node/loop.ts';
import { refOf } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import { operand, shellCommand } from '../../core/shell.ts';
import type { Step } from '../../core/step.ts';
import type { NodePod } from '../../evidence/node/node.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

export interface BlockLoop extends LoopDevice {
  /** Its file has been unlinked, as a disk's is when the disk is disconnected. */
  isDeleted: boolean;
  /** Both are unset when its file has no path any more. */
  podUid?: string;
  volume?: string;
}

export interface LeakedLoop extends BlockLoop {
  backing: FileIdentity;
  /** The first 63 bytes of the path that it was attached by, where that is all that is known. */
  givenPath?: string;
  inUse?: string;
  /** When its folder last changed: the only date that a vanished pod leaves. */
  changedAt?: number;
  /** Set when its pod has gone from the API. */
  trace?: PodTrace;
}

export interface ReleaseLoopStep extends Step {
  action: 'release-loop';
}

const MOST_SHOWN = 5;

/** A device's number goes to another file at once. */
export function identityOfLoop({ device, file, backing }: LeakedLoop): string {
  return `${device}@${backing.device}/${backing.inode} ${file}`;
}

export function judgeLeakedLoopDevices({
  parts,
  now,
  minAgeMs,
}: RuleInput<Given<'node-pods'> & { 'leaked-loops': LeakedLoop[] }>): RuleResult {
  const { node, pods } = parts['node-pods'];
  const leaks: Leak[] = [];
  const spared: Spared[] = [];
  for (const [podUid, loops] of groupBy(parts['leaked-loops'], (loop) => loop.podUid)) {
    if (podUid === undefined) {
      leaks.push(pathless(node, loops));
      continue;
    }
    const pod = pods.find(({ uid }) => uid === podUid);
    const since = pod
      ? Math.max(pod.endedAt, pod.deletedAt ?? 0)
      : Math.max(...loops.map(({ changedAt = 0 }) => changedAt));
    const isYoung = Math.max(0, now - since) < minAgeMs;
    if (!isYoung) leaks.push(leftByPod(node, podUid, pod, loops, since));
    for (const loop of loops) {
      const reason = isYoung ? 'it is younger than --min-age' : loop.inUse;
      if (reason !== undefined) spared.push({ identity: identityOfLoop(loop), reason });
    }
  }
  return { leaks, spared };
}

function leftByPod(node: string, podUid: string, pod: NodePod | undefined, loops: LeakedLoop[], since: number): Leak {
  const trace = loops[0]?.trace ?? {};
  const { namespace, name = podUid } = pod ?? trace;
  const isStuck = pod?.deletedAt !== undefined;
  const steps = loops
    .filter(({ inUse }) => inUse === undefined)
    .map((loop): ReleaseLoopStep => ({
      action: 'release-loop',
      risk: 'safe',
      target: loop.device,
      identity: identityOfLoop(loop),
      keep: pod ? { object: refOf('v1', 'Pod', pod), since } : keepOfVanished(trace, since),
    }));
  const volumes = [...new Set(loops.flatMap(({ volume }) => volume ?? []))];
  const state = pod ? (isStuck ? 'cannot finish terminating' : 'has ended') : 'is gone';
  const forgotten = pod
    ? 'the kubelet has not released its block volume'
    : 'the pod went before the kubelet had released its block volume';
  return {
    severity: isStuck ? 'critical' : 'warning',
    node,
    subject: { kind: 'Pod', namespace, name, uid: podUid },
    labels: pod?.labels,
    drives: [`volumes of ${podUid}`],
    summary: `The pod ${state}, and ${listed(loops.map(({ device }) => device))} still ${loops.length > 1 ? 'hold' : 'holds'} its block volume ${listed(volumes)} open.`,
    cause: loops.some(({ isDeleted }) => isDeleted)
      ? "the volume's device was disconnected or its file removed, which changes the path that the kubelet finds the loop device by"
      : forgotten,
    evidence: loops.map(
      ({ device, file, isDeleted, inUse }) =>
        `${device} is attached to ${file}${isDeleted ? ' (deleted)' : ''}; ${inUse ?? 'nothing uses it'}`,
    ),
    held: { loopDevices: loops.length },
    remedy:
      steps.length > 0
        ? {
            summary: `detaches ${counted(steps.length, 'loop device')}; the volume and its data stay as they are`,
            steps,
          }
        : { summary: 'stop what uses the loop device, then scan again', steps, commands: lookAt(loops) },
    prevention:
      'upgrade a kubelet that cannot release a disconnected disk, and do not force the deletion of a pod with a block volume',
  };
}

/** Nothing says whose they were, and one may be all that keeps a running pod's disk from being removed. */
function pathless(node: string, loops: LeakedLoop[]): Leak {
  return {
    severity: 'warning',
    node,
    subject: { kind: 'Node', name: node },
    summary: `Block volumes are held open by ${counted(loops.length, 'loop device')} that the kubelet has lost track of.`,
    cause:
      "the mount that each was attached through is gone, as when the kubelet's own container is replaced, so it cannot find them by path",
    evidence: loops
      .slice(0, MOST_SHOWN)
      .map(
        ({ device, givenPath = '', inUse }) => `${device} was attached to ${givenPath}…; ${inUse ?? 'nothing uses it'}`,
      ),
    held: { loopDevices: loops.length },
    remedy: {
      summary: 'once no pod on the node uses its volume, detach each with losetup --detach',
      steps: [],
      commands: lookAt(loops),
    },
    prevention:
      'drain a node with block volumes before its kubelet gets a new mount namespace, and never unmount their files lazily',
  };
}

function lookAt(loops: LeakedLoop[]): string[] {
  const folders = loops
    .slice(0, MOST_SHOWN)
    .map(({ device }) => operand(`${device.replace('/dev/', '/sys/block/')}/holders`));
  return [shellCommand('ls', '-la', ...folders)];
}
