import { timeOf, trimMetadata, type ApiMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ReadContext } from '../source.ts';
import type { CronJob } from './batch.ts';
import { templateDigest, type ApiPodTemplate } from './template-digest.ts';

export interface ApiCronJob extends ApiObject {
  metadata: ApiMetadata & { generation?: number; managedFields?: { time?: string; subresource?: string }[] };
  spec: {
    schedule: string;
    timeZone?: string;
    concurrencyPolicy?: CronJob['concurrency'];
    suspend?: boolean;
    startingDeadlineSeconds?: number;
    jobTemplate: { spec: { template: ApiPodTemplate } };
  };
  status?: { lastSuccessfulTime?: string; lastScheduleTime?: string; active?: { name?: string; uid?: string }[] };
}

export function readCronJobs({ api, namespace, consistent, signal }: ReadContext): Promise<CronJob[]> {
  return api().list(resourcePath('batch/v1', 'cronjobs', namespace), { consistent, signal }, trimCronJob);
}

export function trimCronJob({ metadata, spec, status }: ApiCronJob): CronJob {
  const meta = trimMetadata(metadata);
  return {
    ...meta,
    schedule: spec.schedule,
    timeZone: spec.timeZone,
    concurrency: spec.concurrencyPolicy ?? 'Allow',
    suspended: spec.suspend === true,
    template: templateDigest(spec.jobTemplate.spec.template),
    lastSucceededAt: timeOf(status?.lastSuccessfulTime),
    lastScheduledAt: timeOf(status?.lastScheduleTime),
    startingDeadlineMs: spec.startingDeadlineSeconds === undefined ? undefined : spec.startingDeadlineSeconds * 1000,
    active: (status?.active ?? []).map(({ name = '', uid = '' }) => ({ name, uid })),
    changedAt: changeOf(metadata),
    deployedBy: deployerOf(metadata) ?? (meta.controller && `${meta.controller.kind} ${meta.controller.name}`),
  };
}

function changeOf({
  generation = 1,
  creationTimestamp,
  managedFields = [],
}: ApiCronJob['metadata']): number | undefined {
  if (generation === 1) return timeOf(creationTimestamp);
  const times = managedFields.flatMap(({ time, subresource }) => (subresource ? [] : (timeOf(time) ?? [])));
  return times.length > 0 ? Math.max(...times) : undefined;
}

const FLUX = Object.entries({ helm: 'HelmRelease', kustomize: 'Kustomization' }).map(([group, kind]) => ({
  kind,
  namespace: `${group}.toolkit.fluxcd.io/namespace`,
  name: `${group}.toolkit.fluxcd.io/name`,
}));

/** Argo CD and Flux come first: the charts that they install carry Helm's marks too. */
export function deployerOf({ labels = {}, annotations = {} }: ApiMetadata): string | undefined {
  const application =
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  if (application) return `Argo CD application ${application}`;
  const flux = FLUX.find(({ name }) => labels[name]);
  if (flux) return `Flux ${flux.kind} ${[labels[flux.namespace], labels[flux.name]].filter(Boolean).join('/')}`;
  const release = annotations['meta.helm.sh/release-name'];
  if (release) return `Helm release ${release}`;
  return labels['app.kubernetes.io/managed-by'] === 'Helm' ? 'a Helm chart' : undefined;
}
