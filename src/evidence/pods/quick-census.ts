// The census without reading the pods that simply run, which nearly all do.
//
// Its lists are not one snapshot, and a pod can change phase between two of them. So whatever counts a pod as a Job's or
// as a node's load selects by label, which does not change, and a pod that comes twice is taken once.
import pMap from 'p-map';
import { groupBy } from '../../core/collections.ts';
import type { KubeApi, ListOptions } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Job } from '../jobs/batch.ts';
import { JOB_LABELS, listedBeside } from '../jobs/jobs.ts';
import type { ReadContext } from '../source.ts';
import type { PodCensus } from './census.ts';
import { isUnfinished } from './pod.ts';
import { addLoad, addToLoads, Census, podCounter, type Loads } from './tally.ts';
import type { ApiPod } from './trim-pod.ts';

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';
const OF_NO_JOB = JOB_LABELS.map((label) => `!${label}`).join();

/** Every DaemonSet's pods have it. So do StatefulSets'. */
const REVISION_LABEL = 'controller-revision-hash';
const COLUMNS = ['Name', 'Node', 'Ready', 'Status', 'Restarts'];

interface NodeRows {
  pods: number;
  /** Those that are neither a DaemonSet's nor static, for all that their labels and names allow. */
  sureWorkloads: number;
  /** How many rows of each name may hide a leak. Pods of several namespaces can share a name. */
  suspects: Map<string, number>;
}

/** By node; '' for the pods that have none. */
type Rows = Map<string, NodeRows>;

/** One request: for a node's pods of one name, or for all of that node's. */
interface Errand {
  node: string;
  name?: string;
}

/** What a request costs, in pods streamed. */
const REQUEST_COST = 20;
const ALWAYS_AFFORDABLE = 500;
const SIDE_BY_SIDE = { concurrency: 8 };
/** The cache has an index by node, but an older one goes through every pod for a namespace. */
const MOST_NAMESPACES = 10;

/** Undefined where the API offers no table of pods. */
export async function quickCensus(context: ReadContext, jobs: Job[], census: Census): Promise<PodCensus | undefined> {
  const { api, namespace, signal } = context;
  const count = podCounter(context);
  const rows = await readRows(api(), resourcePath('v1', 'pods', namespace), signal, count);
  if (!rows) return undefined;

  const seen = new Set<string>();
  const read = (selectors: ListOptions, within = namespace, onFirst?: (pod: ApiPod) => void): Promise<Loads> =>
    api().fold(
      resourcePath('v1', 'pods', within),
      { labelSelector: OF_NO_JOB, ...selectors, signal },
      (): Loads => new Map(),
      (loads, pod: ApiPod) => {
        addToLoads(loads, pod);
        if (seen.has(pod.metadata.uid)) return;
        seen.add(pod.metadata.uid);
        census.add(pod);
        onFirst?.(pod);
      },
    );

  const [label, olderLabel] = JOB_LABELS;
  const [loads, olderLoads] = await Promise.all([
    read({ labelSelector: label }, namespace, count),
    read({ labelSelector: `!${label},${olderLabel}` }, namespace, count),
    read({ fieldSelector: 'status.phase!=Running' }, namespace, ({ metadata, spec, status = {} }) => {
      if (isUnfinished(status)) clearSuspect(rows, spec.nodeName ?? '', metadata.name);
      else count();
    }),
  ]);
  addLoads(loads, olderLoads);

  const namespaces = withUnseenJobPods(jobs, census);
  const isNarrow = namespaces.size <= MOST_NAMESPACES;
  if (isNarrow) await pMap(namespaces, (within) => read({ fieldSelector: UNFINISHED }, within), SIDE_BY_SIDE);
  const errands = isNarrow ? errandsFor(rows, census, namespace === undefined ? loads : undefined) : undefined;

  // A node that is read whole has its load from that list, in place of its rows.
  if (!errands) {
    addLoads(loads, await read({ fieldSelector: UNFINISHED }, namespace, podCounter(context)));
    rows.clear();
  }
  const run = async ({ node, name }: Errand): Promise<void> => {
    const which = name === undefined ? UNFINISHED : `metadata.name=${name}`;
    const found = await read({ fieldSelector: `spec.nodeName=${node},${which}` });
    if (name !== undefined) return;
    addLoads(loads, found);
    rows.delete(node);
  };
  await pMap(errands ?? [], run, SIDE_BY_SIDE);
  for (const [node, { pods, sureWorkloads }] of rows) if (node !== '') addLoad(loads, node, pods, sureWorkloads);
  return census.result(loads, 'sorted');
}

function addLoads(loads: Loads, more: Loads): void {
  for (const { node, pods, workloads } of more.values()) addLoad(loads, node, pods, workloads);
}

/**
 * Which of the pods that were seen only as rows must still be read whole. Undefined when one list of them all costs less.
 * `jobLoads` is unset when no rule will see loads.
 */
function errandsFor(rows: Rows, census: Census, jobLoads: Loads | undefined): Errand[] | undefined {
  const runsOn = groupBy(census.ofJobs, (pod) => pod.node);
  const errands: Errand[] = [];
  let [cost, total] = [0, 0];
  for (const [node, { pods, sureWorkloads, suspects }] of rows) {
    total += pods;
    // Whether a pile-up alone keeps this node from being removed hangs on who owns the rest.
    const fewest = sureWorkloads + (jobLoads?.get(node)?.workloads ?? 0);
    const mayBeHeld = jobLoads && node !== '' && sureWorkloads < pods && fewest <= (runsOn.get(node)?.length ?? -1);
    if (census.wantsAllOn(node) || mayBeHeld || suspects.size * REQUEST_COST > REQUEST_COST + pods) {
      errands.push({ node });
      cost += REQUEST_COST + pods;
    } else {
      for (const name of suspects.keys()) errands.push({ node, name });
      cost += suspects.size * REQUEST_COST;
    }
  }
  return cost > ALWAYS_AFFORDABLE + total / 2 ? undefined : errands;
}

/** The namespaces in which a Job may have a pod that its labels did not give away. */
function withUnseenJobPods(jobs: Job[], { ofJobs }: Census): Set<string | undefined> {
  const podsOf = groupBy(ofJobs, (pod) => pod.controller?.uid);
  const short = jobs.filter((job) => !job.finished && job.activePods > (podsOf.get(job.uid)?.length ?? 0));
  return new Set([...(listedBeside(jobs)?.unlabelledIn ?? []), ...short.map((job) => job.namespace)]);
}

/**
 * What the API server's table says of the unfinished pods that are no Job's, at a fiftieth of the bytes of the pods.
 * Undefined where there are no such tables.
 */
async function readRows(api: KubeApi, path: string, signal: AbortSignal, count: () => void): Promise<Rows | undefined> {
  const read = async (mayBeDaemons: boolean): Promise<Rows | undefined> => {
    const labelSelector = `${OF_NO_JOB},${mayBeDaemons ? '' : '!'}${REVISION_LABEL}`;
    return api.table?.(
      path,
      { labelSelector, fieldSelector: UNFINISHED, columns: COLUMNS, signal },
      (): Rows => new Map(),
      (rows, [name = '', cell = '', ...state]) => {
        const node = cell === '<none>' ? '' : cell;
        const here = rowsOf(rows, node);
        here.pods++;
        count();
        if (!mayBeDaemons && !name.endsWith(`-${node}`)) here.sureWorkloads++;
        if (!simplyRuns(state)) addSuspects(here, name, 1);
      },
    );
  };
  const [rows, daemons] = await Promise.all([read(false), read(true)]);
  if (!rows || !daemons) return undefined;
  for (const [node, { pods, suspects }] of daemons) {
    const here = rowsOf(rows, node);
    here.pods += pods;
    for (const [name, count] of suspects) addSuspects(here, name, count);
  }
  return rows;
}

/**
 * A pod that is being deleted is never shown as Running, and a container that is down is never counted as ready. So an
 * old restart makes no suspect, and any wording that is not known does.
 */
function simplyRuns([ready = '', status, restarts]: string[]): boolean {
  return status === 'Running' && (restarts === '0' || /^(\d+)\/\1$/.test(ready));
}

function rowsOf(rows: Rows, node: string): NodeRows {
  const here = rows.get(node) ?? { pods: 0, sureWorkloads: 0, suspects: new Map<string, number>() };
  rows.set(node, here);
  return here;
}

function addSuspects({ suspects }: NodeRows, name: string, count: number): void {
  suspects.set(name, (suspects.get(name) ?? 0) + count);
}

/** For a pod that has been read whole. */
function clearSuspect(rows: Rows, node: string, name: string): void {
  const suspects = rows.get(node)?.suspects;
  const left = (suspects?.get(name) ?? 0) - 1;
  if (left > 0) suspects?.set(name, left);
  else suspects?.delete(name);
}
