// Who took a step and why, and which objects it touched.
import { randomBytes } from 'node:crypto';
import { aboutNode } from '../core/object.ts';
import type { Intent } from '../core/outcome.ts';
import type { Actor, Stamp, Touched } from '../core/past.ts';
import type { Step } from '../core/step.ts';
import { isoTime } from '../core/time.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import { trimMetadata, type ApiObject } from '../platform/kube/metadata.ts';
import { actionOf } from './actions.ts';

/** A step, the reading that it rests on, and what it is for. */
export interface Confirmed extends Pick<Stamp, 'about' | 'why' | 'undoes'> {
  step: Step;
  snapshot: Snapshot;
}

const LONGEST_WHY = 400;

export function newActionId(): string {
  return randomBytes(6).toString('hex');
}

export function stampOf(intent: Intent, confirmed: Confirmed, actor: Actor, now: number): Stamp {
  const { step, snapshot, about, why, undoes } = confirmed;
  const isForNode = actionOf(step).changes === 'node' || !snapshot.origin.scopes.includes('cluster');
  return {
    ...actor,
    id: newActionId(),
    at: isoTime(now),
    node: isForNode ? actor.node : undefined,
    namespace: intent.namespace ?? step.keep.namespace ?? step.keep.object?.namespace,
    about,
    why: why !== undefined && why.length > LONGEST_WHY ? `${why.slice(0, LONGEST_WHY - 1)}…` : why,
    undoes,
  };
}

/** The Node for what is done on it. Otherwise the step's object, or for one that goes, its owner. */
export function touchedBy(step: Step, record: unknown, { node }: Stamp): Touched[] {
  const action = actionOf(step);
  if (action.changes === 'node') return node === undefined ? [] : [aboutNode(node)];
  const { object } = step.keep;
  if (!object) return [];
  if (object.kind === 'Node') return [aboutNode(object.name)];
  if (!action.rights.some((right) => right.startsWith('delete ') || right === 'create pods/eviction')) return [object];

  const { items = [record] } = (record ?? {}) as { items?: unknown[] };
  const body = (items as (Partial<ApiObject> | undefined)[]).find((each) => each?.metadata?.uid === object.uid);
  const owner = body?.metadata && trimMetadata(body.metadata).controller;
  return [owner ? { ...owner, namespace: object.namespace } : { ...object, isGone: true }];
}
