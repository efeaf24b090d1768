import { byName } from '../../evidence/pods/census.ts';
import type { Kind, ObjectTally } from '../../evidence/objects/census.ts';
import { timeOf } from '../../platform/kube/metadata.ts';
import { finalizersOf } from './collect.ts';
import type { TerminatingObject, TerminatingObjects } from './deletions.ts';

export function tallyTerminatingObjects(): ObjectTally<TerminatingObjects> {
  const terminating: TerminatingObject[] = [];
  /** Of each kind that has objects: the UIDs of their owners. It spares the closer look a list of every kind. */
  const owners = new Map<Kind, Set<string>>();
  return {
    begin(kind) {
      const found: TerminatingObject[] = [];
      let uids: Set<string> | undefined;
      return {
        add(metadata) {
          const { namespace, name, uid, labels, ownerReferences = [] } = metadata;
          uids ??= new Set();
          for (const owner of ownerReferences) uids.add(owner.uid);
          const deletedAt = timeOf(metadata.deletionTimestamp);
          // A Namespace is judged by its conditions.
          if (deletedAt === undefined || kind.resource === 'namespaces') return;
          const facts = { finalizers: finalizersOf(metadata), owners: ownerReferences.map((owner) => owner.uid) };
          found.push({ ...kind, namespace, name, uid, labels, deletedAt, ...facts, relatedKinds: [] });
        },
        end() {
          for (const object of found) terminating.push(object);
          if (uids) owners.set(kind, uids);
        },
      };
    },
    result() {
      const kinds = [...owners].sort(([a], [b]) => (a.resource < b.resource ? -1 : 1));
      for (const object of terminating) {
        const defined = object.kind === 'CustomResourceDefinition' ? object.name : undefined;
        object.relatedKinds = kinds.flatMap(([kind, uids]) =>
          uids.has(object.uid) || kind.resource === defined ? kind : [],
        );
      }
      return {
        terminating: terminating.sort((a, b) =>
          a.resource === b.resource ? byName(a, b) : a.resource < b.resource ? -1 : 1,
        ),
      };
    },
  };
}
