// --trim-cronjobs: removes a CronJob's never-started runs as new ones arrive.
import { groupBy } from '../../core/collections.ts';
import type { Finding } from '../../core/finding.ts';
import { BY_CONTROLLER } from '../../core/past.ts';
import { counted } from '../../core/prose.ts';
import type { Settings } from '../../core/settings.ts';
import { namespaces, nodes } from '../../evidence/index.ts';
import { podBlocker } from '../../evidence/jobs/job-run.ts';
import { schedulesOf } from '../../evidence/jobs/ticks.ts';
import { trimPod, type ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Change } from '../../platform/kube/watching.ts';
import type { Rule, Task } from '../define.ts';
import { cronjobPileup } from './index.ts';

/** The kubelet tries a pull four times in this long. */
const MIN_STUCK_MS = 120_000;

/** A Job's pod that is stuck on its image. No status says since when, so it counts from the first sight of that. */
interface Sighting {
  namespace: string | undefined;
  job: string;
  /** To compare with schedules and creation times. */
  at: number;
  /** By the monotonic clock. */
  ripeAt: number;
}

/** The count and the age say when a pile is worth an alarm. Trimming goes by a run's successor instead. */
const eagerRule: Rule = {
  ...cronjobPileup,
  // A pod's own status says that it is stuck on its image, and no forecast is made.
  wants: [nodes, namespaces],
  judge: (input) => cronjobPileup.judge({ ...input, minAgeMs: 0, thresholds: { ...input.thresholds, stuckRuns: 1 } }),
};

export function startTrimming({ rules, minAgeMs }: Settings): Task {
  const minStuckMs = Math.min(MIN_STUCK_MS, rules[cronjobPileup.id]?.minAgeMs ?? minAgeMs);
  /** By the pod's UID, the oldest first. */
  const stuck = new Map<string, Sighting>();

  /** True if the pod has just become stuck. */
  function seePod(pod: ApiPod, type: Change): boolean {
    const { uid, namespace, ownerReferences } = pod.metadata;
    const job = ownerReferences?.find(({ kind }) => kind === 'Job')?.uid;
    if (type === 'DELETED' || job === undefined || !isStuckOnImage(pod)) {
      stuck.delete(uid);
      return false;
    }
    if (stuck.has(uid)) return false;
    stuck.set(uid, { namespace, job, at: Date.now(), ripeAt: performance.now() + minStuckMs });
    return true;
  }

  function seeJob({ metadata }: ApiObject, type: Change): boolean {
    if (type !== 'ADDED') return false;
    for (const { namespace } of stuck.values()) if (namespace === metadata.namespace) return true;
    return false;
  }

  return {
    rule: eagerRule,
    // A Job does not change when its pod turns out to be stuck.
    wakesOn: { [resourcePath('batch/v1', 'jobs')]: seeJob, [resourcePath('v1', 'pods')]: seePod },
    isIdle: () => stuck.size === 0,
    msUntilDue() {
      const now = performance.now();
      return ([...stuck.values()].find(({ ripeAt }) => ripeAt > now)?.ripeAt ?? Infinity) - now;
    },
    select(findings, snapshot) {
      // Each Job's latest sighting wins, so all of its pods must have been stuck for long enough.
      const latest = new Map([...stuck.values()].map((each) => [each.job, each]));
      const ripe = [...latest.values()].filter(({ ripeAt }) => ripeAt <= performance.now());
      return onlySuperseded(findings, snapshot, new Map(ripe.map(({ job, at }) => [job, at])));
    },
    eventFor: ({ cause }, done) => ({
      reason: 'RunsTrimmed',
      message: `${BY_CONTROLLER} deleted ${counted(done, 'run')} that never started. Cause: ${cause}`,
    }),
  };
}

/**
 * Leaves only the safe deletes of runs that were already stuck when a successor came. One that fell due counts: under
 * Forbid or at the admission cap, the stuck run is what keeps it from being made. The rule itself spares the newest with
 * the current template. `stuckSince` is by the Job's UID, and lacks the runs that have not been stuck for long.
 */
export function onlySuperseded(findings: Finding[], snapshot: Snapshot, stuckSince: Map<string, number>): Finding[] {
  const { cronjobs = [], jobs = [] } = snapshot.parts;
  const jobsOf = groupBy(jobs, (job) => job.controller?.uid);
  const scheduleOf = schedulesOf(cronjobs, jobs);
  return findings.map((finding) => {
    const cronJob = cronjobs.find(({ uid }) => uid === finding.subject.uid);
    const runs = (jobsOf.get(cronJob?.uid) ?? []).filter(({ scheduledAt }) => scheduledAt !== undefined);
    const [newest] = runs.sort((a, b) => (b.scheduledAt ?? 0) - (a.scheduledAt ?? 0));
    const schedule = cronJob?.suspended === false ? scheduleOf(cronJob) : undefined;

    function isSuperseded(uid: string): boolean {
      const since = stuckSince.get(uid);
      if (since === undefined || !newest) return false;
      if (uid !== newest.uid && newest.createdAt >= since) return true;
      return (schedule?.(Math.max(since, newest.scheduledAt ?? 0)) ?? Infinity) <= snapshot.takenAt;
    }

    const steps = finding.remedy.steps.filter(
      ({ action, risk, identity }) => action === 'delete-job' && risk === 'safe' && isSuperseded(identity),
    );
    return { ...finding, remedy: { ...finding.remedy, steps } };
  });
}

function isStuckOnImage(pod: ApiPod): boolean {
  return pod.status?.phase === 'Pending' && podBlocker(trimPod(pod), undefined)?.kind === 'image';
}
