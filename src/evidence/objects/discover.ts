import pMap from 'p-map';
import { ApiError, type KubeApi } from '../../platform/kube/api.ts';
import { groupPath } from '../../platform/kube/paths.ts';
import { Unavailable } from '../source.ts';
import { groupOf, type Kind } from './census.ts';

export interface Discovery {
  /** Those that can be listed and deleted, each once. */
  kinds: Kind[];
  /** The same kinds in their other versions. */
  alternates: Kind[];
  /** The APIs that did not say what they serve, by the names of their APIServices. */
  undiscovered: string[];
}

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
  verbs?: string[];
}

/** `resources` is unset where its server does not answer. */
interface Version {
  apiVersion: string;
  resources?: Resource[];
}

/** What `/api` or `/apis` gives: `items` from 1.27, and only the versions' names before. */
interface Root {
  items?: {
    metadata?: { name?: string };
    versions?: {
      version: string;
      freshness?: string;
      resources?: { resource: string; responseKind?: { kind: string }; scope: string; verbs?: string[] }[];
    }[];
  }[];
  versions?: string[];
  groups?: { versions: { groupVersion: string }[] }[];
}

const READS_AT_ONCE = 8;
/** They store nothing, and are the ones most often down. */
const METRICS = /(^|\.)metrics\.k8s\.io\//;

/** Two requests, side by side. It needs no right to the kinds. */
export async function discoverKinds(api: KubeApi, signal: AbortSignal): Promise<Discovery> {
  const roots = await Promise.all(['/api', '/apis'].map((path) => readVersions(api, path, signal)));
  const kinds = new Map<string, Kind>();
  const alternates: Kind[] = [];
  const undiscovered: string[] = [];
  // A group's preferred version comes first, but a kind need not be served in it.
  for (const { apiVersion, resources } of roots.flat()) {
    const group = groupOf({ apiVersion });
    if (!resources) undiscovered.push(apiVersion.split('/').reverse().join('.'));
    for (const { name, kind, namespaced, verbs = [] } of resources ?? []) {
      const resource = group === '' ? name : `${name}.${group}`;
      if (!verbs.includes('list') || !verbs.includes('delete')) continue;
      if (kinds.has(resource)) alternates.push({ apiVersion, kind, resource, namespaced });
      else kinds.set(resource, { apiVersion, kind, resource, namespaced });
    }
  }
  return { kinds: [...kinds.values()], alternates, undiscovered };
}

async function readVersions(api: KubeApi, path: string, signal: AbortSignal): Promise<Version[]> {
  const root = await api.get<Root>(path, { aggregated: true, signal });
  if (!root) throw new Unavailable('the API server does not list its groups');
  if (root.items) return versionsIn(root.items).filter(({ apiVersion }) => !METRICS.test(apiVersion));
  const names = root.versions ?? root.groups?.flatMap(({ versions }) => versions.map((each) => each.groupVersion));
  return pMap(names?.filter((name) => !METRICS.test(name)) ?? [], (name) => readVersion(api, name, signal), {
    concurrency: READS_AT_ONCE,
  });
}

function versionsIn(groups: NonNullable<Root['items']>): Version[] {
  return groups.flatMap(({ metadata, versions = [] }) =>
    versions.map(({ version, freshness, resources = [] }) => ({
      apiVersion: metadata?.name ? `${metadata.name}/${version}` : version,
      resources:
        freshness === 'Stale'
          ? undefined
          : resources.map(({ resource, responseKind, scope, verbs }) => ({
              name: resource,
              kind: responseKind?.kind ?? '',
              namespaced: scope === 'Namespaced',
              verbs,
            })),
    })),
  );
}

async function readVersion(api: KubeApi, apiVersion: string, signal: AbortSignal): Promise<Version> {
  try {
    const served = await api.get<{ resources: Resource[] }>(groupPath(apiVersion), { signal });
    return { apiVersion, resources: served?.resources };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ApiError && error.status === 403) throw error;
    return { apiVersion };
  }
}
