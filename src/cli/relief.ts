// What `bilge relieve` and the agent's `--relieve` have in common.
import { missesTarget, type Target } from '../model/pressure.ts';
import type { Parts, Snapshot } from '../model/snapshot.ts';
import { DEFAULT_MARGIN_PERCENT, defaultTargets } from '../model/threshold.ts';
import { RELIEVING_RULES } from '../plans/relieve.ts';
import type { Rule } from '../rules/rule.ts';
import { sources } from '../sources/index.ts';
import { readUsage } from '../sources/node/pressure/usage.ts';
import { defineSource, type Source } from '../sources/source.ts';
import type { ExtraReading } from './observer.ts';

type TargetsIn = (snapshot: Pick<Snapshot, 'parts'>) => Target[];

export interface Relief {
  targetsIn: TargetsIn;
  rules: Rule[];
  extra: ExtraReading;
}

export function reliefOf(asked: Target[] | undefined, chosen: Rule[]): Relief {
  const targetsIn: TargetsIn = ({ parts: { signals = [], 'eviction-thresholds': thresholds } }) =>
    asked ?? (thresholds ? defaultTargets(thresholds, signals, DEFAULT_MARGIN_PERCENT) : []);
  return {
    targetsIn,
    rules: chosen.filter(({ id }) => id in RELIEVING_RULES),
    extra: {
      sources: sources.map((source) => (source.name === 'usage' ? usageFor(targetsIn) : source)),
      names: ['signals', 'eviction-thresholds', 'usage', 'images', 'deleted-files', 'leftover-mounts'],
    },
  };
}

/** In place of the usual source, which knows only the kubelet's thresholds. */
function usageFor(targetsIn: TargetsIn): Source {
  return defineSource({
    name: 'usage',
    needs: ['kubelet', 'mounts', 'signals'],
    after: ['runtime', 'eviction-thresholds'],
    read(context, parts): Promise<Parts['usage']> {
      const targets = targetsIn({ parts });
      const starved = parts.signals.filter((reading) => missesTarget(reading, targets));
      return starved.length === 0 ? Promise.resolve({ pods: [] }) : readUsage(context, parts, starved);
    },
  });
}
