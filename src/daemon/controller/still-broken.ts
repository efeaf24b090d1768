import type { Finding, Leak } from '../../model/finding.ts';
import { cronjobPileup } from '../../rules/cronjob-pileup.ts';
import { surveyCapacity } from '../../rules/cronjob-pileup/capacity.ts';
import { describePileup } from '../../rules/cronjob-pileup/leak.ts';
import { planRemedy } from '../../rules/cronjob-pileup/remedy.ts';
import { runsByCronJob, type Criteria } from '../../rules/cronjob-pileup/runs.ts';
import type { Rule } from '../../rules/rule.ts';

type Reading = Parameters<Rule['find']>[0];

/** Trimming leaves too few runs for a pile-up. This keeps the CronJob a finding until one of its runs starts. */
export class StillBroken {
  readonly #uids = new Set<string>();

  /** Takes note of these findings' CronJobs. True if one is new. */
  add(findings: readonly Pick<Finding, 'rule' | 'subject'>[]): boolean {
    const { size } = this.#uids;
    for (const { rule, subject } of findings) if (rule === cronjobPileup.id && subject.uid) this.#uids.add(subject.uid);
    return this.#uids.size > size;
  }

  /** The same rules, of which cronjob-pileup reports these too. */
  within(rules: readonly Rule[]): Rule[] {
    return rules.map((rule): Rule => {
      if (rule.id !== cronjobPileup.id) return rule;
      return {
        ...rule,
        find: (reading) => {
          const result = rule.find(reading);
          const piles = new Set(result.leaks.map(({ subject }) => subject.uid));
          const others = this.#leaksIn(reading).filter(({ subject }) => !piles.has(subject.uid));
          return { ...result, leaks: [...result.leaks, ...others] };
        },
      };
    });
  }

  #leaksIn({ parts, origin, now, minAgeMs, thresholds }: Reading): Leak[] {
    if (this.#uids.size === 0) return [];
    const criteria = { now, minAgeMs, ...thresholds } as Criteria;
    const jobs = parts.jobs.filter(({ controller }) => this.#uids.has(controller?.uid ?? ''));
    const runsOf = runsByCronJob({ ...parts, jobs }, criteria);
    const broken = parts.cronjobs.filter(({ uid }) => {
      const newest = runsOf.get(uid)?.findLast(({ job }) => job.scheduledAt !== undefined);
      return this.#uids.has(uid) && newest?.state !== 'working' && !newest?.job.finished?.succeeded;
    });
    this.#uids.clear();
    for (const { uid } of broken) this.#uids.add(uid);

    const capacity = surveyCapacity([], parts, now);
    return broken.flatMap((cronJob) => {
      const runs = (runsOf.get(cronJob.uid) ?? []).filter((run) => run.state === 'stuck');
      if (!runs.some(({ blocker }) => blocker.kind === 'image')) return [];
      const pileup = { kind: 'stuck' as const, cronJob, runs };
      // The steps are the trimmer's to take, in its own time.
      const remedy = {
        summary: 'fix the cause; until then, the controller deletes its stuck runs as new ones arrive',
        steps: [],
        commands: planRemedy({ ...pileup, runs: runs.slice(-1) }, undefined, origin.context, criteria).remedy.commands,
      };
      return describePileup(pileup, { remedy, spared: [] }, capacity, now);
    });
  }
}
