// Objects that come in numbers.
import { createHash } from 'node:crypto';
import { object, ownedBy, type Body } from './cluster.ts';

type Metadata = Record<string, unknown>;

export const hashOf = (seed: unknown): string =>
  `1a${createHash('sha1').update(String(seed)).digest('hex').slice(0, 8)}`;

/** `type` is as in `cert-manager.io/v1/Certificate`. */
export function many(count: number, type: string, metadataOf: (index: number) => Metadata & { name: string }): Body[] {
  const [, apiVersion, kind] = /^(.*)\/(\w+)$/.exec(type)!;
  return Array.from({ length: count }, (_, index) => {
    const metadata = metadataOf(index);
    return { ...object(kind!, metadata.name, { metadata }), apiVersion };
  });
}

export const managedBy = (manager: string): Metadata => ({ managedFields: [{ manager }] });

export function replicaSetsOf(deployment: string, count: number): Body[] {
  const owned = ownedBy('Deployment', deployment, 'apps/v1');
  return many(count, 'apps/v1/ReplicaSet', (index) => ({ name: `${deployment}-${hashOf(index)}`, ...owned }));
}

export function helmHistory(release: string, revisions: number, metadata?: Metadata): Body[] {
  return many(revisions, 'v1/Secret', (index) => ({
    name: `sh.helm.release.v1.${release}.v${index + 1}`,
    labels: { owner: 'helm', name: release, version: String(index + 1) },
    ...managedBy('helm'),
    ...metadata,
  }));
}

/** The API server's metrics, as 1.34 writes them. */
export function metricLines(metric: string, values: Record<string, number>): string[] {
  return Object.entries(values).map(([name, value]) => {
    const [resource, ...group] = name.split('.');
    return `${metric}{group="${group.join('.')}",resource="${resource}"} ${value}`;
  });
}
