/** Names one API object for good: a name can be reused, a UID cannot. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export type Owner = Omit<ObjectRef, 'namespace'>;

/** What is kept of every API object's metadata. Times, here and in the whole snapshot, are epoch milliseconds. */
export interface Meta {
  namespace?: string;
  name: string;
  uid: string;
  createdAt: number;
  deletedAt?: number;
  labels?: Record<string, string>;
  /** The owner that controls it. */
  controller?: Owner;
  /** The value of its keep annotation. */
  keep?: string;
}

export function refOf(apiVersion: string, kind: string, { namespace, name, uid }: Meta): ObjectRef {
  return { apiVersion, kind, namespace, name, uid };
}

/** For an Event. The kubelet's own give a Node's name as its UID, and kubectl describe looks for that. */
export function aboutNode(name: string): ObjectRef {
  return { apiVersion: 'v1', kind: 'Node', name, uid: name };
}

/** "CronJob default/hello" */
export function describeObject(object: { kind: string; namespace?: string; name: string }): string {
  return `${object.kind} ${object.namespace === undefined ? '' : `${object.namespace}/`}${object.name}`;
}

/** So that `-l` selects a group only when it would select every member. */
export function sharedLabels(members: readonly Pick<Meta, 'labels'>[]): Record<string, string> {
  const first = Object.entries(members[0]?.labels ?? {});
  return Object.fromEntries(first.filter(([name, value]) => members.every(({ labels }) => labels?.[name] === value)));
}
