import { groupBy } from '../../core/collections.ts';
import type { ClusterNode } from '../../evidence/cluster/cluster.ts';
import type {
  Complaint,
  Deletions,
  Gate,
  Hold,
  Holder,
  TerminatingNamespace,
  TerminatingObject,
  TerminatingPod,
} from './deletions.ts';

/** What a person must repair. */
export interface Blocker {
  type:
    | ('lost-node' | 'kubelet' | 'provider')
    | ('finalizer' | 'holder' | 'collector' | 'remade' | 'unfinished')
    | ('admission' | 'conversion' | 'api')
    | ('error' | 'unknown');
  /** With the name, the finding's subject. */
  kind: string;
  namespace?: string;
  name: string;
  /** The UID of the object at the end of the chain, whose next step it stops. */
  at: string;
  gate?: Gate;
  basis?: 'dead' | 'named' | 'likely';
  holder?: Holder;
}

export interface StuckNamespace {
  name: string;
  uid: string;
  overdueMs: number;
  /** Unset when its conditions could not be read. */
  state?: TerminatingNamespace;
}

export interface StuckPod extends TerminatingPod {
  overdueMs: number;
}

export interface StuckObject extends TerminatingObject {
  overdueMs: number;
}

/** One blocker, and all that it holds, the longest first. */
export interface Blockage extends Blocker {
  pods: StuckPod[];
  objects: StuckObject[];
  namespaces: StuckNamespace[];
  /** The `at` of each. */
  ends: Set<string>;
}

export interface Surroundings extends Partial<Deletions> {
  nodes?: Map<string, ClusterNode>;
  context?: string;
  /** The one namespace that was asked for. */
  only?: string;
  /** These are by an object's UID. */
  gatesOf: (uid: string) => Gate[];
  holdsOf: (uid: string) => Hold[];
  complaintsOf: (uid: string) => Complaint[];
}

export function surroundingsOf(deletions: Partial<Deletions> = {}): Surroundings {
  const { webhooks = [], policies = [], holds = [], complaints = [] } = deletions;
  const byUid = <Item extends { uid: string }>(items: Item[]): ((uid: string) => Item[]) => {
    const groups = groupBy(items, ({ uid }) => uid);
    return (uid) => groups.get(uid) ?? [];
  };
  const asked = byUid(
    [...webhooks, ...policies].flatMap((gate) => [...new Set(gate.pods)].map((uid) => ({ uid, gate }))),
  );
  return {
    ...deletions,
    gatesOf: (uid) => asked(uid).map(({ gate }) => gate),
    holdsOf: byUid(holds),
    complaintsOf: byUid(complaints),
  };
}
