import { requireNamespaces } from '../../commands/namespaces.ts';
import { messageOf } from '../../core/errors.ts';
import type { OnProgress } from '../../core/progress.ts';
import type { SourceStatus } from '../../core/report.ts';
import { acrossNamespaces } from '../../platform/kube/across-namespaces.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { controllerKindOf, workloadOf, type Reading, type Spec } from '../workload.ts';

interface Kind {
  kind: string;
  apiVersion: string;
  /** Controllers make these by the hundred from a template of their own. */
  isCopy?: boolean;
}

const KINDS: Kind[] = [
  { kind: 'CronJob', apiVersion: 'batch/v1' },
  { kind: 'DaemonSet', apiVersion: 'apps/v1' },
  { kind: 'Deployment', apiVersion: 'apps/v1' },
  { kind: 'StatefulSet', apiVersion: 'apps/v1' },
  { kind: 'Job', apiVersion: 'batch/v1', isCopy: true },
  { kind: 'ReplicaSet', apiVersion: 'apps/v1', isCopy: true },
  { kind: 'ReplicationController', apiVersion: 'v1', isCopy: true },
  { kind: 'Pod', apiVersion: 'v1', isCopy: true },
];

interface Search {
  namespace?: string;
  selector?: string;
  signal?: AbortSignal;
  progress?: OnProgress;
}

export async function readLive(api: KubeApi, search: Search, take: (spec: Spec) => void): Promise<Reading> {
  await requireNamespaces(api, search.namespace, search.signal);
  let done = 0;
  const tell = (): void =>
    search.progress?.('Reading the cluster', { done: done++, total: KINDS.length, unit: 'kinds', isUneven: true });
  tell();
  const results = await Promise.all(KINDS.map((kind) => listOwners(acrossNamespaces(api), kind, search).finally(tell)));
  for (const { specs } of results) specs.forEach(take);
  return {
    sources: results.map(({ source }) => source),
    notes: [],
    files: 0,
    cluster: { context: api.context, server: api.server },
  };
}

async function listOwners(
  api: KubeApi,
  listed: Kind,
  search: Search,
): Promise<{ specs: Spec[]; source: SourceStatus }> {
  const { kind, apiVersion, isCopy } = listed;
  const name = `${kind.toLowerCase()}s`;
  try {
    const path = resourcePath(apiVersion, name, search.namespace);
    const specs = await api.list(path, { signal: search.signal, labelSelector: search.selector }, (item: object) =>
      isCopy && controllerKindOf(item) !== undefined ? undefined : workloadOf({ ...item, apiVersion, kind }),
    );
    return { specs, source: { name, status: 'ok' } };
  } catch (error) {
    return { specs: [], source: { name, status: 'failed', detail: messageOf(error) } };
  }
}
