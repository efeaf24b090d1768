// API objects in the shapes that a real cluster gives them, and a cluster in memory to read them from.
import { DEFAULT_SETTINGS, type Settings } from '../../src/core/settings.ts';
import type { Assessment } from '../../src/engine/assess.ts';
import { readSnapshot, type ReadEnvironment } from '../../src/evidence/read.ts';
import { sourcesOf, type Rule } from '../../src/leaks/define.ts';
import { ApiError, type GetOptions, type KubeApi, type ListOptions } from '../../src/platform/kube/api.ts';
import { assessLiveAndSaved } from './assess.ts';

/** A Monday. */
export const NOW = Date.parse('2026-03-02T12:00:30Z');
export const MINUTE = 60_000;

type Fields = Record<string, unknown>;
export type Changes = Partial<Record<'metadata' | 'spec' | 'status', Fields>>;
export interface Body extends Changes {
  apiVersion?: string;
  kind: string;
  metadata: Fields & { name: string; uid: string };
}

export function ago(minutes: number): string {
  return new Date(NOW - minutes * MINUTE).toISOString();
}

export function changed(base: Body, { metadata, spec, status }: Changes = {}): Body {
  return {
    ...base,
    metadata: { ...base.metadata, ...metadata },
    spec: { ...base.spec, ...spec },
    status: { ...base.status, ...status },
  };
}

export function object(kind: string, name: string, changes?: Changes): Body {
  const namespace = kind === 'Node' || kind === 'Namespace' ? undefined : 'default';
  const metadata = { namespace, name, uid: `uid-${name}`, resourceVersion: '7', creationTimestamp: ago(600) };
  return changed({ kind, metadata }, changes);
}

export function ownedBy(kind: string, name: string, apiVersion = 'batch/v1'): Fields {
  return { ownerReferences: [{ apiVersion, kind, name, uid: `uid-${name}`, controller: true }] };
}

export function keep(value: string): Changes {
  return { metadata: { annotations: { 'kubebilge.dev/keep': value } } };
}

export function node(name: string, { ready = 'True', slots = '110', spec = {} } = {}): Body {
  const status = { allocatable: { pods: slots }, conditions: [{ type: 'Ready', status: ready }] };
  return object('Node', name, { spec, status });
}

export class MemoryCluster implements KubeApi {
  readonly context = 'prod';
  readonly server = 'https://127.0.0.1';
  readonly namespace = 'default';
  readonly sent: { method: string; path: string; body: unknown }[] = [];
  /** Requests whose path contains one of these are forbidden. */
  forbidden: string[] = [];
  /** Bodies by path, for what is no object. */
  pages: Record<string, unknown> = {};
  /** What the server answers a change with, if not success. */
  rejection?: Error;
  objects: Body[];

  constructor(...objects: (Body | Body[])[]) {
    this.objects = objects.flat();
  }

  #find(path: string): Body[] {
    if (this.forbidden.some((part) => path.includes(part))) throw new ApiError(`${path} is forbidden`, 403);
    const [, namespace, plural, name] = /\/v1(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/(.+))?$/.exec(path) ?? [];
    return this.objects.filter(
      ({ kind, metadata }) =>
        `${kind.toLowerCase()}s` === plural &&
        (!namespace || metadata.namespace === namespace) &&
        (!name || metadata.name === name),
    );
  }

  /** It serves the kinds that it has. */
  #discovery(path: string): object {
    const served = this.objects.filter(({ apiVersion = 'v1' }) => apiVersion.includes('/') === (path === '/apis'));
    const items = served.map(({ apiVersion = 'v1', kind, metadata }) => {
      const [version, name] = apiVersion.split('/').reverse();
      const scope = metadata.namespace === undefined ? 'Cluster' : 'Namespaced';
      const resource = { resource: `${kind.toLowerCase()}s`, responseKind: { kind }, scope, verbs: ['list', 'delete'] };
      return { metadata: { name }, versions: [{ version, resources: [resource] }] };
    });
    return { items };
  }

  async get<Found>(path: string, { aggregated }: GetOptions = {}): Promise<Found | undefined> {
    if (aggregated) return (this.pages[path] ?? this.#discovery(path)) as Found;
    return (this.#find(path)[0] ?? this.pages[path]) as Found | undefined;
  }

  async list<Item, Kept>(path: string, _: ListOptions, trim: (item: Item) => Kept | undefined): Promise<Kept[]> {
    return (this.#find(path) as Item[]).map(trim).filter((kept) => kept !== undefined);
  }

  async fold<Item, Tally>(path: string, _: ListOptions, start: () => Tally, add: (tally: Tally, item: Item) => void) {
    const tally = start();
    for (const item of this.#find(path)) add(tally, item as Item);
    return tally;
  }

  async lines(): Promise<string[]> {
    return [];
  }

  async send<Answer>(method: string, path: string, body: unknown): Promise<Answer> {
    if (this.rejection) throw this.rejection;
    this.sent.push({ method, path, body });
    return {} as Answer;
  }

  async close(): Promise<void> {}

  environment(namespace?: string): ReadEnvironment {
    const { signal } = new AbortController();
    return { api: () => this, host: undefined as never, namespace, consistent: false, signal, now: () => NOW };
  }

  async scan(
    rule: Rule,
    { namespace, ...settings }: Partial<Settings> & { namespace?: string } = {},
  ): Promise<Assessment> {
    const origin = { scopes: ['cluster' as const], context: this.context, namespace };
    const wanted = sourcesOf([rule]);
    const snapshot = await readSnapshot(wanted, this.environment(namespace), origin);
    // A saved snapshot must serve as well as a live one.
    return assessLiveAndSaved(JSON.parse(JSON.stringify(snapshot)) as typeof snapshot, [rule], {
      ...DEFAULT_SETTINGS,
      ...settings,
    });
  }
}
