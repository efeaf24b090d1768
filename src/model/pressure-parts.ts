import type { EvictionThresholds, PodUsage, Reading } from './pressure.ts';

export interface PressureParts {
  signals: Reading[];
  'eviction-thresholds': EvictionThresholds;
  usage: {
    pods: PodUsage[];
    logs?: Omit<PodUsage, 'podUid'>[];
  };
}
