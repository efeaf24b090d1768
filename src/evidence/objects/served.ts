import pMap from 'p-map';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import { groupPath } from '../../platform/kube/paths.ts';

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[];
}

const READS_AT_ONCE = 4;

/**
 * Before 1.34, a deleted CRD's last count stays in the metrics until the API server restarts
 * (kubernetes/kubernetes#131901). Discovery says which kinds are left, and needs no right to them.
 */
export async function withoutDeletedKinds(
  counts: Record<string, number>,
  api: KubeApi,
  signal: AbortSignal,
): Promise<Record<string, number>> {
  // A CRD's group always has a dot.
  const suspects = Object.keys(counts).filter((resource) => groupOf(resource).includes('.') && counts[resource] !== 0);
  if (suspects.length === 0) return counts;
  try {
    const served = await servedIn(new Set(suspects.map(groupOf)), api, signal);
    return Object.fromEntries(Object.entries(counts).filter(([name]) => served.has(name) || !suspects.includes(name)));
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return counts;
    throw error;
  }
}

function groupOf(resource: string): string {
  return resource.split('.').slice(1).join('.');
}

/** A kind need not be served in its group's preferred version. */
async function servedIn(groups: Set<string>, api: KubeApi, signal: AbortSignal): Promise<Set<string>> {
  const all = await api.get<GroupList>('/apis', { signal });
  if (!all) throw new Error('the API server does not list its groups');
  const versions = all.groups.flatMap(({ name, versions }) =>
    groups.has(name) ? versions.map(({ groupVersion }) => ({ group: name, groupVersion })) : [],
  );
  const names = await pMap(
    versions,
    async ({ group, groupVersion }) => {
      const list = await api.get<{ resources: { name: string }[] }>(groupPath(groupVersion), { signal });
      if (!list) throw new Error(`the API server does not list the kinds of ${groupVersion}`);
      return list.resources.map(({ name }) => `${name}.${group}`);
    },
    { concurrency: READS_AT_ONCE },
  );
  return new Set(names.flat());
}
