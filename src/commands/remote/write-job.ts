// The short-lived pod of a node that has no agent: its Job, the wait for its start, and its removal.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../core/duration.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { kubectlCommand } from '../../core/shell.ts';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import type { Container } from '../../platform/kube/exec.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { isPodSecurityRefusal, privilegeCommand } from '../fleet/pod-security.ts';
import type { Console } from './direct.ts';
import type { Image } from './installation.ts';
import { HOLD_VARIABLE } from './on-node.ts';
import { ON_NODE_COMMAND } from './protocol.ts';

interface Visit extends Image {
  node: string;
  /** The longest that the run may take. */
  runMs: number;
}

interface Trouble {
  reason?: string;
  message?: string;
}

interface JobPod extends ApiObject {
  status?: Trouble & {
    phase?: string;
    containerStatuses?: { state?: { running?: object; waiting?: Trouble; terminated?: Trouble } }[];
  };
}

/** Admission turned the Job's pod away. */
class PodRefused extends InputError {}

const REQUEST_MS = 30_000;
const REMOVAL_MS = 30_000;

const CONTAINER = 'bilge';
const OWN_NAMESPACE = 'bilge-remote';

/** The longest that a pod may take to start, with the pull of its image. */
const START_MS = 5 * 60_000;

const STATE_FOLDER = '/var/lib/bilge';

const POLL_MS = 500;

/** For the Job controller to make the pod and the kubelet to take it up, which both do at once when they are well. */
const NOTICE_MS = 45_000;

const USUAL_WAITS = ['ContainerCreating', 'PodInitializing'];
const FATAL_EVENTS = ['FailedCreate', 'FailedCreatePodSandBox', 'FailedMount'];

/** Runs `use` on a pod that is made for it, and removed however that ends. */
export async function inShortLivedPod<Result>(
  api: KubeApi,
  visit: Visit,
  terminal: Console,
  use: (container: Container) => Promise<Result>,
  isCritical: boolean,
): Promise<Result> {
  const { namespace, node } = visit;
  // Chosen here, so that the Job can be removed even if the answer to its creation is lost.
  const job = `bilge-remote-${randomBytes(5).toString('hex')}`;
  let state: 'asked' | 'made' | 'refused' = 'asked';
  terminal.stop.throwIfAborted();
  terminal.progress(`Starting a short-lived pod on ${node}`, { until: performance.now() + START_MS });
  try {
    // Ctrl-C does not cut this short: the removal could then overtake it.
    const options = { signal: AbortSignal.timeout(REQUEST_MS) };
    await api.send('POST', resourcePath('batch/v1', 'jobs', namespace), jobFor(job, visit, isCritical), options);
    state = 'made';
    return await use({ namespace, pod: await started(api, job, visit, terminal.stop), container: CONTAINER });
  } catch (error) {
    if (state === 'asked' && error instanceof ApiError && error.status < 500) state = 'refused';
    // Some clusters keep the critical classes to a few namespaces, by a quota or a policy.
    const isRefused = error instanceof PodRefused || state === 'refused';
    if (!isCritical || !isRefused || !/priority|quota/i.test(messageOf(error))) throw error;
  } finally {
    if (state !== 'refused') await remove(api, namespace, job, terminal);
  }
  return inShortLivedPod(api, visit, terminal, use, false);
}

async function remove(api: KubeApi, namespace: string, job: string, { progress, warn }: Console): Promise<void> {
  progress('Removing the short-lived pod', { until: performance.now() + REMOVAL_MS });
  const signal = AbortSignal.timeout(REMOVAL_MS);
  try {
    const path = resourcePath('batch/v1', 'jobs', namespace, job);
    await api.send('DELETE', path, { propagationPolicy: 'Background' }, { signal });
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) {
      warn(`bilge: cannot remove Job ${namespace}/${job} (${messageOf(error)}); it ends and is collected by itself`);
      return;
    }
  }
  try {
    while ((await podsOf(api, namespace, job, signal)).length > 0) await sleep(POLL_MS, undefined, { signal });
  } catch {
    warn(`bilge: Job ${namespace}/${job} is deleted, but its pod has not gone yet; that is up to the node's kubelet`);
  }
}

/** The Job around a short-lived pod. Its deadline and its TTL remove it if the operator's machine never does. */
function jobFor(name: string, visit: Visit, isCritical: boolean): object {
  const { node, namespace, image, imagePullPolicy, imagePullSecrets, runMs } = visit;
  const labels = { 'app.kubernetes.io/name': 'bilge', 'app.kubernetes.io/component': 'remote' };
  const container = {
    name: CONTAINER,
    image,
    imagePullPolicy,
    command: [...ON_NODE_COMMAND, '--hold'],
    env: [
      { name: 'BILGE_IN_POD', value: 'true' },
      // Memory, since the node's disk may be full.
      { name: HOLD_VARIABLE, value: '/dev/shm/bilge-hold' },
    ],
    // Left unset, a LimitRange would fill them in, and the kubelet would evict a pod to meet them.
    resources: { requests: { cpu: '0', memory: '0', 'ephemeral-storage': '0' } },
    securityContext: { privileged: true, runAsUser: 0 },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [{ name: 'state', mountPath: STATE_FOLDER }],
  };
  const spec = {
    nodeName: node,
    hostPID: true,
    // The node may have run out of pod addresses.
    hostNetwork: true,
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 5,
    priorityClassName: isCritical ? 'system-node-critical' : undefined,
    tolerations: [{ operator: 'Exists' }],
    imagePullSecrets,
    containers: [container],
    volumes: [{ name: 'state', hostPath: { path: STATE_FOLDER, type: 'DirectoryOrCreate' } }],
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, namespace, labels },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil((START_MS + runMs) / 1000),
      // Long enough to read why a pod failed.
      ttlSecondsAfterFinished: 10,
      template: { metadata: { labels }, spec },
    },
  };
}

function podsOf(api: KubeApi, namespace: string, job: string, signal: AbortSignal): Promise<JobPod[]> {
  const options = { labelSelector: `job-name=${job}`, signal };
  return api.list(resourcePath('v1', 'pods', namespace), options, (pod: JobPod) =>
    pod.metadata.ownerReferences?.some(({ kind, name }) => kind === 'Job' && name === job) ? pod : undefined,
  );
}

/** The name of the Job's pod, once it runs. */
async function started(api: KubeApi, job: string, visit: Visit, signal: AbortSignal): Promise<string> {
  const { namespace, node } = visit;
  const failure = `a short-lived pod cannot start on ${node}, in namespace ${namespace}`;
  const since = performance.now();
  for (;;) {
    const [pod] = await podsOf(api, namespace, job, signal);
    if (pod?.status?.containerStatuses?.[0]?.state?.running) return pod.metadata.name;
    const warning = await fatalEvent(api, namespace, pod?.metadata.name ?? job, signal);
    const cause = whyStuck(pod, performance.now() - since, warning);
    if (cause !== undefined && isPodSecurityRefusal(cause))
      throw new InputError(`${failure}: ${cause}. ${wayPastPodSecurity(api.context)}`);
    if (cause !== undefined) throw new (!pod && warning ? PodRefused : InputError)(`${failure}: ${cause}`);
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** Not by opening the namespace that refused: it may be anyone's, and whoever makes pods there would be root. */
function wayPastPodSecurity(context: string | undefined): string {
  const create = kubectlCommand(context, 'create', 'namespace', OWN_NAMESPACE);
  return `Give it a namespace of its own with \`${create} && ${privilegeCommand(context, OWN_NAMESPACE)}\`, then pass --agent-namespace ${OWN_NAMESPACE} and --image`;
}

/** Undefined while there is hope. */
export function whyStuck(pod: JobPod | undefined, waitedMs: number, warning?: Trouble): string | undefined {
  const { waiting, terminated } = pod?.status?.containerStatuses?.[0]?.state ?? {};
  if (pod?.status?.reason !== undefined) return describe(pod.status);
  if (terminated) return `it ended at once: ${describe(terminated)}`;
  if (waiting?.reason !== undefined && !USUAL_WAITS.includes(waiting.reason)) return describe(waiting);
  if (warning) return describe(warning);
  if (waitedMs > START_MS) return `it was still being set up after ${formatDuration(START_MS)}`;
  if (waiting || waitedMs <= NOTICE_MS) return undefined;
  return pod
    ? `the kubelet has not taken it up in ${formatDuration(NOTICE_MS)}; if it is frozen, only an agent that already runs there can help`
    : `its Job made no pod in ${formatDuration(NOTICE_MS)}; check the namespace's Events and kube-controller-manager`;
}

/** Events only make the answer sooner and better, so they may be unreadable. */
async function fatalEvent(
  api: KubeApi,
  namespace: string,
  name: string,
  signal: AbortSignal,
): Promise<Trouble | undefined> {
  const options = { fieldSelector: `involvedObject.name=${name},type=Warning`, signal };
  const events = await api
    .list(resourcePath('v1', 'events', namespace), options, (event: Trouble) => event)
    .catch(() => []);
  return events.find(({ reason = '' }) => FATAL_EVENTS.includes(reason));
}

function describe({ reason, message }: Trouble): string {
  return [reason, message?.trim()].filter(Boolean).join(': ');
}
