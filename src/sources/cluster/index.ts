import type { Source } from '../source.ts';
import { cronJobs } from './cronjobs.ts';
import { deletions } from './deletions.ts';
import { events } from './events.ts';
import { jobs } from './job-list.ts';
import { namespaces } from './namespaces.ts';
import { nodes } from './nodes.ts';
import { objectCounts } from './object-counts.ts';
import { oldJobs } from './old-jobs.ts';
import { pods } from './pods.ts';
import { quotas } from './quotas.ts';
import { storage } from './storage.ts';
import { terminatedPods } from './terminated-pods.ts';
import { volumeUsage } from './volume-usage.ts';

export const clusterSources: Source[] = [
  cronJobs,
  jobs,
  pods,
  nodes,
  namespaces,
  quotas,
  events,
  volumeUsage,
  terminatedPods,
  oldJobs,
  deletions,
  storage,
  objectCounts,
];
