// The actions that several leaks and plans take.
import { OWNER_RIGHTS } from '../core/right.ts';
import { defineAction, type Reverse } from './action.ts';
import type { EvictPodStep, UncordonStep } from './eviction/step.ts';
import type { CreateJobStep } from './objects/step.ts';

export const uncordon = defineAction<UncordonStep>({
  name: 'uncordon',
  changes: 'cluster',
  needsJournal: false,
  runs: 'once',
  rights: ['patch nodes'],
  load: async () => (await import('./eviction/uncordon.ts')).prepareUncordon,
});

/** For any action that deletes a Job, and journals it with its pods. */
export const jobMadeAgain: Reverse = {
  action: defineAction<CreateJobStep>({
    name: 'create-job',
    changes: 'cluster',
    needsJournal: false,
    runs: 'once',
    rights: ['create jobs.batch'],
    load: async () => (await import('./objects/create-job.ts')).prepareCreateJob,
  }),
  load: async () => (await import('./objects/create-job.ts')).planCreateJob,
};

export const evictPod = defineAction<EvictPodStep>({
  name: 'evict-pod',
  changes: 'cluster',
  needsJournal: true,
  runs: 'once',
  rights: ['create pods/eviction', ...OWNER_RIGHTS],
  freesWithinMs: 20_000,
  // The pod cannot be brought back, but the cordon that came with its eviction can be lifted.
  reverse: {
    action: uncordon,
    onlyFor: 'relieve',
    markedBy: 'node',
    load: async () => (await import('./eviction/uncordon.ts')).planUncordon,
  },
  load: async () => (await import('./eviction/evict-pod.ts')).prepareEvictPod,
});
