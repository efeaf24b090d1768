import { defineAction } from '../../actions/action.ts';
import { jobMadeAgain } from '../../actions/index.ts';
import { JOB_DELETION_RIGHTS, OWNER_RIGHTS } from '../../core/right.ts';
import { EXPLANATION, JOB_WATCH, POD } from '../../evidence/cluster/fields-in-use.ts';
import { all, watch } from '../../evidence/cluster/shape.ts';
import { jobs, namespaces, podsWith } from '../../evidence/index.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS } from '../advice.ts';
import { defineLeak, defineRule } from '../define.ts';
import { judgeFinishedJobs } from './judge-jobs.ts';
import { judgeTerminatedPodFlood } from './judge-pods.ts';
import {
  hasEndedOrIsOfJob,
  hasEndedOutsideJob,
  withholdDeletedJobs,
  type DeleteFinishedJobStep,
  type DeletePodStep,
  type FloodParts,
} from './parts.ts';

const endedPods = podsWith({
  watches: [
    watch('v1', 'pods', { ...POD, status: { ...POD.status, ...EXPLANATION, startTime: true } }, hasEndedOrIsOfJob),
    watch('v1', 'pods', { metadata: { managedFields: all('manager subresource time') } }, hasEndedOutsideJob),
  ],
  text: { example: 'word', manager: 'path' },
  load: async () => (await import('./collect.ts')).tallyEndedPods,
});

const oldJobs = defineSource({
  name: 'old-jobs',
  role: 'other',
  // Pods come first, so that no pod seems to have lost a Job only because it was made after the Jobs were listed.
  needs: [endedPods],
  after: [jobs],
  text: { deleted: 'word' },
  watches: [JOB_WATCH],
  withhold: withholdDeletedJobs,
  load: async () => (await import('./read.ts')).readOldJobs,
});

const terminatedPods = defineSource({
  name: 'terminated-pods',
  role: 'other',
  needs: [endedPods],
  text: { stopped: 'word' },
  rights: ['get daemonsets.apps', 'get replicasets.apps', 'get statefulsets.apps'],
  withhold({ 'terminated-pods': part }: Partial<FloodParts>, dump) {
    if (part && !dump.isWhole('pods')) part.count = undefined;
  },
  load: async () => (await import('./read.ts')).readTerminatedPods,
});

const deletePod = defineAction<DeletePodStep>({
  name: 'delete-pod',
  changes: 'cluster',
  needsJournal: true,
  runs: 'in-bulk',
  rights: ['delete pods', ...OWNER_RIGHTS],
  load: async () => (await import('./delete.action.ts')).prepareDeletePod,
});

const deleteFinishedJob = defineAction<DeleteFinishedJobStep>({
  name: 'delete-finished-job',
  changes: 'cluster',
  needsJournal: true,
  runs: 'in-bulk',
  rights: JOB_DELETION_RIGHTS,
  reverse: jobMadeAgain,
  load: async () => (await import('./delete.action.ts')).prepareDeleteFinishedJob,
});

export const terminatedPodFlood = defineRule({
  id: 'terminated-pod-flood',
  title: 'Evicted, rejected and shut-down pods that pile up in the API',
  scope: 'cluster',
  needs: [endedPods, terminatedPods],
  wants: [namespaces],
  thresholds: {
    pods: { default: 20, unit: 'count', description: 'How many such pods of one owner make a flood' },
    newest: { default: 3, unit: 'count', description: 'How many pods of each reason are left for diagnosis' },
    recent: {
      default: 10 * 60_000,
      unit: 'duration',
      description: 'An owner is still at it if three pods that it made within this time have ended',
    },
    podGc: { default: 12_500, unit: 'count', description: "The controller manager's --terminated-pod-gc-threshold" },
  },
  actions: [deletePod],
  safeActions: [deletePod],
  holdsEndedPods: true,
  judge: judgeTerminatedPodFlood,
});

export const finishedJobs = defineRule({
  id: 'finished-jobs',
  title: 'Old finished Jobs and pipeline pods that nothing collects, and pods whose Job was deleted without them',
  scope: 'cluster',
  needs: [endedPods, oldJobs],
  wants: [namespaces],
  thresholds: {
    age: { default: 7 * 86_400_000, unit: 'duration', description: 'How long ago a Job or its pod must have ended' },
    pods: { default: 100, unit: 'count', description: "How many old pods of a namespace's pipelines are a finding" },
    anyAge: {
      default: 5000,
      unit: 'count',
      description: 'How many such pods, or Jobs, are one however lately they ended',
    },
    failedJobs: {
      default: 100,
      unit: 'count',
      description: "How many of a namespace's failed Jobs are one at any age",
    },
  },
  actions: [deleteFinishedJob, deletePod],
  holdsEndedPods: true,
  judge: judgeFinishedJobs,
});

export default defineLeak({
  rules: [terminatedPodFlood, finishedJobs],
  limits: { 'terminated-pods': { heldBy: ({ held, holdsEndedPods }) => (holdsEndedPods ? held.pods : 0) } },
  advises: [LOOK_AT_OBJECTS],
});
