import type { Kind } from '../../evidence/objects/census.ts';
import { LAST_APPLIED } from '../../evidence/objects/names.ts';
import { detached } from '../../platform/documents/excerpt.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';
import { CrossCheck } from './cross-check.ts';
import { whyDamaged } from './damage.ts';
import { isWellKnown, kindOf, shelfNameOf } from './dump-kinds.ts';
import { Shelf, Spool } from './shelf.ts';

interface Item {
  apiVersion?: string;
  kind?: string;
  metadata?: Partial<ApiMetadata> & { managedFields?: unknown };
  spec?: { containers?: unknown };
  status?: { phase?: string };
  items?: unknown;
}

/** What a file's place in a dump says that it lists. */
export interface Listing {
  of?: Pick<Kind, 'apiVersion' | 'kind'>;
  namespace?: string;
}

/** What a document was. */
export interface Filed {
  /** It is a list, or has an object. */
  isFromApi: boolean;
  /** Something of it was kept, if only that a list is empty. */
  isOfUse: boolean;
  /** An object of a well-known kind that no cluster gave, and that was left out: "Pod web". */
  manifest?: string;
  /** Why one was left out that a cluster did give: "Pod web has no name". */
  damage?: string;
  /** It has an item that says nothing of what it is. */
  hasKindless: boolean;
}

/** They hold what only their owners should read. */
const WITHOUT_DATA = { data: undefined, stringData: undefined, binaryData: undefined };
/** The items of a list such as a PodList, which in YAML says what it is only after them. */
const UNNAMED = '';
/** Times of what has happened. A `deletionTimestamp` is a deadline, and may lie ahead. */
const PAST_TIME =
  /"(?:creationTimestamp|last\w+Time|lastTimestamp|(?:start|completion|event|renew)Time|startedAt|finishedAt)":"(\d{4}-[^"]+)"/g;

/** Tools list this namespace, which holds no workloads, only when asked for all. */
const ONLY_WITH_ALL = ['kube-node-lease', 'kube-system'];

/** What `kubectl` printed, sorted by kind. */
export class Dump {
  /** By `shelfNameOf`. A kind that is not here is unknown. */
  readonly shelves = new Map<string, Shelf>();
  /** By resource. */
  readonly kinds = new Map<string, Kind>();
  readonly crossCheck = new CrossCheck();
  /** From a tool that lists every namespace, and takes no filter. */
  hasEveryPod = false;
  newestTime = 0;
  readonly #spool = new Spool();
  #list = new Map<string, Shelf>();
  #listNamespaces = new Set<string>();
  #filed: Partial<Filed> = {};

  /** Of the document that is being read. `holder` is a list within it. */
  addItems(items: unknown[], holder?: Item): void {
    const kind = isTyped(holder) ? holder.kind.replace(/List$/, '') : undefined;
    for (const item of items) {
      if (!isObject(item)) continue;
      if (Array.isArray(item.items)) this.addItems(item.items, item);
      else this.#add(item.kind === undefined && kind ? { ...item, kind, apiVersion: holder?.apiVersion } : item);
    }
  }

  /** `document` is undefined for one that could not be read to its end. What came before that is kept. */
  endDocument(document: unknown, listing: Listing): Filed {
    const whole: Item = Array.isArray(document) ? { items: document } : isObject(document) ? document : {};
    const { kind = '', apiVersion = 'v1' } = whole;
    const isList = 'items' in whole;
    if (isList && Array.isArray(whole.items)) this.addItems(whole.items);
    else if (!isList && kind !== '') this.#add(whole);

    const listed = isTyped(whole) ? { apiVersion, kind: kind.replace(/List$/, '') } : listing.of;
    const isNamespaced = this.#listNamespaces.size > 0 || listing.namespace !== undefined;
    const named = isList && listed ? this.#learn(listed.apiVersion, listed.kind, isNamespaced) : undefined;
    const hasKindless = this.#list.has(UNNAMED) && named === undefined;
    if (named !== undefined) this.#shelf(this.#list, UNNAMED);
    let isOfUse = false;
    for (const [key, shelf] of this.#list) {
      const plural = key === UNNAMED ? named : key;
      if (plural === undefined) continue;
      isOfUse = true;
      // The items of a list name their namespace themselves.
      if (listing.namespace !== undefined && isList && !this.#filed.isFromApi) shelf.namespaces.add(listing.namespace);
      // One `kubectl get` lists either one namespace or all. Whether it was filtered is for the cross-check.
      shelf.isWhole = this.#listNamespaces.size > 1;
      this.#shelf(this.shelves, plural).absorb(shelf);
    }
    const filed = { isFromApi: isList, isOfUse, hasKindless, ...this.#filed };
    this.#list = new Map();
    this.#listNamespaces = new Set();
    this.#filed = {};
    return filed;
  }

  /** After a folder or an archive, in which each namespace may have lists of its own. */
  endBundle(): void {
    const objects = this.shelves.get('namespaces')?.objects() ?? [];
    const all = [...ONLY_WITH_ALL, ...Array.from(objects, (each) => (each as Item).metadata?.name ?? '')];
    for (const [plural, shelf] of this.shelves) {
      if (!all.every((namespace) => shelf.namespaces.has(namespace))) continue;
      shelf.isWhole = true;
      this.hasEveryPod ||= plural === 'pods';
    }
  }

  /** Something could not be read, and may have held anything. */
  doubt(): void {
    this.hasEveryPod = false;
    for (const shelf of this.shelves.values()) shelf.isWhole = false;
  }

  close(): void {
    this.#spool.close();
  }

  #add(item: Item): void {
    const { kind, apiVersion = 'v1', metadata } = item;
    if (!isObject(metadata) || typeof apiVersion !== 'string' || !['string', 'undefined'].includes(typeof kind)) return;
    this.#filed.isFromApi = true;
    const { uid, creationTimestamp, name = '' } = metadata;
    const namespace = typeof metadata.namespace === 'string' ? detached(metadata.namespace) : undefined;
    if (namespace !== undefined) this.#listNamespaces.add(namespace);
    const isRead = kind === undefined || isWellKnown(kindOf(apiVersion, kind, true).resource);
    if (!uid || !creationTimestamp) {
      if (kind !== undefined && isRead) this.#filed.manifest ??= `${kind} ${name}`;
      return;
    }
    // An item with no kind may be of a custom one, in which those names mean something else.
    const damage = isRead ? whyDamaged({ ...item, metadata }) : undefined;
    if (damage !== undefined && (kind !== undefined || typeof metadata.name !== 'string')) {
      this.#filed.damage ??= `${kind ?? 'the object'} ${name || uid} ${damage}`;
      return;
    }
    if (isRead) this.crossCheck.add({ ...item, metadata });
    // Those of pods that simply run are most of a dump's bytes.
    const managedFields =
      item.status?.phase === 'Running' && !metadata.deletionTimestamp ? undefined : metadata.managedFields;
    const annotations = metadata.annotations?.[LAST_APPLIED]
      ? { ...metadata.annotations, [LAST_APPLIED]: '' }
      : metadata.annotations;
    const kept = { spec: withoutEnvironment(item.spec), metadata: { ...metadata, managedFields, annotations } };
    const json = JSON.stringify({ ...item, ...WITHOUT_DATA, ...kept });
    // In another kind, a field of such a name may hold a time to come.
    const times = isRead ? [...json.matchAll(PAST_TIME)].map(([, time]) => time) : [creationTimestamp];
    for (const time of times) this.newestTime = Math.max(this.newestTime, Date.parse(time ?? '') || 0);
    const shelf = kind === undefined ? UNNAMED : this.#learn(apiVersion, kind, namespace !== undefined);
    this.#shelf(this.#list, shelf).add(json, namespace);
  }

  /** Gives the name of its shelf. */
  #learn(apiVersion: string, name: string, namespaced: boolean): string {
    const kind = kindOf(apiVersion, name, namespaced);
    if (!this.kinds.get(kind.resource)?.namespaced) this.kinds.set(kind.resource, kind);
    return shelfNameOf(kind.resource);
  }

  #shelf(shelves: Map<string, Shelf>, plural: string): Shelf {
    const shelf = shelves.get(plural) ?? new Shelf(this.#spool);
    shelves.set(plural, shelf);
    return shelf;
  }
}

/** No source reads a pod's environment. It is often most of the pod, and may hold secrets that would reach the spool's file. */
function withoutEnvironment(spec: Item['spec']): Item['spec'] {
  if (!Array.isArray(spec?.containers)) return spec;
  return { ...spec, containers: spec.containers.map((container: object) => ({ ...container, env: undefined })) };
}

function isObject(value: unknown): value is Item {
  return typeof value === 'object' && value !== null;
}

/** As a PodList is, and a List is not. */
function isTyped(list: Item | undefined): list is Item & { kind: string } {
  return typeof list?.kind === 'string' && list.kind !== 'List';
}
