// What is remembered of a step that was begun: by the journal, the report objects and Events.
import type { ObjectRef } from './object.ts';

export const ACTION_ID = /^[0-9a-f]{12}$/;

/** What stands for the daemons as an action's author, and as an Event's source. */
export const BY_AGENT = 'bilge-agent';
export const BY_CONTROLLER = 'bilge-controller';

/** A cluster, as one machine reaches it. */
export interface ClusterName {
  /** Unset with in-cluster credentials. */
  context?: string;
  server: string;
  /** That of kube-system, which outlasts an address and differs in a cluster that was built again. */
  uid?: string;
}

/** Who acts in a run, and where. */
export interface Actor {
  by: string;
  node?: string;
  cluster?: ClusterName;
}

export interface Stamp extends Actor {
  id: string;
  /** In RFC 3339. */
  at: string;
  /** The finding's subject, in words. */
  about?: string;
  why?: string;
  /** The namespace of what it concerns, which for a node's action is a pod's. */
  namespace?: string;
  /** The id of the action that it reverses. */
  undoes?: string;
}

/** An object whose Events should tell of a step. */
export interface Touched extends ObjectRef {
  /** It was deleted, and had no owner to tell of it. */
  isGone?: boolean;
}

/** Undefined when there is too little to tell by. */
export function isSameCluster(a: ClusterName | undefined, b: ClusterName | undefined): boolean | undefined {
  if (!a || !b) return undefined;
  if (a.uid !== undefined && b.uid !== undefined) return a.uid === b.uid;
  if (a.server === b.server) return true;
  // A pod reaches the API server by another address than anyone else.
  return a.context === undefined || b.context === undefined ? undefined : false;
}
