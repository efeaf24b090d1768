// The worker's calls for the kernel's ledgers. None reads a process's maps, command line or stat, which wait for locks
// that a process stuck on a hung mount may hold.
import { conntrackTotals, countFlows, networkOf, socketsOf } from './conntrack/worker.ts';
import { countOpenFiles, descriptorUsage, describeDescriptors } from './files/worker.ts';
import { countWatches, distinctInstances, findInstances } from './inotify/worker.ts';
import { surveyMemory } from './memory/cgroups.ts';
import { listSegments, measureMemfds, measureTmpfs } from './memory/worker.ts';
import { mountNamespaceOf, mountPathsOf } from './mounts/worker.ts';
import { findPidLimits, processLimitOf } from './pids/worker.ts';
import { describeTask, listTasks } from './tasks.ts';

/** Answers for as many of the items as it can in that time, and for one at least. */
function inSlices<Item, Result>(each: (item: Item) => Result): (items: Item[], sliceMs: number) => Result[] {
  return (items, sliceMs) => {
    const end = performance.now() + sliceMs;
    const results: Result[] = [];
    for (const item of items) if (results.push(each(item)) && performance.now() >= end) break;
    return results;
  };
}

const sliced = {
  countOpenFiles: inSlices(countOpenFiles),
  countWatches: inSlices(countWatches),
  describeDescriptors: inSlices(describeDescriptors),
  describeTasks: inSlices(describeTask),
  descriptorUsage: inSlices(descriptorUsage),
  findInstances: inSlices(findInstances),
  measureMemfds: inSlices(measureMemfds),
  mountNamespacesOf: inSlices(mountNamespaceOf),
  mountPathsOf: inSlices(mountPathsOf),
  networksOf: inSlices(networkOf),
  processLimitsOf: inSlices(processLimitOf),
  socketsOf: inSlices(socketsOf),
};

export const kernelLedgerOperations = {
  ...sliced,
  conntrackTotals,
  countFlows,
  distinctInstances,
  findPidLimits,
  listSegments,
  listTasks,
  measureTmpfs,
  surveyMemory,
};

export type SlicedOperations = typeof sliced;
export type KernelLedgerOperations = typeof kernelLedgerOperations;
