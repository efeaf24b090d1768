// What a run's changes come to as Events: one for each object, however many steps touched it.
import { groupBy } from '../../core/collections.ts';
import { describeHeld, sumHeld } from '../../core/held.ts';
import type { Notice } from '../../core/notice.ts';
import type { Outcome } from '../../core/outcome.ts';
import type { Touched } from '../../core/past.ts';
import { counted } from '../../core/prose.ts';
import { plainText } from '../plain-text.ts';

/** In one namespace. The namespace itself tells of the rest. */
const MOST_OBJECTS = 20;
/** So that a long path leaves room for why. */
const LONGEST_DEEDS = 450;

/** `otherwise` gives the object for a step that failed before it could touch any. */
export function changeNotices(outcomes: Outcome[], otherwise?: (outcome: Outcome) => Notice['about']): Notice[] {
  const pairs = outcomes
    .filter(({ outcome }) => outcome === 'done' || outcome === 'failed')
    .flatMap((step) => (step.touched ?? (otherwise ? [otherwise(step)] : [])).map((about) => ({ about, step })));
  const folded = [...groupBy(pairs, ({ about }) => about.namespace)].flatMap(([namespace, alike]) => {
    const placeOf = placesIn(
      namespace,
      alike.map(({ about }) => about),
    );
    return alike.map(({ about, step }) => ({ about: placeOf(about), step }));
  });
  const groups = groupBy(folded, ({ about, step }) => `${keyOf(about)} ${step.outcome}`);
  return [...groups.values()].flatMap(([first, ...rest]) =>
    first ? noticeOf(first.about, [...new Set([first.step, ...rest.map(({ step }) => step)])]) : [],
  );
}

type Place = Notice['about'] & Pick<Touched, 'isGone'>;

function keyOf({ kind, namespace, name, uid }: Place): string {
  return [kind, namespace, name, uid].join('/');
}

/** A tool that finds floods must not cause one, and nobody describes an object that has gone. */
function placesIn(namespace: string | undefined, objects: Place[]): (object: Place) => Notice['about'] {
  const gone = objects.filter(({ isGone }) => isGone);
  const own = [...new Set(objects.filter(({ isGone }) => !isGone || gone.length === 1).map(keyOf))];
  const kept = new Set(own.slice(0, MOST_OBJECTS));
  return (object) => {
    const { apiVersion, kind, name, uid } = object;
    if (namespace === undefined || kept.has(keyOf(object))) return { apiVersion, kind, namespace, name, uid };
    // With a namespace of its own, the Event is among those that the namespace's team may list.
    return { apiVersion: 'v1', kind: 'Namespace', namespace, name: namespace };
  };
}

function noticeOf(about: Notice['about'], steps: Outcome[]): Notice {
  const [{ stamp, outcome, reason = '' }] = steps as [Outcome];
  const byAction = [...groupBy(steps, ({ action }) => action)];
  const deeds = byAction.map(([, alike]) => describeDeed(alike)).join('; ');
  const told = deeds.length > LONGEST_DEEDS ? `${deeds.slice(0, LONGEST_DEEDS)}…` : deeds;
  const freed = sumHeld(steps.map((step) => step.freed));
  const hasFreed = Object.values(freed).some((amount) => amount > 0);
  const rules = [...new Set(steps.map(({ rule }) => rule))].join(', ');
  const why = stamp?.undoes === undefined ? `${rules}: ${stamp?.why ?? ''}` : `to undo action ${stamp.undoes}`;
  const by = stamp?.by ?? 'bilge';
  const message =
    outcome === 'failed'
      ? `${by} tried ${told}, which failed: ${reason}`
      : `${by} ran ${told}${hasFreed ? `, which freed ${describeHeld(freed)}` : ''}. Why: ${why}`;
  const words = stamp?.undoes === undefined ? ['Reclaimed', 'ReclaimFailed'] : ['Undone', 'UndoFailed'];
  return {
    about,
    type: outcome === 'failed' ? 'Warning' : 'Normal',
    reason: words[Number(outcome === 'failed')] ?? '',
    message: plainText(message),
    key: `${rules} ${byAction.map(([action]) => action).join()}`,
  };
}

function describeDeed(alike: Outcome[]): string {
  const [{ action, target, stamp }] = alike as [Outcome];
  if (alike.length > 1) return `${action} on ${target} and ${counted(alike.length - 1, 'other')}`;
  return `${action} on ${target}${stamp ? ` (action ${stamp.id})` : ''}`;
}
