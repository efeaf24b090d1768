import { defineAction } from '../../actions/action.ts';
import { jobMadeAgain } from '../../actions/index.ts';
import { listed } from '../../core/prose.ts';
import { JOB_DELETION_RIGHTS } from '../../core/right.ts';
import { all, watch } from '../../evidence/cluster/shape.ts';
import { cronJobs, jobs, namespaces, nodes, pods } from '../../evidence/index.ts';
import type { Given } from '../../evidence/snapshot.ts';
import { defineSource } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS, NAME, TEXT } from '../advice.ts';
import { defineLeak, defineRule, limitOn } from '../define.ts';
import { quotaLimit } from './capacity.ts';
import { judgeCronjobPileup } from './judge.ts';
import type { DeleteJobStep, SuspendCronJobStep } from './remedy.ts';
import type { ResumeCronJobStep } from './resume-cronjob.action.ts';

const events = defineSource({
  name: 'events',
  role: 'other',
  needs: [jobs, pods],
  rights: ['list events'],
  // The API server has no cache of Events.
  isCostly: true,
  load: async () => (await import('./read.ts')).readEvents,
});

const quotas = defineSource({
  name: 'quotas',
  role: 'other',
  after: [jobs],
  watches: [
    watch('v1', 'resourcequotas', {
      metadata: all('namespace name'),
      spec: all('scopes scopeSelector'),
      status: all('hard used'),
    }),
  ],
  withhold({ jobs: runs = [] }: Given<never, 'jobs'>, dump) {
    const unknown = dump.lacking(
      'resourcequotas',
      runs.filter(({ finished }) => !finished),
    );
    if (unknown.length > 0) dump.note('quotas', `the dump has none of ${listed(unknown)}`);
  },
  load: async () => (await import('./read.ts')).readQuotas,
});

const deleteJob = defineAction<DeleteJobStep>({
  name: 'delete-job',
  changes: 'cluster',
  needsJournal: true,
  runs: 'in-bulk',
  rights: JOB_DELETION_RIGHTS,
  reverse: jobMadeAgain,
  load: async () => (await import('./delete-job.action.ts')).prepareDeleteJob,
});

const resumeCronJob = defineAction<ResumeCronJobStep>({
  name: 'resume-cronjob',
  changes: 'cluster',
  needsJournal: true,
  runs: 'throttled',
  rights: ['patch cronjobs.batch'],
  load: async () => (await import('./resume-cronjob.action.ts')).prepareResumeCronJob,
});

const suspendCronJob = defineAction<SuspendCronJobStep>({
  name: 'suspend-cronjob',
  changes: 'cluster',
  needsJournal: true,
  runs: 'throttled',
  rights: ['patch cronjobs.batch'],
  reverse: {
    action: resumeCronJob,
    markedBy: 'controller',
    load: async () => (await import('./resume-cronjob.action.ts')).planResumeCronJob,
  },
  load: async () => (await import('./suspend-cronjob.action.ts')).prepareSuspendCronJob,
});

export const cronjobPileup = defineRule({
  id: 'cronjob-pileup',
  title: 'A CronJob whose runs never start, or never end, and pile up',
  scope: 'cluster',
  needs: [cronJobs, jobs, pods],
  wants: [nodes, namespaces, quotas, events],
  thresholds: {
    stuckRuns: {
      default: 3,
      unit: 'count',
      description: 'How many runs that cannot start, or cannot end, make a pile-up',
    },
    startingFor: {
      default: 30 * 60_000,
      unit: 'duration',
      description: 'How long a run may wait with no reported reason before it counts as stuck',
    },
    runningRuns: { default: 10, unit: 'count', description: 'How many running runs that do not end make a pile-up' },
    runningFor: {
      default: 30 * 60_000,
      unit: 'duration',
      description: 'How long runs may overlap before they count as not ending',
    },
  },
  actions: [deleteJob, suspendCronJob],
  safeActions: [deleteJob],
  preventedBy: 'run-defaults',
  judge: judgeCronjobPileup,
});

export default defineLeak({
  rules: [cronjobPileup],
  limits: { 'pod-slots': limitOn('pods'), quota: quotaLimit },
  advises: [
    LOOK_AT_OBJECTS,
    String.raw`kubectl -n ${NAME} patch cronjob ${NAME} --type merge -p '\{"spec":\{"suspend":true\}\}'`,
    String.raw`# To [a-z ]+, patch the CronJob in(?: ${TEXT})+: \{[\w{}":]+\}`,
  ],
  controllerTask: {
    option: 'trimCronjobs',
    rule: cronjobPileup,
    load: async () => (await import('./trim.ts')).startTrimming,
  },
});
