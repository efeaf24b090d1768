// A choice of namespaces is their names joined by commas, which no name holds: in flags, snapshots and reports alike.
// Unset, it is all of them.
import { listed } from './prose.ts';

export function joinNamespaces(names: Iterable<string>): string {
  return [...new Set(names)].sort().join(',');
}

export function namespacesIn(choice: string | undefined): string[] {
  return choice?.split(',') ?? [];
}

/** What belongs to no namespace is only among all. */
export function isInNamespaces(choice: string | undefined, namespace: string | undefined): boolean {
  return choice === undefined || (namespace !== undefined && namespacesIn(choice).includes(namespace));
}

/** "namespace shop", "namespaces billing and shop" */
export function describeNamespaces(choice: string): string {
  const names = namespacesIn(choice);
  return `namespace${names.length > 1 ? 's' : ''} ${listed(names, 8)}`;
}
