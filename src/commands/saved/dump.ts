import { InputError } from '../../core/errors.ts';
import { sharedLabels } from '../../core/object.ts';
import { LAST_APPLIED } from '../../evidence/objects/names.ts';
import type { Kind } from '../../evidence/objects/census.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';
import { isWellKnown, kindOf, shelfNameOf } from './dump-kinds.ts';
import { Shelf, Spool } from './shelf.ts';

interface Item {
  apiVersion?: string;
  kind?: string;
  metadata?: Partial<ApiMetadata> & { managedFields?: unknown };
  status?: { phase?: string };
  items?: unknown;
}

interface Listed {
  kind?: string;
  metadata: Partial<ApiMetadata>;
  spec?: { nodeName?: string; containers?: unknown };
  status?: {
    phase?: string;
    active?: number | { uid?: string }[];
    conditions?: { type?: string; status?: string }[];
    allocatable?: unknown;
  };
}

/** One object says that another exists. */
interface Claim {
  by: string;
  namespace: string;
  madeAt: number;
}

/** They hold what only their owners should read. */
const WITHOUT_DATA = { data: undefined, stringData: undefined, binaryData: undefined };
/** The items of a list such as a PodList, which in YAML says what it is only after them. */
const UNNAMED = '';
/** Times of what has happened. A `deletionTimestamp` is a deadline, and may lie ahead. */
const PAST_TIME =
  /"(?:creationTimestamp|last\w+Time|lastTimestamp|(?:start|completion|event|renew)Time|startedAt|finishedAt)":"(\d{4}-[^"]+)"/g;

/** kubectl lists one kind after another, so what is younger than this may have come or gone in between. */
const SETTLED_MS = 2 * 60_000;

/** What `kubectl` printed, sorted by kind. */
export class Dump {
  /** By `shelfNameOf`. A kind that is not here is unknown. */
  readonly shelves = new Map<string, Shelf>();
  /** By resource. */
  readonly kinds = new Map<string, Kind>();
  readonly crossCheck = new CrossCheck();
  /** From `kubectl cluster-info dump -A`, which takes no filter. */
  hasEveryPod = false;
  newestTime = 0;
  readonly #spool = new Spool();
  #list = new Map<string, Shelf>();
  #listNamespaces = new Set<string>();
  #hasObjects = false;

  addItems(file: string, items: unknown[]): void {
    for (const item of items) {
      if (!isObject(item)) continue;
      if (Array.isArray(item.items)) this.addItems(file, item.items);
      else this.#add(file, item);
    }
  }

  /** `namespace` is the one that the file is known to list. Returns whether the document came from the API. */
  endDocument(file: string, document: unknown, namespace?: string): boolean {
    const whole: Item = Array.isArray(document)
      ? { kind: 'List', items: document }
      : isObject(document)
        ? document
        : {};
    const { kind = '', apiVersion = 'v1' } = whole;
    const isList = 'items' in whole;
    if (isList && Array.isArray(whole.items)) this.addItems(file, whole.items);
    else if (!isList && kind !== '') this.#add(file, whole);

    const itemKind = isList ? kind.replace(/List$/, '') : '';
    const isNamespaced = this.#listNamespaces.size > 0 || namespace !== undefined;
    const named = itemKind === '' ? undefined : shelfNameOf(this.#learn(apiVersion, itemKind, isNamespaced));
    if (named !== undefined) this.#shelf(this.#list, UNNAMED);
    for (const [key, shelf] of this.#list) {
      const plural = key === UNNAMED ? named : key;
      if (plural === undefined) continue;
      if (namespace !== undefined) shelf.namespaces.add(namespace);
      // One `kubectl get` lists either one namespace or all. Whether it was filtered is for the cross-check.
      shelf.isWhole = this.#listNamespaces.size > 1;
      this.#shelf(this.shelves, plural).absorb(shelf);
    }
    const isFromApi = isList || this.#hasObjects;
    this.#list = new Map();
    this.#listNamespaces = new Set();
    this.#hasObjects = false;
    return isFromApi;
  }

  close(): void {
    this.#spool.close();
  }

  #add(file: string, item: Item): void {
    const { kind, apiVersion = 'v1', metadata } = item;
    if (!isObject(metadata)) return;
    this.#hasObjects = true;
    const { namespace, uid, creationTimestamp, name = '' } = metadata;
    if (namespace !== undefined) this.#listNamespaces.add(namespace);
    const isRead = kind === undefined || isWellKnown(kindOf(apiVersion, kind, true).resource);
    if (kind !== undefined && (!uid || !creationTimestamp)) {
      if (!isRead) return;
      throw new InputError(
        `${file}: ${kind} ${name} has no uid or creationTimestamp, so it is not as a cluster gave it; check manifests with bilge lint`,
      );
    }
    if (isRead) this.crossCheck.add({ ...item, metadata });
    // Those of pods that simply run are most of a dump's bytes.
    const managedFields =
      item.status?.phase === 'Running' && !metadata.deletionTimestamp ? undefined : metadata.managedFields;
    const annotations = metadata.annotations?.[LAST_APPLIED]
      ? { ...metadata.annotations, [LAST_APPLIED]: '' }
      : metadata.annotations;
    const json = JSON.stringify({ ...item, ...WITHOUT_DATA, metadata: { ...metadata, managedFields, annotations } });
    // In another kind, a field of such a name may hold a time to come.
    const times = isRead ? [...json.matchAll(PAST_TIME)].map(([, time]) => time) : [creationTimestamp];
    for (const time of times) this.newestTime = Math.max(this.newestTime, Date.parse(time ?? '') || 0);
    const shelf = kind === undefined ? UNNAMED : shelfNameOf(this.#learn(apiVersion, kind, namespace !== undefined));
    this.#shelf(this.#list, shelf).add(json, namespace);
  }

  /** Gives its resource. */
  #learn(apiVersion: string, name: string, namespaced: boolean): string {
    const kind = kindOf(apiVersion, name, namespaced);
    if (!this.kinds.get(kind.resource)?.namespaced) this.kinds.set(kind.resource, kind);
    return kind.resource;
  }

  #shelf(shelves: Map<string, Shelf>, plural: string): Shelf {
    const shelf = shelves.get(plural) ?? new Shelf(this.#spool);
    shelves.set(plural, shelf);
    return shelf;
  }
}

function isObject(value: unknown): value is Item {
  return typeof value === 'object' && value !== null;
}

/** A list does not say whether `-l` or `--field-selector` made it. But its objects name each other, which can show that. */
class CrossCheck {
  readonly #nodes = new Set<string>();
  readonly #readyNodes = new Set<string>();
  readonly #jobs = new Set<string>();
  readonly #podOwners = new Set<string>();
  /** By the UID of the Job, or the name of the node. */
  readonly #claimed = {
    pods: new Map<string, Claim>(),
    jobs: new Map<string, Claim>(),
    nodes: new Map<string, Claim>(),
  };
  #podLabels?: Record<string, string>;

  add({ kind, metadata, spec, status = {} }: Listed): void {
    const { namespace = '', name = '', uid = '', labels = {}, creationTimestamp = '', deletionTimestamp } = metadata;
    const claim = (): Claim => ({
      by: `${kind ?? 'Pod'} ${namespace}/${name}`,
      namespace,
      madeAt: Date.parse(creationTimestamp),
    });
    const { phase, active, conditions } = status;
    // The items of a list such as a PodList have no kind.
    if (kind === 'Pod' || (kind === undefined && spec?.containers)) {
      this.#podLabels = sharedLabels([{ labels: this.#podLabels ?? labels }, { labels }]);
      const owner = metadata.ownerReferences?.find(
        ({ apiVersion, kind }) => apiVersion === 'batch/v1' && kind === 'Job',
      );
      if (owner) this.#podOwners.add(owner.uid);
      if (deletionTimestamp) return;
      if (owner) this.#claimed.jobs.set(owner.uid, claim());
      if (phase === 'Running' && spec?.nodeName) this.#claimed.nodes.set(spec.nodeName, claim());
    } else if (kind === 'Node' || (kind === undefined && status.allocatable)) {
      this.#nodes.add(name);
      if (conditions?.some((each) => each.type === 'Ready' && each.status === 'True')) this.#readyNodes.add(name);
    } else if (kind === 'Job' || (kind === undefined && !Array.isArray(active))) {
      this.#jobs.add(uid);
      if (active && !deletionTimestamp) this.#claimed.pods.set(uid, claim());
    } else if (Array.isArray(active)) {
      // Of its last run alone, the status may be ahead of the list.
      for (const job of active.slice(0, -1)) this.#claimed.jobs.set(job.uid ?? '', claim());
    }
  }

  /** An object that shows that the dump lacks one of that kind, among those in a namespace for which it `speaks`. */
  witness(plural: 'pods' | 'jobs' | 'nodes', now: number, speaks: (namespace: string) => boolean): string | undefined {
    const present = { pods: this.#podOwners, jobs: this.#jobs, nodes: this.#nodes }[plural];
    for (const [key, { by, madeAt, namespace }] of this.#claimed[plural])
      if (!present.has(key) && now - madeAt > SETTLED_MS && speaks(namespace)) return by;
    return undefined;
  }

  /** Why the pods look chosen. In a whole list they have no label in common, and every Ready node runs one. */
  whyPodsSeemChosen(): string | undefined {
    const [label] = Object.entries(this.#podLabels ?? {});
    if (label) return `every pod has the label ${label.join('=')}`;
    const idle = [...this.#readyNodes].find((node) => !this.#claimed.nodes.has(node));
    return idle && `no pod is running on node ${idle}`;
  }
}
