import type { Notice } from '../../../core/notice.ts';
import { counted } from '../../../core/prose.ts';
import type { Context, CronJob } from '../context.ts';
import { annotationOf, managersOf, type Request, type Verdict } from '../review.ts';
import { summaryOf, type Excess, type RunCounter } from './counter.ts';

const CAP_ANNOTATION = 'kubebilge.dev/max-jobs';
const CONTROLLER_USERS = ['system:serviceaccount:kube-system:cronjob-controller', 'system:kube-controller-manager'];

export interface Cap {
  /** For a CronJob without the annotation. */
  standard: number;
  counter: RunCounter;
}

export async function enforceCap(
  request: Request,
  { standard, counter }: Cap,
  { readCronJob, events }: Context,
  signal: AbortSignal,
): Promise<Verdict> {
  if (request.kind === 'batch/CronJob') return { warnings: capOf(request.object, standard).warnings };
  if (request.kind !== 'batch/Job' || request.operation !== 'CREATE') return {};
  const { namespace, object, isDryRun } = request;
  const cronJob = await readCronJob(namespace, object, signal);
  if (!cronJob) return {};

  const tell = (notice: Pick<Notice, 'reason' | 'message' | 'key'>): void => {
    const { name, uid } = cronJob.metadata;
    const about = { apiVersion: 'batch/v1', kind: 'CronJob', namespace, name, uid };
    if (!isDryRun) void events.record({ about, type: 'Warning', ...notice });
  };
  const { cap, warnings } = capOf(cronJob, standard);
  for (const message of warnings) tell({ reason: 'InvalidJobCap', message });

  const job = { ...summaryOf(object), namespace };
  const excess = await counter.admit({ job, cronJob, cap, isScheduled: isFromController(request), isDryRun, signal });
  if (!excess) return { warnings };
  const refusal = describeExcess(cronJob, cap, excess);
  tell({ reason: 'JobCapReached', key: 'cap', message: `Refused Job ${job.name}: ${refusal}` });
  return { refusal, warnings };
}

function capOf(cronJob: unknown, standard: number): { cap: number; warnings: string[] } {
  const written = annotationOf(cronJob, CAP_ANNOTATION);
  if (written === undefined) return { cap: standard, warnings: [] };
  if (/^[1-9]\d*$/.test(written)) return { cap: Number(written), warnings: [] };
  const problem = `${CAP_ANNOTATION} must be a whole number, 1 or more, not ${JSON.stringify(written.slice(0, 40))}`;
  return { cap: standard, warnings: [`${problem}; the cap stays at ${standard}`] };
}

function isFromController({ user, object }: Request): boolean {
  const managers = managersOf(object);
  return CONTROLLER_USERS.includes(user) || (managers.length === 1 && managers[0] === 'kube-controller-manager');
}

function describeExcess({ metadata }: CronJob, cap: number, { unfinished, arriving, isPartial }: Excess): string {
  const count = `${isPartial ? 'at least ' : ''}${counted(unfinished, 'unfinished Job')}`;
  const more = arriving > 0 ? ` and ${arriving} being created` : '';
  return (
    `CronJob ${metadata.name} has ${count}${more}, and its cap is ${cap}. ` +
    `See why they do not finish with "bilge scan -n ${metadata.namespace ?? ''}", delete some, ` +
    `or raise the cap with the annotation ${CAP_ANNOTATION} on the CronJob.`
  );
}
