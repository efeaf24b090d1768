import type { Check } from '../check.ts';
import { cronJobForbidWithoutDeadline } from './cronjob-forbid-without-deadline.ts';
import { cronJobLargeHistory } from './cronjob-large-history.ts';
import { cronJobUnboundedRuns } from './cronjob-unbounded-runs.ts';
import { hostMountWithoutPropagation } from './host-mount-without-propagation.ts';
import { jobWithoutTtl } from './job-without-ttl.ts';
import { memoryVolumeTooLarge } from './memory-volume-too-large.ts';
import { memoryVolumeWithoutLimit } from './memory-volume-without-limit.ts';
import { mountInsideBidirectional } from './mount-inside-bidirectional.ts';

export const checks: readonly Check[] = [
  cronJobUnboundedRuns,
  cronJobForbidWithoutDeadline,
  cronJobLargeHistory,
  jobWithoutTtl,
  memoryVolumeWithoutLimit,
  memoryVolumeTooLarge,
  mountInsideBidirectional,
  hostMountWithoutPropagation,
];
