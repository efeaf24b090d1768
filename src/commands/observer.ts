import { isInNamespaces } from '../core/namespaces.ts';
import type { Intent } from '../core/outcome.ts';
import { shortestMinAge } from '../core/settings.ts';
import { assess, type Assessment } from '../engine/assess.ts';
import { readSnapshot, sourceProgress, type ReadEnvironment } from '../evidence/read.ts';
import type { Origin } from '../evidence/snapshot.ts';
import type { Source } from '../evidence/source.ts';
import { sourcesOf } from '../leaks/define.ts';
import { wholeCensus } from '../leaks/index.ts';
import type { Choices } from './choices.ts';
import type { Session } from './session.ts';

/** A new reading. With a focus it is consistent, and covers only what that intent's rule needs. */
export type Observe = (focus?: Intent) => Promise<Assessment>;

/** What a plan needs in each reading besides the rules' sources. It acts on that directly, so it is read consistently. */
export interface ExtraReading {
  sources: readonly Source[];
  standIns: readonly Source[];
}

export function observerOf(
  { rules, settings, isSelected }: Choices,
  origin: Origin,
  { api, host, now, stop, progress, watch }: Session & Pick<ReadEnvironment, 'api' | 'watch'>,
  extra?: ExtraReading,
): Observe {
  return async (focus) => {
    const asked = rules.filter(({ id }) => !focus || id === focus.rule);
    // A node's rule must see every pod on it to know that one has gone, whichever namespace that one was in.
    const mayNarrow =
      asked.every(({ scope }) => scope === 'cluster') && isInNamespaces(origin.namespace, focus?.namespace);
    const namespace = mayNarrow ? focus?.namespace : origin.namespace;
    const text = focus ? `Checking ${focus.rule} again` : `Reading the ${origin.scopes.join(' and the ')}`;
    progress(text);
    const onSources = sourceProgress(text, progress);
    const also = focus ? undefined : extra;
    const youngestMs = watch && shortestMinAge(settings, asked);
    const snapshot = await readSnapshot(
      [...sourcesOf(asked), ...(also?.sources ?? [])],
      {
        api,
        host,
        now,
        watch,
        youngestMs,
        signal: stop,
        namespace,
        onSources,
        consistent: (focus ?? also) !== undefined,
      },
      { ...origin, namespace },
      [...(also?.standIns ?? []), ...wholeCensus],
    );
    return assess(snapshot, asked, settings, isSelected);
  };
}
