import { NODE_TYPE_WORDS } from '../../core/node-type.ts';
import { describeObject } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import { operand } from '../../core/shell.ts';
import type { Blockage, Blocker, Surroundings } from './blockage.ts';
import { BUILT_IN_FINALIZERS } from './deletions.ts';
import { admission, api, conversion } from './diagnose-admission.ts';
import { collector, holder, remade, unfinished } from './diagnose-holders.ts';
import type { Diagnosis } from './diagnosis.ts';

export const DIAGNOSES: Record<Blocker['type'], (blockage: Blockage, surroundings: Surroundings) => Diagnosis> = {
  'lost-node': lostNode,
  kubelet,
  provider,
  finalizer,
  holder,
  collector,
  remade,
  unfinished,
  admission,
  conversion,
  api,
  error,
  unknown,
};

function lostNode({ name }: Blockage, { nodes }: Surroundings): Diagnosis {
  const exists = nodes?.has(name);
  return {
    cause: exists
      ? `node ${name} is not Ready, and only its kubelet can confirm that the containers have stopped`
      : `node ${name} is not among the cluster's Nodes, and the pod collector has not removed its pods`,
    evidence: ['the containers may still be running, and writing to their volumes'],
    advice: exists
      ? 'bring the node or its kubelet back. Only once the machine is known to be powered off, taint it node.kubernetes.io/out-of-service or delete the Node: before that, a replacement pod could write to the same volume'
      : 'make sure that the machine is off, and check kube-controller-manager, which removes such pods within about a minute',
    inspect: [['describe', 'node', operand(name)]],
    prevention: 'drain nodes before they are stopped, and have failed machines fenced',
  };
}

function kubelet({ name, pods }: Blockage, { nodes, webhooks }: Surroundings): Diagnosis {
  const isKnown = nodes?.get(name)?.ready === true;
  const look = nodes?.get(name)?.type
    ? ''
    : 'run `bilge scan --scope node` on the node, which names a busy or hung mount, and ';
  const why = pods.some(({ running }) => running.length > 0)
    ? 'it has not reported their containers stopped'
    : 'no container runs, so what is left is to release volumes, network and cgroup, and to send the last delete';
  return {
    cause: `the kubelet on ${name}${isKnown ? ', which is Ready,' : ''} has not let go: ${why}`,
    evidence: [
      ...(isKnown ? [] : ['Nodes could not be read, so the node may be lost']),
      ...(webhooks ? [] : ['webhooks could not be read, so one may be refusing the kubelet']),
    ],
    advice: `${look}read the kubelet's log. A forced delete would only hide the pod, and leave its containers and mounts`,
    inspect: [['describe', 'node', operand(name)]],
    prevention:
      "keep other programs out of pods' volumes, and remove storage drivers only after the pods that use them",
  };
}

function provider({ name }: Blockage, { nodes }: Surroundings): Diagnosis {
  const { type = 'virtual', ready } = nodes?.get(name) ?? {};
  return {
    cause: `${name} is ${NODE_TYPE_WORDS[type]}${ready === false ? ' that is not Ready' : ''}, and its provider has not confirmed that the pods have stopped`,
    evidence: ['the pods may still be running at the provider'],
    advice:
      'look for the pods at the provider, and check whatever serves this Node. Force the delete only once the provider shows them gone: it stops nothing there',
    inspect: [['describe', 'node', operand(name)]],
    prevention: 'keep DaemonSets off such nodes, and delete their pods before their provider',
  };
}

const ORPHAN_ADVICE =
  "read the controller manager's log: admission may be refusing the garbage collector's updates. A plain `kubectl delete` clears the finalizer, and takes whatever the object still owns";

/** A cloud takes up to this long to delete a database or a cluster. */
const SLOW_CLEANUP_MS = 3_600_000;

function finalizer(blockage: Blockage, { namesakes, webhooks, holdsOf, complaintsOf }: Surroundings): Diagnosis {
  const { name, at, pods, objects, namespaces } = blockage;
  const said = complaintsOf(at)[0]?.message;
  const isFree = holdsOf(at).some((hold) => hold.finalizer === name && hold.holders.length === 0);
  const finalizers = [...pods, ...objects, ...namespaces.flatMap(({ state }) => state ?? [])].flatMap(
    (each) => each.finalizers,
  );
  const managers = new Set(finalizers.flatMap((each) => (each.name === name ? (each.addedBy ?? []) : [])));
  const workloads = namesakes?.filter((each) => each.finalizer === name) ?? [];
  const down = workloads.filter(({ ready }) => ready === 0);
  const awaited = BUILT_IN_FINALIZERS.get(name);

  let controller = 'workloads could not be read, so its controller was not looked for';
  if (awaited)
    controller = `the control plane does so once ${awaited}${isFree ? ', and nothing that could be listed still holds it' : ''}`;
  else if (down.length > 0 && down.length === workloads.length)
    controller = `${listed(down.map(describeObject))}, going by name its controller, has no ready pod`;
  else if (said !== undefined) controller = 'its controller reports an error';
  else if (down.length > 0)
    controller = `of the workloads that are named like it, some run and ${listed(down.map(describeObject))} has no ready pod`;
  else if (workloads.length > 0) controller = 'what may be its controller, going by name, is running';
  else if (namesakes)
    controller = 'no workload is named like it, so its controller is gone, has another name or runs elsewhere';

  const isServed = !awaited && said === undefined && workloads.length > 0 && down.length === 0;
  return {
    mayBeAtWork:
      isServed &&
      pods.length + namespaces.length === 0 &&
      objects.every(({ overdueMs }) => overdueMs < SLOW_CLEANUP_MS),
    cause: `finalizer ${name} has not been removed; ${controller}${said === undefined ? '' : `: ${said}`}`,
    evidence: [
      ...(managers.size > 0 ? [`it was added by ${listed([...managers])}`] : []),
      ...workloads.slice(0, 3).map((each) => `${describeObject(each)} has ${counted(each.ready, 'ready pod')}`),
      ...(pods.length + objects.length > 0 && !webhooks
        ? ['webhooks could not be read, so one may be refusing its removal']
        : []),
    ],
    advice:
      name === 'orphan'
        ? ORPHAN_ADVICE
        : `${awaited ? "see what it waits for, and read the controller manager's log" : 'get its controller running again, or read its log if it runs'}. Leave the finalizer in place: it stands for clean-up that has not been done`,
    inspect: [...new Set([...down, ...workloads])]
      .slice(0, 1)
      .flatMap(({ kind, namespace = '', name: workload }) =>
        ['describe', 'logs'].map((verb) => [verb, '-n', namespace, `${kind.toLowerCase()}/${workload}`]),
      ),
    prevention: "delete a controller's objects before the controller, and keep it out of the namespaces that it serves",
  };
}

function error({ namespaces }: Blockage): Diagnosis {
  const failure = namespaces[0]?.state?.conditions.find(({ type }) => type.endsWith('ContentFailure'));
  return {
    cause: `the namespace controller fails to delete its content: ${failure?.message ?? ''}`,
    evidence: [],
    advice:
      "repair what the error names; the controller then tries again by itself. Leave the namespace's finalizers in place",
    inspect: [],
    prevention: 'alert on namespaces that stay Terminating',
  };
}

function unknown({ namespaces }: Blockage): Diagnosis {
  const { state } = namespaces[0] ?? {};
  let cause = 'unknown: its conditions could not be read';
  if (state?.conditions.some(({ type }) => type.endsWith('Failure')))
    cause =
      'the failure that its conditions report seems to be over, but the namespace controller has not tried again; it may be backing off or down';
  else if (state?.remaining.length)
    cause = `its conditions say that ${listed(state.remaining)} remain, with no finalizer; the namespace controller may be at work, backing off or down`;
  else if (state)
    cause =
      'its conditions report no failure; the namespace controller may be at work, waiting out a grace period, backing off or down';
  return {
    cause,
    evidence: [],
    advice: "read the namespace's conditions and kube-controller-manager's log. Leave its finalizers in place",
    inspect: [],
    prevention: 'alert on namespaces that stay Terminating',
  };
}
