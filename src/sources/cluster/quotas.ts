import type { Quota } from '../../model/cluster.ts';
import { parseQuantity } from '../../model/quantity.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';

interface ApiQuota extends ApiObject {
  spec?: { scopes?: string[]; scopeSelector?: object };
  status?: { hard?: Record<string, string>; used?: Record<string, string> };
}

export const quotas = defineSource({
  name: 'quotas',
  after: ['jobs'],
  async read({ api, namespace, signal }, { jobs = [] }) {
    const suspects = new Set(jobs.filter((job) => !job.finished).map((job) => job.namespace));
    if (suspects.size === 0) return [];
    const lists = await api().list(resourcePath('v1', 'resourcequotas', namespace), { signal }, (quota: ApiQuota) =>
      suspects.has(quota.metadata.namespace) ? trimQuota(quota) : undefined,
    );
    return lists.flat();
  },
});

/** A quota with scopes may not count a CronJob's pods, so no forecast rests on one. */
function trimQuota({ metadata: { namespace = '', name }, spec, status }: ApiQuota): Quota[] {
  if (spec?.scopes?.length || spec?.scopeSelector) return [];
  return Object.entries(status?.hard ?? {}).flatMap(([resource, limit]) => {
    const [hard, used] = [limit, status?.used?.[resource] ?? ''].map(parseQuantity);
    if (hard === undefined || used === undefined) return [];
    const scale = resource.endsWith('cpu') ? 1000 : 1;
    return { namespace, name, resource, used: Math.round(used * scale), hard: Math.round(hard * scale) };
  });
}
