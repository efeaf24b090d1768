import { evictionOf, type Purpose } from '../../actions/eviction/step.ts';
import { groupBy } from '../../core/collections.ts';
import type { Leak, Remedy, Spared } from '../../core/finding.ts';
import { whyKept } from '../../core/keep.ts';
import { describeObject, type Meta } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { kubectlCommand, operand, shellCommand } from '../../core/shell.ts';
import type { Pod } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import {
  isKilledAtCreation,
  oomLoopOf,
  whyNotEvictable,
  type EndLoopStep,
  type OomKilled,
  type OomLoop,
  type VolumeUsage,
} from './oom-loop.ts';

interface Victim extends OomLoop {
  pod: Pod;
  usedBytes?: number;
  step: EndLoopStep;
  /** Why bilge will not evict it. */
  obstacle?: string;
  isKept: boolean;
}

type Evidence = Given<never, 'namespaces'> & { pods: OomKilled; 'volume-usage'?: VolumeUsage[] };

const MOST_EXAMPLES = 5;

/** `seesMounts`: it is judging on the pods' own node. */
export function judgeOomLoops(
  { parts, origin, now, minAgeMs, thresholds }: RuleInput<Evidence, 'restarts' | 'volumeShare'>,
  purpose: Purpose,
  seesMounts = false,
): RuleResult {
  const usage = new Map(parts['volume-usage']?.map(({ podUid, bytes }) => [podUid, bytes]));
  const namespaces = new Map(parts.namespaces?.map((namespace) => [namespace.name, namespace]));

  function judge(pod: Pod): Victim | Spared {
    const spare = (reason: string): Spared => ({ identity: pod.uid, reason });
    const loop = oomLoopOf(pod);
    if (!loop) return spare('no container of it is down after an OOM kill');
    if (loop.container.restarts < thresholds.restarts && !isKilledAtCreation(loop.container))
      return spare('it has not restarted often enough to be a loop');
    if (minAgeMs > 0 && now - pod.createdAt < minAgeMs) return spare('it is younger than the minimum age');
    const usedBytes = usage.get(pod.uid);
    const fullBytes = ((loop.container.memoryLimit ?? loop.limit) * thresholds.volumeShare) / 100;
    if (!loop.killedBeforeStart) {
      if (usedBytes === undefined) return spare('its memory volume could not be measured');
      if (usedBytes < fullBytes) return spare(`its memory volume holds only ${formatBytes(usedBytes)}`);
    }
    const kept = whyPodKept(pod, namespaces.get(pod.namespace ?? ''), now);
    const detail = seesMounts ? undefined : unseenMounts(pod, purpose, origin.context);
    const step = { ...evictionOf(pod, purpose), detail, fullBytes };
    return { ...loop, pod, usedBytes, step, obstacle: whyNotEvictable(pod) ?? kept, isKept: kept !== undefined };
  }

  const verdicts = parts.pods.oomKilled.map(judge);
  const victims = verdicts.filter((verdict) => 'pod' in verdict);
  const groups = groupBy(victims, ({ pod }) => subjectOf(pod).uid).values();
  return {
    leaks: [...groups].flatMap(([first, ...others]) => (first ? describeLoop(first, others, origin.context) : [])),
    spared: [
      ...verdicts.filter((verdict) => 'reason' in verdict),
      ...victims.flatMap(({ pod, obstacle }) => (obstacle ? { identity: pod.uid, reason: obstacle } : [])),
    ],
  };
}

function whyPodKept(pod: Pod, namespace: Meta | undefined, now: number): string | undefined {
  const bearers = [
    { what: describeObject({ kind: 'Pod', ...pod }), keep: pod.keep },
    { what: `Namespace ${pod.namespace ?? ''}`, keep: namespace?.keep },
  ];
  return whyKept(bearers, pod.createdAt, now);
}

/** The replicas of one controller share a cause, and so a finding. */
function subjectOf(pod: Pod): Leak['subject'] {
  const { controller, namespace } = pod;
  const { kind, name, uid } = controller && controller.kind !== 'Node' ? controller : { kind: 'Pod', ...pod };
  return { kind, namespace, name, uid };
}

function describeLoop(first: Victim, others: Victim[], context: string | undefined): Leak {
  const { pod, container, limit, volumes } = first;
  const victims = [first, ...others];
  const measured = victims.flatMap(({ usedBytes }) => usedBytes ?? []);
  const names = listed(volumes.map(({ name }) => name));
  const where = others.length > 0 ? counted(victims.length, 'pod') : `pod ${pod.name}`;
  return {
    severity: 'warning',
    node: others.every((other) => other.pod.node === pod.node) ? pod.node : undefined,
    subject: subjectOf(pod),
    labels: pod.labels,
    summary: `Container ${container.name} of ${where} is OOM-killed at every start, and restarting it frees nothing.`,
    cause: `files in memory volume ${names} outlive the container, and still count against the pod's ${formatBytes(limit)} memory limit`,
    evidence: [
      ...victims.slice(0, MOST_EXAMPLES).map(evidenceOf),
      ...volumes.map(
        ({ name, sizeLimit }) =>
          `volume ${name} has ${sizeLimit === undefined ? 'no sizeLimit' : `a sizeLimit of ${formatBytes(sizeLimit)}`}`,
      ),
    ],
    victims: victims.map(({ pod: { namespace, name, uid } }) => ({
      subject: { kind: 'Pod', namespace, name, uid },
      what: 'killed at every start',
    })),
    held: {
      pods: victims.length,
      memoryBytes: measured.length > 0 ? measured.reduce((sum, bytes) => sum + bytes) : undefined,
    },
    remedy: remedyFor(first, victims, context),
    prevention: `give ${names} a sizeLimit that leaves the program room within ${formatBytes(limit)}, or put it on disk`,
  };
}

function evidenceOf({ pod, container, usedBytes, obstacle }: Victim): string {
  const proof =
    usedBytes === undefined
      ? 'the runtime was OOM-killed before the program could start'
      : `its memory volumes hold ${formatBytes(usedBytes)}`;
  const left = obstacle ? `; not evicted, as ${obstacle}` : '';
  return `pod ${pod.name}: ${counted(container.restarts, 'restart')}; ${proof}${left}`;
}

function remedyFor({ pod, obstacle, isKept }: Victim, victims: Victim[], context: string | undefined): Remedy {
  const steps = victims.filter((victim) => victim.obstacle === undefined).map(({ step }) => step);
  if (steps.length > 0) {
    const unseen = steps.some(({ detail }) => detail)
      ? ', with anything mounted in them, which only --node can see'
      : '';
    const summary = `evicts ${counted(steps.length, 'pod')}, for the controller to recreate; all emptyDir files are lost${unseen}`;
    return { summary, steps };
  }
  const kubectl = (...words: string[]): string => kubectlCommand(context, '-n', pod.namespace ?? '', ...words);
  const file = `${pod.name.replace(/^-|\//g, '_')}.yaml`;
  const isBare = !pod.controller && pod.propagatingVolume === undefined && !isKept;
  return {
    summary: `recreate the pod by hand, which loses its emptyDir files: ${obstacle ?? ''}`,
    steps,
    commands: isBare
      ? [
          `${kubectl('get', 'pod', operand(pod.name), '-o', 'yaml')} > ${shellCommand(file)}`,
          kubectl('replace', '--force', '-f', file),
        ]
      : [kubectl('describe', 'pod', operand(pod.name))],
  };
}

/** From elsewhere the eviction refuses only a pod whose spec expects mounts, and anyone on the node can make one. */
function unseenMounts({ node = '' }: Pod, { remoteRule = '' }: Purpose, context: string | undefined): string {
  const cluster = context === undefined ? [] : ['--context', context];
  const command = shellCommand('bilge', 'reclaim', ...cluster, '--node', node, '--rule', remoteRule);
  return `anything mounted in its volumes is wiped with it, and bilge sees such mounts only from ${node}; to have --yes check for them, use \`${command}\``;
}
