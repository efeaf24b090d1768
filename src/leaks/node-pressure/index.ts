import { SIGNALS } from '../../core/signal.ts';
import {
  deletedFiles,
  evictionThresholds,
  images,
  kubelet,
  leftoverMounts,
  nodePods,
  runtime,
  signals,
  usage,
} from '../../evidence/index.ts';
import type { Target } from '../../evidence/pressure/pressure.ts';
import { DEFAULT_MARGIN_PERCENT } from '../../evidence/pressure/threshold.ts';
import { KUBELET_LOG, TEXT } from '../advice.ts';
import { defineLeak, defineRule, limitOn, type Rule } from '../define.ts';
import { accountsOf, withTopHolders } from './accounts.ts';
import { judgeNodePressure, pressureLeaks, unexplainedPressure } from './judge.ts';
import { signalLimit, signalLimits } from './limits.ts';

export const nodePressure = defineRule({
  id: 'node-pressure',
  title: 'Disk space, inodes, memory or PIDs near the point where the kubelet evicts',
  scope: 'node',
  needs: [kubelet, signals, evictionThresholds],
  wants: [usage, images, deletedFiles, leftoverMounts, nodePods, runtime],
  thresholds: {
    margin: {
      // Below relieve's, so that a node just relieved is not reported again at its next write.
      default: DEFAULT_MARGIN_PERCENT - 2,
      unit: 'percent',
      description: "How far above the kubelet's threshold it warns, as a share of the capacity",
    },
  },
  judge: judgeNodePressure,
  forTargets: missedTargets,
});

/**
 * Each target that is missed, with what holds the rest. The kubelet's condition outlasts a relief by minutes, so it is
 * a miss only for a run that aimed at its thresholds and found nothing to do.
 */
function missedTargets(
  targets: Target[],
  { areTheKubelets, hasActed }: { areTheKubelets: boolean; hasActed: boolean },
): Rule {
  // The runtime is what tells where its filesystems are.
  const asksRuntime = targets.some(({ signal }) => /^(image|container)fs/.test(signal));
  return defineRule({
    id: nodePressure.id,
    title: 'The targets that were missed',
    scope: 'node',
    needs: [kubelet, signals, ...(areTheKubelets ? [evictionThresholds] : []), ...(asksRuntime ? [runtime] : [])],
    wants: [usage, images, nodePods],
    judge({ parts }) {
      const accounts = accountsOf(parts);
      const missed = pressureLeaks(parts, targets, areTheKubelets ? targets : undefined, accounts);
      const unexplained = areTheKubelets && !hasActed ? unexplainedPressure(parts, missed) : [];
      return { leaks: [...missed, ...unexplained], limits: withTopHolders(signalLimits(parts), accounts), accounts };
    },
  });
}

export default defineLeak({
  rules: [nodePressure],
  limits: { 'node-pod-slots': limitOn('pods'), ...Object.fromEntries(SIGNALS.map((signal) => [signal, signalLimit])) },
  advises: [`bilge relieve(?: --target ${TEXT})*`, KUBELET_LOG],
});
