import { cronjobPileup } from './cronjob-pileup.ts';
import { deadSystemdUnits } from './dead-systemd-units.ts';
import { deletedOpenFiles } from './deleted-open-files.ts';
import { failedSystemdUnits } from './failed-systemd-units.ts';
import { memoryVolumeOomLoop } from './memory-volume-oom-loop.ts';
import { multiplyingMounts } from './multiplying-mounts.ts';
import { nodePressure } from './node-pressure.ts';
import { orphanedPodDir } from './orphaned-pod-dir.ts';
import { orphanedStagingMount } from './orphaned-staging-mount.ts';
import { pinnedMount } from './pinned-mount.ts';
import type { Rule } from './rule.ts';
import { stalledKubelet } from './stalled-kubelet.ts';
import { terminatedPodVolume } from './terminated-pod-volume.ts';
import { unresponsiveMount } from './unresponsive-mount.ts';

export const rules: readonly Rule[] = [
  cronjobPileup,
  memoryVolumeOomLoop,
  stalledKubelet,
  terminatedPodVolume,
  unresponsiveMount,
  orphanedPodDir,
  orphanedStagingMount,
  pinnedMount,
  multiplyingMounts,
  deadSystemdUnits,
  failedSystemdUnits,
  nodePressure,
  deletedOpenFiles,
];
