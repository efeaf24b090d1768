import type { Source } from '../source.ts';
import { cronJobs } from './cronjobs.ts';
import { events } from './events.ts';
import { jobs } from './jobs.ts';
import { namespaces } from './namespaces.ts';
import { nodes } from './nodes.ts';
import { pods } from './pods.ts';
import { quotas } from './quotas.ts';
import { volumeUsage } from './volume-usage.ts';

export const clusterSources: Source[] = [cronJobs, jobs, pods, nodes, namespaces, quotas, events, volumeUsage];
