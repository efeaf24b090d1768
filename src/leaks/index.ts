import type { Source } from '../evidence/source.ts';
import { sourcesOf, type LeakKind, type Rule } from './define.ts';

import blockLoops from './block-loops/index.ts';
import cgroups from './cgroups/index.ts';
import cronjobPileup from './cronjob-pileup/index.ts';
import deletedOpenFiles from './deleted-open-files/index.ts';
import endedPods from './ended-pods/index.ts';
import inotify from './inotify/index.ts';
import hostPorts from './host-ports/index.ts';
import imageStore from './image-store/index.ts';
import ipLeases from './ip-leases/index.ts';
import leftoverCordon from './leftover-cordon/index.ts';
import mountCopies from './mount-copies/index.ts';
import nodePressure from './node-pressure/index.ts';
import objectFlood from './object-flood/index.ts';
import oomLoop from './oom-loop/index.ts';
import podMounts from './pod-mounts/index.ts';
import runtimeLogs from './runtime-logs/index.ts';
import runtimeRecords from './runtime-records/index.ts';
import shims from './shims/index.ts';
import stalledKubelet from './stalled-kubelet/index.ts';
import stoppedSchedule from './stopped-schedule/index.ts';
import strandedStorage from './stranded-storage/index.ts';
import stuckTerminating from './stuck-terminating/index.ts';
import systemdUnits from './systemd-units/index.ts';
import zombies from './zombies/index.ts';

/** In the order that reports list their rules. */
export const leaks: readonly LeakKind[] = [
  cronjobPileup,
  stoppedSchedule,
  oomLoop,
  stalledKubelet,
  leftoverCordon,
  endedPods,
  stuckTerminating,
  strandedStorage,
  objectFlood,
  podMounts,
  mountCopies,
  systemdUnits,
  nodePressure,
  deletedOpenFiles,
  runtimeRecords,
  runtimeLogs,
  imageStore,
  ipLeases,
  hostPorts,
  blockLoops,
  cgroups,
  shims,
  zombies,
  inotify,
];

export const rules: readonly Rule[] = leaks.flatMap((leak) => leak.rules);

/** Stands in for any one rule's census, so that a snapshot has the same pods whichever rules it was taken for. */
export const wholeCensus: readonly Source[] = sourcesOf(rules).filter(({ collectors }) => collectors);
