import { cronjobPileup } from './cronjob-pileup.ts';
import { memoryVolumeOomLoop } from './memory-volume-oom-loop.ts';
import type { Rule } from './rule.ts';
import { terminatedPodVolume } from './terminated-pod-volume.ts';

export const rules: readonly Rule[] = [cronjobPileup, memoryVolumeOomLoop, terminatedPodVolume];
