// Whether the API's Node and cluster are this machine's.
// A machine can join another cluster without a reboot. The Node that it leaves behind keeps its boot and machine ids.
import { parse } from 'yaml';
import type { Reader } from '../../platform/host.ts';
import { ApiError } from '../../platform/kube/api.ts';
import { timeOf } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ApiNode } from '../cluster/read.ts';
import type { ReadContext } from '../source.ts';
import type { Kubelet, NodePod, RuntimeState } from './node.ts';

interface Witnesses {
  kubelet: Kubelet;
  /** Unset when Nodes may not be read. */
  ownNode?: ApiNode;
  pods: NodePod[];
  runtime?: RuntimeState;
}

interface Kubeconfig {
  'current-context'?: string;
  contexts?: { name: string; context: { cluster: string } }[];
  clusters?: { name: string; cluster: { server: string } }[];
}

/** A static pod's UID is a hash of its manifest, which is the same in every cluster. */
const FROM_AN_API = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/**
 * This machine's Node, or undefined when Nodes may not be read. With the wrong name, or credentials for another
 * cluster, every pod here would seem to have gone, so a name alone is not enough.
 */
export async function findOwnNode(
  { api, host, signal }: Pick<ReadContext, 'api' | 'host' | 'signal'>,
  { nodeName }: Kubelet,
): Promise<ApiNode | undefined> {
  const read = host.reader({ signal });
  const idIn = async (file: string): Promise<string | undefined> => (await read('readText', file))?.trim();
  const [bootId, machineId] = await Promise.all([idIn('/proc/sys/kernel/random/boot_id'), idIn('/etc/machine-id')]);
  // Clones of one image share a machine id, and nodes that are containers share a boot id.
  const isThisMachine = ({ status }: ApiNode): boolean => {
    const { bootID, machineID } = status?.nodeInfo ?? {};
    return bootID === bootId && (!machineID || !machineId || machineID === machineId);
  };

  try {
    const named = await api().get<ApiNode>(resourcePath('v1', 'nodes', undefined, nodeName), { signal });
    if (named && isThisMachine(named)) return named;
    if (host.options.nodeName === undefined) {
      const matches = await api().list(resourcePath('v1', 'nodes'), { signal }, (node: ApiNode) =>
        isThisMachine(node) ? node : undefined,
      );
      if (matches.length === 1) return matches[0];
    }
    const problem = named
      ? `Node ${nodeName} has another boot or machine id than this machine`
      : `there is no Node ${nodeName}`;
    throw new Error(`${problem} at ${api().server}; check --context and --node-name, or pass --scope cluster`);
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return undefined;
    throw error;
  }
}

/** Whether this API server is shown to be the one that the kubelet takes its pods from, or last did. */
export async function isPresentCluster(
  { api, host, signal }: Pick<ReadContext, 'api' | 'host' | 'signal'>,
  { kubelet, ownNode, pods, runtime }: Witnesses,
): Promise<boolean> {
  const read = host.reader({ signal });
  const listed = new Set(pods.map(({ uid }) => uid));
  const sandboxes = (runtime?.sandboxes ?? []).filter(
    ({ podUid, isForeign }) => !isForeign && FROM_AN_API.test(podUid),
  );
  const ready = ownNode?.status?.conditions?.find(({ type }) => type === 'Ready');
  const startedAt = ownNode && (await lastStartOf(read, kubelet));

  // Changing clusters takes a restart. A kubelet that has stopped or frozen since it reported here is still this one's.
  const hasReported = startedAt !== undefined && (timeOf(ready?.lastHeartbeatTime) ?? -Infinity) >= startedAt;
  // A kubelet ends the pods that its cluster does not list.
  const runsListedPod = sandboxes.some((sandbox) => sandbox.ready && listed.has(sandbox.podUid));
  // A cluster that was restored from a backup shares its older pods with the original, so the newer ones decide.
  const silentFrom = Math.min(
    (ready?.status === 'Unknown' ? timeOf(ready.lastTransitionTime) : undefined) ?? Infinity,
    (hasReported ? undefined : startedAt) ?? Infinity,
  );
  const servesAnother = sandboxes.some(({ podUid, createdAt }) => !listed.has(podUid) && createdAt > silentFrom);
  if ((hasReported || runsListedPod) && !servesAnother) return true;

  // Another address proves nothing: kubelets often go through a load balancer of their own.
  return isSameServer(await serverOf(read, kubelet), api().server);
}

/** A kubelet makes this socket anew at each start, and leaves it when it stops. */
async function lastStartOf(read: Reader, { pid, root }: Kubelet): Promise<number | undefined> {
  const running = pid === undefined ? undefined : await read('processState', pid);
  return running?.startedAt ?? (await read('fileStatus', `${root}/pod-resources/kubelet.sock`, 'no-follow'))?.changedAt;
}

/** The parser's message is dropped, because it quotes the text, which holds credentials. */
async function serverOf(read: Reader, { kubeconfig }: Kubelet): Promise<string | undefined> {
  const text = kubeconfig === undefined ? undefined : await read('readText', kubeconfig);
  try {
    const config = parse(text ?? '', { logLevel: 'error' }) as Kubeconfig;
    const cluster = config.contexts?.find(({ name }) => name === config['current-context'])?.context.cluster;
    return config.clusters?.find(({ name }) => name === cluster)?.cluster.server;
  } catch {
    return undefined;
  }
}

function isSameServer(a: string | undefined, b: string): boolean {
  const spelt = (server: string): string => (URL.canParse(server) ? new URL(server).href : server).replace(/\/+$/, '');
  return typeof a === 'string' && spelt(a) === spelt(b);
}
