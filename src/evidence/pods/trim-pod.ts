import { parseQuantity } from '../../core/quantity.ts';
import { timeOf, trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import {
  NEVER_RAN,
  shortMessage,
  type Container,
  type Ending,
  type Explanation,
  type Pod,
  type Resources,
} from './pod.ts';

type Amounts = Partial<Record<'cpu' | 'memory' | 'ephemeral-storage', string>>;
type Requirements = Partial<Record<'requests' | 'limits', Amounts>>;

interface ApiContainer {
  name: string;
  image?: string;
  restartPolicy?: string;
  resources?: Requirements;
  lifecycle?: { postStart?: object };
  volumeMounts?: { name: string; readOnly?: boolean; mountPropagation?: string }[];
}

interface ApiState {
  waiting?: Partial<Explanation>;
  running?: { startedAt?: string | null };
  terminated?: Partial<Explanation> & { startedAt?: string | null; finishedAt?: string | null; exitCode?: number };
}

interface ApiContainerStatus {
  name: string;
  containerID?: string;
  restartCount?: number;
  state?: ApiState;
  lastState?: ApiState;
}

export interface ApiPod extends ApiObject {
  spec: {
    nodeName?: string;
    initContainers?: ApiContainer[];
    containers: ApiContainer[];
    ephemeralContainers?: ApiContainer[];
    priority?: number;
    tolerations?: { key?: string; effect?: string }[];
    resources?: Requirements;
    overhead?: Amounts;
    volumes?: {
      name: string;
      persistentVolumeClaim?: { claimName: string };
      emptyDir?: { medium?: string; sizeLimit?: string };
      image?: { reference?: string };
    }[];
  };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    startTime?: string | null;
    conditions?: ({ type: string; status: string; lastTransitionTime?: string | null } & Partial<Explanation>)[];
    initContainerStatuses?: ApiContainerStatus[];
    containerStatuses?: ApiContainerStatus[];
    ephemeralContainerStatuses?: ApiContainerStatus[];
  };
}

export function trimPod(pod: ApiPod): Pod {
  const { metadata, spec, status = {} } = pod;
  const { initContainers = [], volumes = [] } = spec;
  const containers = [...initContainers, ...spec.containers];
  const statuses = statusesOf(pod);
  const unscheduled = status.conditions?.find((each) => each.type === 'PodScheduled' && each.status === 'False');
  const memoryVolumes = volumes
    .filter(({ emptyDir }) => emptyDir?.medium === 'Memory')
    .map(({ name, emptyDir }) => ({ name, sizeLimit: amountOf(emptyDir?.sizeLimit) || undefined }));
  const ephemeral = volumes.filter((volume) => 'ephemeral' in volume).map(({ name }) => name);
  const limits = totalOf(spec, 'limits');
  const isLimited = ({ resources }: { resources?: Requirements }): boolean => amountOf(resources?.limits?.memory) > 0;
  const propagating = containers
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .filter(({ mountPropagation }) => mountPropagation === 'Bidirectional');

  return {
    ...trimMetadata(metadata),
    node: spec.nodeName,
    phase: status.phase ?? 'Unknown',
    unscheduled: unscheduled && explanationOf(unscheduled),
    hasSandbox:
      status.conditions?.some((each) => each.type === 'PodReadyToStartContainers' && each.status === 'True') ?? false,
    everStarted: statuses.some(hasStarted),
    containers: containers.map((container) => ({
      name: container.name,
      image: container.image ?? '',
      init: initContainers.includes(container),
      hasPostStart: container.lifecycle?.postStart && true,
      memoryLimit: amountOf(container.resources?.limits?.memory) || undefined,
      writesTo: memoryVolumes
        .map(({ name }) => name)
        .filter((name) => container.volumeMounts?.some((mount) => mount.name === name && !mount.readOnly)),
      ...trimStatus(statuses.find(({ name }) => name === container.name)),
    })),
    requests: totalOf(spec, 'requests'),
    limits,
    memoryLimit: isLimited(spec) || containers.every(isLimited) ? limits.memoryBytes : undefined,
    memoryVolumes,
    propagatingVolume: volumes.find(({ name, emptyDir }) => emptyDir && propagating.some((each) => each.name === name))
      ?.name,
    ephemeralVolumes: ephemeral.length > 0 ? ephemeral : undefined,
    isDebugged: spec.ephemeralContainers?.length ? true : undefined,
  };
}

export function statusesOf({ status = {} }: ApiPod): ApiContainerStatus[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}

function hasStarted({ containerID, restartCount, state, lastState }: ApiContainerStatus): boolean {
  return [containerID, restartCount, state?.running, state?.terminated, lastState?.terminated].some(Boolean);
}

function trimStatus(
  status?: ApiContainerStatus,
): Pick<Container, 'restarts' | 'running' | 'startedAt' | 'waiting' | 'endings'> {
  const { state, lastState, restartCount = 0 } = status ?? {};
  return {
    restarts: restartCount,
    running: state?.running !== undefined,
    startedAt: timeOf((state?.running ?? state?.terminated)?.startedAt),
    waiting: state?.waiting && explanationOf(state.waiting),
    endings: [state?.terminated, lastState?.terminated].flatMap((ending) => (ending ? endingOf(ending) : [])),
  };
}

function endingOf({ reason, message, startedAt, finishedAt, exitCode }: NonNullable<ApiState['terminated']>): Ending {
  // A start that failed is dated 1970. Any other ending's message is the program's own output, which may be private.
  const [from, to] = [timeOf(startedAt), timeOf(finishedAt)];
  return {
    ...explanationOf({ reason, message: NEVER_RAN.includes(reason ?? '') ? message : undefined }),
    ranForMs: from && to ? to - from : undefined,
    ...(exitCode === 137 && { isKilled: true }),
  };
}

function explanationOf({ reason = '', message }: Partial<Explanation>): Explanation {
  return { reason, message: message && shortMessage(message) };
}

function amountOf(quantity: string | undefined): number {
  return quantity === undefined ? 0 : (parseQuantity(quantity) ?? 0);
}

function totalOf(spec: ApiPod['spec'], side: keyof Requirements): Resources {
  return {
    cpuMillicores: Math.round(podTotal(spec, side, 'cpu') * 1000),
    memoryBytes: Math.round(podTotal(spec, side, 'memory')),
  };
}

/** As the scheduler counts: sidecars add to everything after them, and other init containers run alone. */
export function podTotal(spec: ApiPod['spec'], side: keyof Requirements, resource: keyof Amounts): number {
  const of = ({ resources }: { resources?: Requirements }): number => amountOf(resources?.[side]?.[resource]);
  let sidecars = 0;
  let peak = 0;
  for (const container of spec.initContainers ?? []) {
    peak = Math.max(peak, sidecars + of(container));
    if (container.restartPolicy === 'Always') sidecars += of(container);
  }
  const together = spec.containers.reduce((sum, container) => sum + of(container), sidecars);
  return (of(spec) || Math.max(peak, together)) + amountOf(spec.overhead?.[resource]);
}
