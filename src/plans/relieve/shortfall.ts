import type { Target } from '../../model/pressure.ts';
import { pressureLeaks } from '../../rules/node-pressure/leaks.ts';
import { signalLimits } from '../../rules/node-pressure/limits.ts';
import { defineRule, type Rule } from '../../rules/rule.ts';

/** node-pressure, held to relieve's targets: each one that is missed, with what holds the rest. */
export function shortfallRule(targets: Target[], areTheKubelets: boolean): Rule {
  // The runtime is what tells where its filesystems are.
  const asksRuntime = targets.some(({ signal }) => /^(image|container)fs/.test(signal));
  return defineRule({
    id: 'node-pressure',
    title: 'The targets that were missed',
    scope: 'node',
    needs: [
      'kubelet',
      'signals',
      ...(areTheKubelets ? (['eviction-thresholds'] as const) : []),
      ...(asksRuntime ? (['runtime'] as const) : []),
    ],
    wants: ['usage', 'images', 'node-pods'],
    thresholds: {},
    find: ({ parts }) => ({
      leaks: pressureLeaks(parts, targets, areTheKubelets ? targets : undefined),
      limits: signalLimits(parts),
    }),
  });
}
