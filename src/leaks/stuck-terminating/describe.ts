import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Condition, Leak } from '../../core/finding.ts';
import { describeObject, sharedLabels } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import { describeGate, gatesBefore } from './admission.ts';
import type { Blockage, StuckNamespace, StuckObject, StuckPod, Surroundings } from './blockage.ts';
import { DIAGNOSES } from './diagnoses.ts';
import { describing } from './diagnosis.ts';

const MOST_NAMED = 5;

export function leakOf(blockage: Blockage, surroundings: Surroundings): Leak {
  const { type, kind, name, pods, objects, namespaces, ends } = blockage;
  const { cause, evidence, advice, inspect, prevention, mayBeAtWork } = DIAGNOSES[type](blockage, surroundings);
  const hasFailed = namespaces.some(({ state }) => state?.conditions.some((each) => each.type.endsWith('Failure')));
  const stuck = [...pods.map((pod) => ({ ...pod, kind: 'Pod' })), ...objects];
  const deletionOf = (object: (typeof stuck)[number]): Condition => `deletion of ${describeObject(object)}`;
  const atEnds = stuck.filter(({ uid }) => ends.has(uid));
  const said = new Set([...ends].flatMap((uid) => surroundings.complaintsOf(uid).map(({ message }) => message)));
  return {
    // With no blocker and no failure, a namespace may only be large.
    severity: mayBeAtWork === true || (type === 'unknown' && !hasFailed) ? 'info' : 'warning',
    node: ['lost-node', 'kubelet', 'provider'].includes(type) && kind === 'Node' ? name : undefined,
    subject: subjectOf(blockage, surroundings),
    labels: sharedLabels(stuck),
    drives: stuck.map(deletionOf),
    suffers:
      type === 'kubelet' ? [...pods.map(({ uid }): Condition => `volumes of ${uid}`), `kubelet on ${name}`] : undefined,
    echoes: type === 'finalizer' && atEnds.length === ends.size ? atEnds.map(deletionOf) : undefined,
    summary: summaryOf(blockage),
    cause,
    evidence: [
      ...evidence,
      ...[...said].filter((message) => !cause.includes(message)).slice(0, 2),
      ...otherGates(blockage, surroundings),
      ...pods.slice(0, MOST_NAMED).map(describePod),
      ...objects.slice(0, MOST_NAMED).map((object) => describeOther(object, surroundings)),
      ...namespaces.slice(0, MOST_NAMED).map(describeNamespace),
    ],
    held: { ...(pods.length > 0 && { pods: pods.length }), ...(objects.length > 0 && { objects: objects.length }) },
    remedy: {
      summary: advice,
      steps: [],
      commands: [...inspect, ...inspectOldest(blockage)].map((words) => kubectlCommand(surroundings.context, ...words)),
    },
    prevention,
  };
}

/** `-n` selects findings by their subjects' namespace, which most blockers do not have. */
function subjectOf({ kind, namespace, name, pods: [pod] }: Blockage, { only }: Surroundings): Leak['subject'] {
  if (only === undefined || namespace === only)
    return namespace === undefined ? { kind, name } : { kind, namespace, name };
  return pod ? { kind: 'Pod', namespace: only, name: pod.name, uid: pod.uid } : { kind, namespace: only, name };
}

function summaryOf({ pods, objects, namespaces }: Blockage): string {
  const total = pods.length + objects.length + namespaces.length;
  const what = [
    ...(pods.length > 0 ? [counted(pods.length, 'pod')] : []),
    ...[...groupBy(objects, ({ kind }) => kind)].map(([kind, alike]) => counted(alike.length, kind, `${kind} objects`)),
    ...(namespaces.length > 0 ? [counted(namespaces.length, 'namespace')] : []),
  ];
  const longest = formatDuration(Math.max(...[pods, objects, namespaces].map(([first]) => first?.overdueMs ?? 0)));
  return `${listed(what, MOST_NAMED)} ${total === 1 ? 'is still Terminating, and is' : 'are still Terminating, and are up to'} ${longest} overdue.`;
}

/** Whatever else stands in the way is named too, wherever the blame is not proven. */
function otherGates({ type, basis, gate: blamed, ends }: Blockage, surroundings: Surroundings): string[] {
  if (!['kubelet', 'provider', 'finalizer', 'collector', 'unknown'].includes(type) && basis !== 'likely') return [];
  const gates = [...new Set([...ends].flatMap((uid) => gatesBefore(uid, surroundings)))].filter(
    (gate) => gate !== blamed,
  );
  const live = gates
    .filter(({ outage }) => !outage)
    .map((gate) => `${describeGate(gate)}${gate.refusals ? ` (${counted(gate.refusals, 'refusal')} counted)` : ''}`);
  return [
    ...gates.flatMap(({ outage, name }) =>
      outage ? `webhook ${name} fails closed and is unreachable: it is the blocker if its matchConditions apply` : [],
    ),
    ...(live.length > 0 ? [`the next step must also pass ${listed(live, MOST_NAMED)}, which may be stopping it`] : []),
  ];
}

function describePod(pod: StuckPod): string {
  const { overdueMs, running, finalizers } = pod;
  return [
    `${describeObject({ kind: 'Pod', ...pod })} is ${formatDuration(overdueMs)} overdue`,
    ...(running.length > 0 ? [`last seen running: ${listed(running)}`] : []),
    ...(finalizers.length > 0 ? [`finalizers: ${listed(finalizers.map(({ name }) => name))}`] : []),
  ].join('; ');
}

function describeOther(object: StuckObject, { holdsOf }: Surroundings): string {
  const { uid, overdueMs, finalizers } = object;
  const holders = holdsOf(uid).flatMap((hold) => hold.holders.map(describeObject));
  return [
    `${describeObject(object)} was deleted ${formatDuration(overdueMs)} ago`,
    ...(finalizers.length > 0 ? [`finalizers: ${listed(finalizers.map(({ name }) => name))}`] : []),
    ...(holders.length > 0
      ? [`waits for ${listed(holders.slice(0, 3))}${holders.length > 3 ? ', among others' : ''}`]
      : []),
  ].join('; ');
}

function describeNamespace({ name, overdueMs, state }: StuckNamespace): string {
  const messages = state?.conditions.map(({ message }) => message) ?? [];
  return [`Namespace ${name} was deleted ${formatDuration(overdueMs)} ago`, ...messages].join('; ');
}

function inspectOldest({ type, at, pods: [pod], objects, namespaces: [namespace] }: Blockage): string[][] {
  const object = objects.find(({ uid }) => uid === at) ?? (pod ? undefined : objects[0]);
  if (object) return [describing(object)];
  if (pod) return [['describe', '-n', pod.namespace ?? '', 'pod', operand(pod.name)]];
  if (!namespace) return [];
  const remaining = type === 'finalizer' ? (namespace.state?.remaining ?? []) : [];
  return [
    ['describe', 'namespace', operand(namespace.name)],
    ...(remaining.length > 0 ? [['get', '-n', namespace.name, operand(remaining.join(','))]] : []),
  ];
}
