import { InputError } from '../../core/errors.ts';
import { namespacesIn } from '../../core/namespaces.ts';
import type { OnProgress } from '../../core/progress.ts';
import { listed } from '../../core/prose.ts';
import type { SourceStatus } from '../../core/report.ts';
import type { PartialDump } from '../../evidence/cluster/partial-dump.ts';
import { readSnapshot } from '../../evidence/read.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import { readersOf, Unavailable, withDependencies, type Source } from '../../evidence/source.ts';
import { wholeCensus } from '../../leaks/index.ts';
import { Host } from '../../platform/host.ts';
import { listBy, type GetOptions, type KubeApi, type ListOptions } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { discoveryOf, resourceOf, shelfNameOf } from './dump-kinds.ts';
import type { Dump } from './dump.ts';

const PATH =
  /^\/apis?\/((?<=apis\/)[^/]+\/[^/]+|(?<=api\/)[^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/;

/** Runs the cluster's sources over a dump, at the time of the newest thing in it. */
export async function snapshotOfDump(
  dump: Dump,
  wanted: Source[],
  namespace?: string,
  progress?: OnProgress,
): Promise<Snapshot> {
  for (const name of namespacesIn(namespace))
    if (!hasNamespace(dump, name)) throw new InputError(`there is no namespace ${name} in the dump`);
  const api = dumpApi(dump, progress);
  const host = new Host({});
  const { signal } = new AbortController();
  const sources = withDependencies(wanted, wholeCensus);
  const snapshot = await readSnapshot(
    sources,
    { api: () => api, host, namespace, consistent: false, signal, now: () => dump.newestTime },
    { scopes: ['cluster'], namespace: namespace ?? namespacesOf(dump), isIncidental: namespace === undefined },
  ).finally(() => host.close());
  const partial = partialDumpOf(snapshot, dump);
  for (const reader of readersOf(sources)) reader.withhold?.(snapshot.parts, partial);
  withholdUnknownRuns(snapshot, partial);
  return snapshot;
}

function hasNamespace({ shelves }: Dump, name: string): boolean {
  if ([...shelves.values()].some(({ namespaces }) => namespaces.has(name))) return true;
  return ([...(shelves.get('namespaces')?.objects() ?? [])] as ApiObject[]).some(
    ({ metadata }) => metadata.name === name,
  );
}

/** Undefined when the dump speaks for all. */
function namespacesOf({ shelves }: Dump): string | undefined {
  const pods = shelves.get('pods');
  return !pods || pods.isWhole ? undefined : [...pods.namespaces].sort().join(',') || undefined;
}

/** Works out how far the dump's own objects bear out that it is whole, and notes where they do not. */
function partialDumpOf(snapshot: Snapshot, dump: Dump): PartialDump {
  const { shelves, crossCheck, newestTime } = dump;
  const filtered = new Map<string, string>();
  for (const plural of ['pods', 'jobs', 'nodes'] as const) {
    const shelf = shelves.get(plural);
    // A namespace of which the dump has none of that kind is named as a gap already.
    const speaks = (namespace: string): boolean => plural === 'nodes' || shelf?.namespaces.has(namespace) === true;
    const witness = shelf && crossCheck.witness(plural, newestTime, speaks);
    if (!shelf || witness === undefined) continue;
    shelf.isWhole = false;
    const why = `the dump lacks ${plural} that ${witness} refers to; make it again with no filter`;
    filtered.set(plural, why);
    note(snapshot, plural, why, 'error');
  }
  checkPods(snapshot, dump);

  const hasEveryNode = shelves.get('pods')?.isWhole && !crossCheck.witness('nodes', newestTime, () => true);
  return {
    isWhole: (plural) => shelves.get(plural)?.isWhole === true,
    whyFiltered: (plural) => filtered.get(plural),
    lacking: (plural, objects) =>
      [...new Set(objects.map(({ namespace = '' }) => namespace))].filter(
        (each) => shelves.get(plural)?.covers(each) === false,
      ),
    whyNodesMayLack: hasEveryNode
      ? undefined
      : 'without every pod and node, a Node that is gone cannot be told from one that was left out',
    note: note.bind(undefined, snapshot),
    fail(name) {
      Object.assign(snapshot.parts, { [name]: undefined });
      for (const source of snapshot.sources) if (source.name === name) source.status = 'failed';
    },
  };
}

function checkPods(snapshot: Snapshot, { shelves, crossCheck, hasEveryPod }: Dump): void {
  const { parts } = snapshot;
  const pods = shelves.get('pods');
  if (!pods) return;
  if (!hasEveryPod) {
    const sign = pods.isWhole ? crossCheck.whyPodsSeemChosen() : undefined;
    if (sign !== undefined) pods.isWhole = false;
    const why = sign === undefined ? 'a dump does not say whether it was filtered' : `it seems filtered, since ${sign}`;
    note(snapshot, 'pods', `only what is in the dump was judged: ${why}`);
  }
  // A Job that counts a pod where the dump has none shows that even a list of several namespaces was filtered.
  if (parts.jobs?.some(({ activePods, namespace = '' }) => activePods > 0 && !pods.namespaces.has(namespace)))
    pods.isWhole = false;
  if (parts.pods && !pods.isWhole) {
    parts.pods.loads = undefined;
    note(snapshot, 'pods', 'it may lack pods, so how full the nodes are is unknown');
  }
}

/** CronJobs, their Jobs and those Jobs' pods are judged only in a namespace of which the dump has all three. */
function withholdUnknownRuns({ parts }: Snapshot, dump: PartialDump): void {
  const { cronjobs = [], jobs = [] } = parts;
  const unfinished = jobs.filter(({ finished }) => !finished);
  const gaps = {
    cronjobs: dump.lacking('cronjobs', unfinished),
    jobs: dump.lacking('jobs', cronjobs),
    pods: dump.lacking('pods', unfinished),
  };
  for (const [plural, namespaces] of Object.entries(gaps)) {
    if (namespaces.length > 0)
      dump.note('cronjobs', `those in ${listed(namespaces)} were not judged: the dump has no ${plural} there`);
  }
  const unknown = new Set(Object.values(gaps).flat());
  if (unknown.size === 0 || !parts.cronjobs) return;
  const isKnown = ({ namespace = '' }: { namespace?: string }): boolean => !unknown.has(namespace);
  parts.cronjobs = cronjobs.filter(isKnown);
  parts.jobs &&= jobs.filter(isKnown);
  if (parts.cronjobs.length === 0) dump.fail('cronjobs');
}

function note({ sources }: Snapshot, name: string, text: string, code?: SourceStatus['code']): void {
  const source = sources.find((each) => each.name === name);
  if (source?.status !== 'ok') return;
  source.detail = source.detail === undefined ? text : `${source.detail}; ${text}`;
  if (code && source.code !== 'error') source.code = code;
}

/** A dump as a read-only API server, so that the live cluster's sources read it. What it lacks fails. */
function dumpApi({ shelves, kinds }: Dump, progress?: OnProgress): KubeApi {
  function* objectsAt(path: string, { fieldSelector }: ListOptions): Generator<ApiObject> {
    const [, apiVersion = '', namespace, plural = '', name] = PATH.exec(path) ?? [];
    if (plural === '') throw new Unavailable('a dump has no figures from kubelets');
    const shelf = shelves.get(shelfNameOf(resourceOf(apiVersion, plural)));
    if (!shelf)
      throw new Unavailable(`the dump has no ${plural}; add the output of \`kubectl get ${plural} -A -o json\``);
    if (namespace !== undefined && !shelf.covers(namespace))
      throw new Unavailable(`the dump has no ${plural} of namespace ${namespace}`);
    // Files may overlap. The one that was named first counts.
    const seen = new Set<string>();
    let done = 0;
    for (const object of shelf.objects() as Iterable<ApiObject>) {
      progress?.(`Going through the dump's ${plural}`, { done: ++done, total: shelf.size, unit: 'objects' });
      const { metadata } = object;
      if (namespace !== undefined && metadata.namespace !== namespace) continue;
      if (name !== undefined && metadata.name !== name) continue;
      if (seen.has(metadata.uid) || !hasFields(object, fieldSelector)) continue;
      seen.add(metadata.uid);
      yield object;
    }
  }

  const fold: KubeApi['fold'] = (path, options, start, add) =>
    promised(() => {
      const tally = start();
      for (const object of objectsAt(path, options)) add(tally, object as Parameters<typeof add>[1]);
      return tally;
    });

  return {
    context: undefined,
    server: 'a dump',
    namespace: 'default',
    get: <Body>(path: string, { aggregated }: GetOptions = {}) =>
      promised(() => {
        if (aggregated) return discoveryOf(kinds.values(), path) as Body;
        const [found] = objectsAt(path, {});
        if (!found) throw new Unavailable(`the dump does not have ${path}`);
        return found as Body;
      }),
    fold,
    list: listBy(fold),
    lines: () => Promise.reject(new Unavailable('a dump has no metrics')),
    send: () => Promise.reject(new Error('a dump cannot be changed')),
    close: () => Promise.resolve(),
  };
}

function promised<Result>(compute: () => Result): Promise<Result> {
  return Promise.resolve().then(compute);
}

function hasFields(object: object, selector: string | undefined): boolean {
  return (selector?.split(',') ?? []).every((term) => {
    const [path = '', operator, wanted] = term.split(/(!=|==?)/);
    const value = path
      .split('.')
      .reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], object);
    return ((value ?? '') === wanted) !== (operator === '!=');
  });
}
