import { objectCounts } from '../../evidence/index.ts';
import type { PartsOf } from '../../evidence/source.ts';
import { NAME } from '../advice.ts';
import { defineLeak, defineRule, shareOf } from '../define.ts';
import { judgeObjectFlood } from './judge.ts';

export const objectFlood = defineRule({
  id: 'object-flood',
  title: 'Kinds of object whose count is out of proportion, and the size of the database',
  scope: 'cluster',
  needs: [objectCounts],
  mayBeDenied: [objectCounts],
  thresholds: {
    objects: { default: 10_000, unit: 'count', description: 'The fewest objects of one kind that can be a flood' },
    perPod: {
      default: 20,
      unit: 'count',
      description: 'How many objects of one kind for each pod are out of proportion',
    },
    databaseQuota: {
      default: 0,
      unit: 'bytes',
      description: "etcd's --quota-backend-bytes, which the API server does not tell; 0 is unknown",
    },
  },
  judge: judgeObjectFlood,
});

export default defineLeak({
  rules: [objectFlood],
  limits: {
    'database-bytes': {
      heldBy({ held }, limit, parts: Partial<PartsOf<typeof objectCounts>>) {
        const all = Object.values(parts['object-counts']?.counts ?? {}).reduce((total, count) => total + count, 0);
        return shareOf(limit, held.objects ?? 0, all);
      },
    },
  },
  advises: [
    `kubectl get --all-namespaces --chunk-size 20 -- ${NAME} \\| head -n 20`,
    'etcdctl endpoint status --cluster --write-out json',
  ],
});
