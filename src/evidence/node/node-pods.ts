import { describeNamespaces } from '../../core/namespaces.ts';
import { parseQuantity } from '../../core/quantity.ts';
import { timeOf, trimMetadata } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ApiNode } from '../cluster/read.ts';
import { podUidOf } from '../mounts/pod-mount.ts';
import { podTotal, trimPod, type ApiPod } from '../pods/trim-pod.ts';
import type { Given } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import { findOwnNode, isPresentCluster } from './node-identity.ts';
import type { Kubelet, NodePod, NodePods } from './node.ts';

const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

const ownNodes = new WeakMap<Kubelet, Promise<ApiNode | undefined>>();

/** Only the pods must be listed after the resources. The first request also makes the connection, which takes long. */
export function askForOwnNode(context: Parameters<typeof findOwnNode>[0], { kubelet }: Given<'kubelet'>): void {
  const asked = findOwnNode(context, kubelet);
  // It fails the source, when that is read.
  asked.catch(() => undefined);
  ownNodes.set(kubelet, asked);
}

export async function readNodePods(
  context: ReadContext,
  parts: Given<'kubelet', 'mounts' | 'pod-folders' | 'runtime'>,
): Promise<NodePods> {
  const { kubelet, mounts = [], 'pod-folders': folders = [], runtime } = parts;
  const { api, namespace, note } = context;
  const asked = ownNodes.get(kubelet);
  ownNodes.delete(kubelet);
  const ownNode = await (asked ?? findOwnNode(context, kubelet));
  const node = ownNode?.metadata.name ?? kubelet.nodeName;

  let pods = await listNodePods(context, node, context.consistent, namespace);
  if (namespace !== undefined) {
    note(
      `only ${describeNamespaces(namespace)} ${namespace.includes(',') ? 'were' : 'was'} read, so what vanished pods left behind was not looked for`,
    );
  } else {
    // The cache may not have heard of a new pod yet. It is trusted for what exists, never for what does not.
    const cached = uidsOf(pods);
    const records = [...(runtime?.sandboxes ?? []), ...(runtime?.containers ?? [])];
    const onNode = [
      ...folders,
      ...new Set(mounts.map(({ path }) => podUidOf(kubelet.root, path))),
      ...records.flatMap(({ podUid }) => podUid || []),
    ];
    const missing = onNode.filter((uid) => uid !== undefined).filter((uid) => !cached.has(uid));
    pods = (await unlessKnownAbsent(context, 'node-pods', node, missing)) ?? pods;
    const known = uidsOf(pods);
    if (!ownNode && !runtime?.sandboxes.some(({ podUid }) => known.has(podUid))) {
      throw new Error(
        `cannot tell that this machine is Node ${node}: Nodes may not be read, and none of its pods runs here`,
      );
    }
    if (!(await isPresentCluster(context, { kubelet, ownNode, pods, runtime }))) {
      throw new Error(
        `cannot tell that ${api().server} is still this node's cluster: the kubelet names another server, and nothing shows that it works for this one; check --context and --kubeconfig`,
      );
    }
  }
  const keeps = ownNode?.metadata.annotations?.['volumes.kubernetes.io/keep-terminated-pod-volumes'];
  const podSlots = parseQuantity(ownNode?.status?.allocatable?.pods ?? '');
  const reported = (ownNode?.status?.conditions ?? []).filter(
    ({ type, status }) => PRESSURES.includes(type) && status === 'True',
  );
  const pressures = reported.length > 0 ? reported.map(({ type }) => type) : undefined;
  return { node, pods, podSlots, pressures, onlyNamespace: namespace, keepsTerminatedVolumes: keeps === 'true' };
}

/** Makes the consistent list that must settle whether pods that the cache lacks have gone, if there is any doubt. */
export async function unlessKnownAbsent(
  context: ReadContext,
  source: string,
  node: string,
  missing: string[],
): Promise<NodePod[] | undefined> {
  const { consistent, watch } = context;
  if (consistent || missing.every((uid) => watch?.absent.get(source)?.has(uid))) return undefined;
  const pods = await listNodePods(context, node, true);
  const known = uidsOf(pods);
  watch?.absent.set(source, new Set(missing.filter((uid) => !known.has(uid))));
  return pods;
}

function listNodePods(
  { api, signal }: ReadContext,
  node: string,
  consistent: boolean,
  namespace?: string,
): Promise<NodePod[]> {
  const options = { fieldSelector: `spec.nodeName=${node}`, consistent, signal };
  return api().list(resourcePath('v1', 'pods', namespace), options, trimNodePod);
}

function uidsOf(pods: NodePod[]): Set<string> {
  return new Set(pods.map((pod) => pod.staticUid ?? pod.uid));
}

export function trimNodePod(body: ApiPod & { spec: { hostNetwork?: boolean }; status?: { podIP?: string } }): NodePod {
  const { metadata, spec, status = {} } = body;
  const meta = trimMetadata(metadata);
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const times = [
    ...containers.map(({ state }) => state?.terminated?.finishedAt),
    ...(status.conditions ?? []).map(({ lastTransitionTime }) => lastTransitionTime),
  ];
  return {
    ...meta,
    phase: status.phase ?? 'Pending',
    staticUid: metadata.annotations?.['kubernetes.io/config.mirror'],
    endedAt: Math.max(meta.createdAt, ...times.map((time) => timeOf(time) ?? 0)),
    address: spec.hostNetwork ? undefined : body.status?.podIP,
    images: [
      ...[spec.initContainers, spec.containers, spec.ephemeralContainers].flatMap((list = []) =>
        list.flatMap(({ image }) => image ?? []),
      ),
      ...(spec.volumes ?? []).flatMap(({ image }) => image?.reference ?? []),
    ],
    priority: spec.priority,
    toleratesCordon: spec.tolerations?.some(
      ({ key, effect }) => (!key || key === 'node.kubernetes.io/unschedulable') && (!effect || effect === 'NoSchedule'),
    ),
    requests: {
      memoryBytes: podTotal(spec, 'requests', 'memory'),
      diskBytes: podTotal(spec, 'requests', 'ephemeral-storage'),
    },
    propagatingVolume: trimPod(body).propagatingVolume,
  };
}
