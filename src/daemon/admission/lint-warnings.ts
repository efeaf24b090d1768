import { isDeepStrictEqual } from 'node:util';
import { checks } from '../../lint/checks/index.ts';
import { valueAt } from '../../lint/fields.ts';
import { review } from '../../lint/review.ts';
import { controllerKindOf, workloadOf, type Workload } from '../../lint/workload.ts';
import { isAtLeast } from '../../model/finding.ts';
import { isExcluded } from '../../rules/assess.ts';
import { deadlineForJobsOf, hasOptedOut } from './defaults/defaults.ts';
import type { AdmissionOptions, Policy } from './options.ts';
import type { Request } from './review.ts';

const CONTROL_PLANE = /^system:(node:|kube-|serviceaccount:kube-system:)/;

export function lintWarnings(
  { object, oldObject, namespace, user }: Request,
  { settings, flags }: Pick<AdmissionOptions, 'settings' | 'flags'>,
): string[] {
  // Nobody reads what a controller is told, or wants a lecture for changing a label.
  if (CONTROL_PLANE.test(user) || controllerKindOf(object) !== undefined) return [];
  if (isDeepStrictEqual(valueAt(object, 'spec'), valueAt(oldObject, 'spec'))) return [];
  const workload = workloadOf(object);
  if (!workload) return [];

  const mended = mendedByDefaults(workload, flags);
  const enabled = checks.filter(({ id }) => settings.rules[id]?.enabled !== false && !mended.includes(id));
  const { findings } = review([{ ...workload, subject: { ...workload.subject, namespace } }], enabled, settings);
  return findings
    .filter((finding) => isAtLeast(finding.severity, settings.failOn) && !isExcluded(settings, finding))
    .map(({ rule, subject, summary }) => `${subject.kind} ${subject.name}: ${summary} See: bilge explain ${rule}`);
}

/** The checks whose warning would be untrue, because the Jobs or pods get what their template lacks. */
function mendedByDefaults({ object, batchKind, podSpec }: Workload, policy: Policy): string[] {
  const getsDeadline = batchKind === 'CronJob' && deadlineForJobsOf(object, policy) !== undefined;
  const getsSizeLimit =
    policy.defaultMemorySizeLimit !== undefined && !hasOptedOut(valueAt(object, ...podSpec.slice(0, -1)));
  return [
    ...(getsDeadline ? ['cronjob-unbounded-runs', 'cronjob-forbid-without-deadline'] : []),
    ...(getsSizeLimit ? ['memory-volume-without-limit'] : []),
  ];
}
