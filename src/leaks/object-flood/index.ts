import { METADATA } from '../../evidence/cluster/fields-in-use.ts';
import { all, watch } from '../../evidence/cluster/shape.ts';
import { objectCounts, objectsWith } from '../../evidence/index.ts';
import { defineSource, type PartsOf } from '../../evidence/source.ts';
import { LOOK_AT_OBJECTS, NAME } from '../advice.ts';
import { defineLeak, defineRule, shareOf } from '../define.ts';
import { judgeOwnerFlood } from './judge-owners.ts';
import { judgeObjectFlood } from './judge.ts';
import { FEWEST_OBJECTS, type OwnerParts } from './stock.ts';

const MAKER_TEXT = { release: 'word', manager: 'path', pattern: 'path', naming: 'word' } as const;

const makers = objectsWith({
  fewest: FEWEST_OBJECTS,
  text: MAKER_TEXT,
  load: async () => (await import('./collect.ts')).tallyMakers,
});

const makerDetails = defineSource({
  name: 'maker-details',
  role: 'other',
  needs: [makers],
  after: [objectCounts],
  text: MAKER_TEXT,
  // The controller's census takes namespaces from their watch.
  watches: [
    watch('v1', 'namespaces', {
      metadata: { ...METADATA, generateName: true, managedFields: all('manager subresource time') },
    }),
  ],
  // With the kinds that the controller should see in the census. To list Secrets or ConfigMaps is to read them.
  rights: ['get deployments.apps', 'list replicasets.apps', 'list controllerrevisions.apps', 'list events'],
  isCostly: true,
  withhold({ 'maker-details': details }: Partial<OwnerParts>, dump) {
    if (details && !dump.isWhole('pods')) delete details.counts.pods;
  },
  load: async () => (await import('./read.ts')).readMakerDetails,
});

const swollenObjects = defineSource({
  name: 'swollen-objects',
  role: 'other',
  needs: [objectCounts],
  text: { manager: 'path', field: 'word' },
  // It reads whichever kinds the controller may list.
  rights: [],
  isCostly: true,
  load: async () => (await import('./read-swollen.ts')).readSwollenObjects,
});

export const objectFlood = defineRule({
  id: 'object-flood',
  title: 'Kinds of object whose count is out of proportion, objects that swell, and the size of the database',
  scope: 'cluster',
  needs: [objectCounts],
  mayBeDenied: [objectCounts],
  wants: [makers, makerDetails, swollenObjects],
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
  tellsLedgers: ({ databaseQuota }) => ({ databaseQuota }),
  judge: judgeObjectFlood,
});

export const ownerFlood = defineRule({
  id: 'owner-flood',
  title: 'Revisions and other objects that one owner or tool makes, and never prunes',
  scope: 'cluster',
  needs: [makers, makerDetails],
  mayBeDenied: [makers, makerDetails],
  thresholds: {
    revisions: {
      default: 100,
      unit: 'count',
      description: 'How many revisions of one workload or release are too many',
    },
    objects: {
      default: 1000,
      unit: 'count',
      description: "The fewest of one maker's other objects that can be a flood",
    },
  },
  judge: judgeOwnerFlood,
});

export default defineLeak({
  rules: [objectFlood, ownerFlood],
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
    `kubectl(?: -n ${NAME})? get --chunk-size 20 -- ${NAME} \\| head -n 20`,
    LOOK_AT_OBJECTS,
    'etcdctl endpoint status --cluster --write-out json',
  ],
});
