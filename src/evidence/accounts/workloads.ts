// Puts a pod down to the workload that an operator knows it by.
import type { Subject } from '../../core/finding.ts';
import type { Meta } from '../../core/object.ts';
import { isUnfinished } from '../pods/pod.ts';
import type { Parts } from '../snapshot.ts';

export interface KnownPod {
  pod: Subject;
  workload: Subject;
  /** `gone`: the API server does not have it. `unknown`: that was not asked. */
  state: 'live' | 'ended' | 'gone' | 'unknown';
}

export type PodFinder = (pod: { uid: string; namespace?: string; name?: string }) => KnownPod;

/** `summary-pods` are those of the nodes whose kubelets were asked from afar. */
export type PodEvidence = Partial<Pick<Parts, 'node-pods' | 'runtime'>> & { 'summary-pods'?: ListedPod[] };

export type ListedPod = Meta & { phase?: string; staticUid?: string };

const MINUTE_MS = 60_000;
const LATEST_RUN_MS = 30 * 24 * 60 * MINUTE_MS;

/** With several readings, the later ones win: a pod keeps its workload after it has gone. */
export function podFinder(...readings: PodEvidence[]): PodFinder {
  const listedIn = (parts: PodEvidence): ListedPod[] => parts['node-pods']?.pods ?? parts['summary-pods'] ?? [];
  const pods = new Map(readings.flatMap(listedIn).map((pod) => [pod.staticUid ?? pod.uid, pod]));
  const sandboxes = new Map(
    readings.flatMap(({ runtime }) => runtime?.sandboxes ?? []).map((one) => [one.podUid, one]),
  );
  const latest = readings.at(-1) ?? {};
  const present = new Set(listedIn(latest).map((pod) => pod.staticUid ?? pod.uid));
  const isWhole = latest['node-pods'] !== undefined && latest['node-pods'].onlyNamespace === undefined;

  return (asked) => {
    const { uid } = asked;
    const listed = pods.get(uid);
    const { namespace, name = uid } = listed ?? sandboxes.get(uid) ?? asked;
    const pod = { kind: 'Pod', namespace, name, uid };
    const workload = (listed && workloadOf(listed)) ?? pod;
    if (listed && present.has(uid)) return { pod, workload, state: isUnfinished(listed) ? 'live' : 'ended' };
    // A static pod may have no mirror.
    return { pod, workload, state: isWhole && !sandboxes.get(uid)?.ready ? 'gone' : 'unknown' };
  };
}

/** A node may read neither ReplicaSets nor Jobs, so this goes by how their controllers name them. */
function workloadOf({ controller, namespace, labels = {}, createdAt }: Meta): Subject | undefined {
  if (!controller || controller.kind === 'Node') return undefined;
  const { kind, name } = controller;
  const [, stem, suffix] = /^(.+)-([^-]+)$/.exec(name) ?? [];
  if (stem === undefined) return { kind, namespace, name };
  if (kind === 'ReplicaSet' && suffix === labels['pod-template-hash'])
    return { kind: 'Deployment', namespace, name: stem };
  // A CronJob's run ends in its scheduled time, in minutes.
  const lateMs = createdAt - Number(suffix) * MINUTE_MS;
  const isRun = kind === 'Job' && lateMs > -MINUTE_MS && lateMs < LATEST_RUN_MS;
  return isRun ? { kind: 'CronJob', namespace, name: stem } : { kind, namespace, name };
}
