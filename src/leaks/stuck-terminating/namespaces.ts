import { anyGate, conversionBlocker, deadGate, namedBy } from './admission.ts';
import type { Blocker, StuckNamespace, Surroundings } from './blockage.ts';
import { BUILT_IN_FINALIZERS, type Finalizer } from './deletions.ts';

/** What is being deleted in a namespace. `blocker` is unset for what is not stuck. */
export interface Content {
  isPod: boolean;
  finalizers: Finalizer[];
  blocker?: Blocker;
}

export function blockersOfNamespace(
  { name, uid, state }: StuckNamespace,
  contents: Content[],
  surroundings: Surroundings,
): Blocker[] {
  const { unavailableApis, conversions = [] } = surroundings;
  const hasFailed = state?.conditions.some(({ type }) => type.endsWith('Failure'));
  const isNamed = [state?.failedWebhooks, state?.failedPolicies, state?.unconverted].some((names) => names?.length);
  // The server's cache of a kind that cannot be converted answers only that it is not ready.
  const isUnexplained = state?.conditions.some(({ type }) => type === 'NamespaceDeletionContentFailure') && !isNamed;
  const failures = [
    // Conditions lag: the controller backs off between its tries.
    ...(state?.undiscovered ?? [])
      .filter((api) => unavailableApis?.some((each) => each.name === api) ?? true)
      .map((api): Blocker => ({ type: 'api', kind: 'APIService', name: api, at: uid })),
    ...namedBy(state, uid, surroundings),
    ...conversions.flatMap((each) => (isUnexplained && each.message ? conversionBlocker(each.name, uid) : [])),
    ...contents.flatMap(({ blocker }) => blocker ?? []),
  ];
  // Other content may be waiting for the pods. After them, the controller sleeps for up to half their grace period.
  if (contents.some(({ isPod }) => isPod) || (state?.remaining.includes('pods') && !hasFailed)) return failures;

  // Those that were seen on an object have been followed from there. The rest are on kinds that could not be listed.
  const seen = new Set(contents.flatMap(({ finalizers }) => finalizers.map((finalizer) => finalizer.name)));
  const unseen = state?.contentFinalizers.filter((finalizer) => !seen.has(finalizer)) ?? [];
  const own = state?.finalizers.map((finalizer) => finalizer.name) ?? [];
  const isLastStep = state?.isEmptied === true || own.length > 0;
  const dead = isLastStep ? deadGate(uid, surroundings) : undefined;
  const blockers = [...failures, ...(dead ? [dead] : finalizerBlockers([...unseen, ...own], uid))];
  if (blockers.length > 0 || (contents.length > 0 && !isUnexplained)) return blockers;
  const gate = isLastStep ? anyGate(uid, surroundings) : undefined;
  return [gate ?? { type: isUnexplained ? 'error' : 'unknown', kind: 'Namespace', name, at: uid }];
}

/** A built-in finalizer that stands beside another is most often waiting for it. */
function finalizerBlockers(names: string[], at: string): Blocker[] {
  const foreign = names.filter((name) => !BUILT_IN_FINALIZERS.has(name));
  return (foreign.length > 0 ? foreign : names)
    .toSorted()
    .map((name) => ({ type: 'finalizer', kind: 'Finalizer', name, at }));
}
