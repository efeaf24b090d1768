import { groupBy } from '../../core/collections.ts';
import type { Limit } from '../../core/finding.ts';
import type { Resource } from '../../core/held.ts';
import { isServerless } from '../../core/node-type.ts';
import { isoTime } from '../../core/time.ts';
import type { Pod } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { LimitKind } from '../define.ts';
import type { Pileup } from './pileup.ts';
import type { Run } from './runs.ts';

/** One resource of a ResourceQuota that covers its whole namespace. CPU is in millicores. */
export interface Quota {
  namespace: string;
  name: string;
  resource: string;
  used: number;
  hard: number;
}

type Evidence = Given<'pods', 'nodes'> & { quotas?: Quota[] };

/** A limit, and the pile-ups that are using it up. */
interface Pool {
  limit: Limit;
  /** "pod slots", "pods in quota team-a" */
  what: string;
  exhaustedAt?: number;
  drainedBy: Pileup[];
}

export interface Capacity {
  limits: Limit[];
  /** The limit that this pile-up meets first. */
  firstToRunOut: (pileup: Pileup) => { what: string; at: number } | undefined;
  /** The nodes that carry nothing but these pods. Undefined when not every namespace's pods were seen. */
  nodesHeldBy: (pods: Pod[]) => string[] | undefined;
}

const HORIZON_MS = 365 * 86_400_000;

const perPod =
  (amount: (pod: Pod) => number) =>
  ({ pods }: Run): number =>
    pods.reduce((sum, pod) => sum + amount(pod), 0);

// A run that the quota has kept from making a pod still wants one.
const podsWanted = ({ pods }: Run): number => Math.max(1, pods.length);

const QUOTA_USE = new Map<string, (run: Run) => number>([
  ['pods', podsWanted],
  ['count/pods', podsWanted],
  ['count/jobs.batch', () => 1],
  ['cpu', perPod((pod) => pod.requests.cpuMillicores)],
  ['requests.cpu', perPod((pod) => pod.requests.cpuMillicores)],
  ['limits.cpu', perPod((pod) => pod.limits.cpuMillicores)],
  ['memory', perPod((pod) => pod.requests.memoryBytes)],
  ['requests.memory', perPod((pod) => pod.requests.memoryBytes)],
  ['limits.memory', perPod((pod) => pod.limits.memoryBytes)],
]);

const HELD_AS = new Map<string, Resource>([
  ['pods', 'pods'],
  ['jobs.batch', 'jobs'],
  ['cpu', 'cpuMillicores'],
  ['requests.cpu', 'cpuMillicores'],
  ['memory', 'requestedMemoryBytes'],
  ['requests.memory', 'requestedMemoryBytes'],
]);

export function surveyCapacity(pileups: Pileup[], evidence: Evidence, now: number): Capacity {
  const byNamespace = groupBy(pileups, ({ cronJob }) => cronJob.namespace);
  const pools = [
    podSlots(pileups, evidence, now),
    ...(evidence.quotas ?? []).map((quota) => quotaPool(quota, byNamespace.get(quota.namespace) ?? [], now)),
  ].filter((pool) => pool !== undefined);
  const { loads } = evidence.pods;
  const workloads = new Map(loads?.map((load) => [load.node, load.workloads]));
  // It is no machine that an autoscaler could take away.
  for (const { name, type } of evidence.nodes ?? []) if (type === 'virtual') workloads.delete(name);

  return {
    limits: pools.map(({ limit }) => limit),
    firstToRunOut: (pileup) =>
      pools
        .flatMap(({ what, exhaustedAt: at, drainedBy }) =>
          at !== undefined && drainedBy.includes(pileup) ? { what, at } : [],
        )
        .sort((a, b) => a.at - b.at)[0],
    nodesHeldBy: (pods) =>
      loads &&
      [...groupBy(pods, (pod) => pod.node)].flatMap(([node, here]) =>
        node !== undefined && workloads.get(node) === here.length ? node : [],
      ),
  };
}

function podSlots(pileups: Pileup[], { nodes = [], pods: { loads } }: Evidence, now: number): Pool | undefined {
  const tolerated = new Set(pileups.flatMap(({ growth }) => growth?.model.pods.map((pod) => pod.node) ?? []));
  // A Fargate node is always full and a virtual one claims thousands of slots, though neither can run out.
  const serverless = new Set(nodes.flatMap(({ name, type }) => (isServerless(type) ? name : [])));
  const open = nodes.filter(
    ({ name, type, ready, reserved }) => ready && !serverless.has(name) && (!(reserved || type) || tolerated.has(name)),
  );
  if (!loads || open.length === 0) return undefined;
  const names = new Set(open.map(({ name }) => name));
  const limit = {
    name: 'pod-slots',
    node: nodes.length === 1 ? open[0]?.name : undefined,
    used: loads.reduce((sum, { node, pods }) => sum + (names.has(node) ? pods : 0), 0),
    limit: open.reduce((sum, node) => sum + (node.podSlots ?? 0), 0),
  };
  // Once the slots are gone, new pods are not scheduled, and that is when this limit matters most.
  const use = limit.used >= limit.limit ? podsWanted : perPod((pod) => (pod.node === undefined ? 0 : 1));
  const onMachines = pileups.filter(({ growth }) => !growth?.model.pods.some(({ node = '' }) => serverless.has(node)));
  return forecast(limit, 'pod slots', onMachines, use, now);
}

function quotaPool({ namespace, name, resource, used, hard }: Quota, pileups: Pileup[], now: number): Pool | undefined {
  const use = QUOTA_USE.get(resource);
  if (!use || pileups.length === 0) return undefined;
  const limit = { name: `quota/${name}/${resource}`, namespace, used, limit: hard };
  return forecast(limit, `${resource} in quota ${name}`, pileups, use, now);
}

/** Pile-ups that share a limit use it up together. */
function forecast(limit: Limit, what: string, pileups: Pileup[], use: (run: Run) => number, now: number): Pool {
  const drains = pileups.flatMap((pileup) => {
    const { growth } = pileup;
    const perRun = growth ? use(growth.model) : 0;
    return growth && perRun > 0 ? { pileup, growth, perRun } : [];
  });
  if (drains.length === 0) return { limit, what, drainedBy: [] };
  const addedBy = (time: number): number =>
    drains.reduce((sum, { growth, perRun }) => sum + perRun * growth.addedBy(time), 0);
  const exhaustedAt = whenReaches(limit.limit - limit.used, addedBy, now);
  return {
    limit: { ...limit, exhaustedAt: exhaustedAt === undefined ? undefined : isoTime(exhaustedAt) },
    what,
    exhaustedAt,
    drainedBy: drains.map(({ pileup }) => pileup),
  };
}

/** Only a quota on a count of objects includes pods that have ended. */
export const quotaLimit: LimitKind = {
  heldBy({ held, holdsEndedPods }, { name }) {
    const resource = HELD_AS.get(name.slice(name.lastIndexOf('/') + 1));
    return resource && (name.includes('/count/') || !holdsEndedPods) ? held[resource] : 0;
  },
};

/** The first time at which a quantity that only rises reaches `amount`; undefined if not within a year. */
function whenReaches(amount: number, valueAt: (time: number) => number, now: number): number | undefined {
  if (valueAt(now) >= amount) return now;
  let [before, after] = [now, now + HORIZON_MS];
  if (valueAt(after) < amount) return undefined;
  while (after - before > 1) {
    const middle = Math.floor((before + after) / 2);
    if (valueAt(middle) >= amount) after = middle;
    else before = middle;
  }
  return after;
}
