// What --trim-cronjobs asks of cronjob-pileup.
import { groupBy } from '../../model/collections.ts';
import { parseSchedule } from '../../model/cron.ts';
import type { Settings } from '../../model/settings.ts';
import type { Assessment } from '../../rules/assess.ts';
import { cronjobPileup } from '../../rules/cronjob-pileup.ts';

/** The count and the age say when a pile is worth an alarm. Trimming goes by a run's successor instead. */
export function trimmingSettings(settings: Settings): Settings {
  const own = settings.rules[cronjobPileup.id];
  const eager = { ...own, minAgeMs: 0, thresholds: { ...own?.thresholds, stuckRuns: 1 } };
  return { ...settings, rules: { ...settings.rules, [cronjobPileup.id]: eager } };
}

/**
 * Leaves only the safe deletes of runs that have a successor. One that is due counts: under Forbid or at the admission
 * cap, the stuck run is what keeps it from being made. The rule itself spares the newest with the current template.
 */
export function onlySuperseded(assessment: Assessment): Assessment {
  const { takenAt, parts } = assessment.snapshot;
  const jobsOf = groupBy(parts.jobs ?? [], (job) => job.controller?.uid);
  const findings = assessment.findings.map((finding) => {
    const cronJob = parts.cronjobs?.find(({ uid }) => uid === finding.subject.uid);
    const times = new Map(jobsOf.get(cronJob?.uid)?.map(({ uid, scheduledAt = 0 }) => [uid, scheduledAt]));
    const newest = [...times.values()].reduce((latest, time) => Math.max(latest, time), 0);
    const next = cronJob?.suspended === false ? parseSchedule(cronJob.schedule, cronJob.timeZone)?.(newest) : undefined;
    const isNextDue = next !== undefined && next <= takenAt;
    const steps = finding.remedy.steps.filter(
      ({ action, risk, identity }) =>
        action === 'delete-job' && risk === 'safe' && (isNextDue || (times.get(identity) ?? newest) < newest),
    );
    return { ...finding, remedy: { ...finding.remedy, steps } };
  });
  return { ...assessment, findings };
}
