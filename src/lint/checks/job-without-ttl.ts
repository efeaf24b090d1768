import { defineCheck } from '../check.ts';
import { textAt, valueAt, wordsAt } from '../fields.ts';
import { controllerKindOf } from '../workload.ts';

export const jobWithoutTtl = defineCheck({
  id: 'job-without-ttl',
  title: 'A standalone Job that stays after it has finished',
  thresholds: {},
  find({ object, batchKind }) {
    if (batchKind !== 'Job' || valueAt(object, 'spec', 'ttlSecondsAfterFinished') !== undefined) return [];
    if (controllerKindOf(object) !== undefined || isDeletedHook(object)) return [];
    const isRepeated = textAt(object, 'metadata', 'name') === undefined && textAt(object, 'metadata', 'generateName');
    return [
      {
        severity: isRepeated ? 'warning' : 'info',
        at: ['spec'],
        summary: isRepeated
          ? 'Each time that it is created, one more Job and its pods stay for good.'
          : 'The Job and its pods stay after it has finished, until someone deletes it.',
        cause: `it has ${isRepeated ? 'a generated name, ' : ''}no ttlSecondsAfterFinished and no controller`,
        fix: {
          field: ['spec', 'ttlSecondsAfterFinished'],
          value: 86_400,
          risk: 'disruptive',
          caveat: 'a tool that restores missing objects, such as Argo CD or Flux, then runs it again',
        },
        prevention: 'give a TTL to every Job that no CronJob makes',
      },
    ];
  },
});

function isDeletedHook(object: unknown): boolean {
  const annotation = (name: string): string[] => wordsAt(object, 'metadata', 'annotations', name);
  const policies = ['helm.sh', 'argocd.argoproj.io'].flatMap((tool) =>
    annotation(`${tool}/hook`).length > 0 ? annotation(`${tool}/hook-delete-policy`) : [],
  );
  return policies.some((policy) => /^(hook-?succeeded|before-?hook-?creation)$/i.test(policy));
}
