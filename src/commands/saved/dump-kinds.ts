// A dump has no discovery, so its kinds' names are worked out as the API server does by default.
import { groupOf, pluralOf, type Kind } from '../../evidence/objects/census.ts';

/** The kinds that sources ask for by their plural alone. */
const WELL_KNOWN = new Set([
  'cronjobs.batch',
  'jobs.batch',
  'pods',
  'nodes',
  'namespaces',
  'resourcequotas',
  'events',
  'persistentvolumes',
  'volumeattachments.storage.k8s.io',
]);

export function kindOf(apiVersion: string, kind: string, namespaced: boolean): Kind {
  const name = kind.toLowerCase();
  const plural =
    name === 'endpoints' ? name : `${name.replace(/(?<![aeiou])y$/, 'ie').replace(/(s|x|ch|sh)$/, '$1e')}s`;
  return { apiVersion, kind, resource: resourceOf(apiVersion, plural), namespaced };
}

export function resourceOf(apiVersion: string, plural: string): string {
  const group = groupOf({ apiVersion });
  // What was trimmed by hand may have lost its apiVersion.
  return group
    ? `${plural}.${group}`
    : ([...WELL_KNOWN].find((resource) => pluralOf({ resource }) === plural) ?? plural);
}

/** Other groups have kinds of the same names, such as Volcano's Job and Longhorn's Node. */
export function isWellKnown(resource: string): boolean {
  return WELL_KNOWN.has(resource);
}

export function shelfNameOf(resource: string): string {
  return isWellKnown(resource) ? pluralOf({ resource }) : resource;
}

/** What `/api` or `/apis` would answer if these were all that is served. */
export function discoveryOf(kinds: Iterable<Kind>, path: string): object {
  const items = [...kinds]
    .filter((kind) => (groupOf(kind) === '') === (path === '/api'))
    .map((each) => {
      const scope = each.namespaced ? 'Namespaced' : 'Cluster';
      const resource = {
        resource: pluralOf(each),
        responseKind: { kind: each.kind },
        scope,
        verbs: ['list', 'delete'],
      };
      const version = each.apiVersion.replace(/.*\//, '');
      return { metadata: { name: groupOf(each) }, versions: [{ version, resources: [resource] }] };
    });
  return { items };
}
