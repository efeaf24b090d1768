import type { Extent } from '../core/progress.ts';
import type { Right } from '../core/right.ts';
import type { Host } from '../platform/host.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import type { PartialDump } from './cluster/partial-dump.ts';
import type { Watch } from './cluster/shape.ts';
import type { LedgerWish } from './ledgers/ledger.ts';
import type { ObjectCollector } from './objects/census.ts';
import type { Collector } from './pods/census.ts';
import type { KeepCounts } from './pressure/pressure.ts';
import type { TextOf, TextRules } from './text.ts';

export interface ReadContext {
  /** Throws, with the cause, when there are no credentials. */
  api: () => KubeApi;
  host: Host;
  /** Read only these: see core/namespaces.ts. The path of a list may name them all at once, but not that of a `get`. */
  namespace?: string;
  /** Set for the reading just before acting: nothing may come from a cache that can lag. */
  consistent: boolean;
  /**
   * Set for an agent's routine readings, which come from watches and must not poll. `absent` holds, by source, the pod
   * UIDs that a consistent list has not had: a UID does not come back.
   */
  watch?: { absent: Map<string, Set<string>>; keepCounts?: KeepCounts };
  /** No rule will judge what is younger than this, so a figure that is a little old may spare a list. */
  youngestMs?: number;
  /** For the sources that keep ledgers. */
  ledgers?: LedgerWish;
  /** Those of the source that is being read. */
  collectors?: readonly (Collector | ObjectCollector)[];
  /** Tells whoever watches how long this source waits, or how many objects it has read. Their `unit` is their resource. */
  advance?: (extent: Extent) => void;
  signal: AbortSignal;
  now: () => number;
  /**
   * Adds to this source's `detail` in the report: what a reading that worked still could not see. Pass the error
   * that was caught, if there is one: unless it is a refusal, the rules that read this source then give no all-clear.
   */
  note: (detail: string, cause?: unknown) => void;
}

/** Thrown by a source whose subject is known not to be there. Any other error means unknown. */
export class Absent extends Error {}

/** Thrown where the evidence at hand, such as a dump, cannot hold what is asked for. It is a gap, and no fault. */
export class Unavailable extends Error {}

export interface Source<Name extends string = string, Part = unknown> {
  /** The key of its part in a snapshot, and so part of a stored format. */
  name: Name;
  /**
   * A `resource` source finds things that a pod may own, and an `owner` source finds the pods. Every owner is read after
   * every resource: the other way round, a pod made between the two readings would look as if it had gone.
   */
  role: 'resource' | 'owner' | 'other';
  /** Read first. If one of them did not answer, neither does this one. */
  needs?: readonly Source[];
  /** Read first, but this one goes on without them. */
  after?: readonly Source[];
  /** Starts what need not wait for `after` and the resources. Not for a consistent reading, in which all must be fresh. */
  begin?(context: Omit<ReadContext, 'note'>, needed: object): Promise<void>;
  text?: TextRules | 'never saved';
  /** Of a census. Sources of one name are read once, with the collectors of all. */
  collectors?: readonly (Collector | ObjectCollector)[];
  /** The lists that the controller keeps for it. Each takes the rights to list and to watch. */
  watches?: readonly Watch[];
  /** Whatever else it asks of the API server for a cluster rule. */
  rights?: readonly Right[];
  /** It weighs on the API server, so the controller reuses its part for some readings. */
  isCostly?: boolean;
  /** The controller goes on with this where it is refused: it needs a right that the chart does not grant. */
  ifRefused?: Part;
  /** Takes out of its part what rests on the absence of objects that a dump may merely have left out. */
  withhold?(parts: object, dump: PartialDump): void;
  read(context: ReadContext, earlier: object): Promise<Part>;
}

/** The parts that these sources give, by name. */
export type PartsOf<Sources extends Source> = { [Each in Sources as Each['name']]: Awaited<ReturnType<Each['read']>> };

/**
 * Checks that the reader asks only for what the source declares, and that a snapshot knows what to keep of its part. The
 * reader is loaded when the source is first read.
 */
export function defineSource<Name extends string, Part, Needs extends Source = never, After extends Source = never>(
  source: Pick<Source<Name>, 'name' | 'role' | 'watches' | 'rights' | 'isCostly' | 'withhold' | 'begin'> & {
    ifRefused?: NoInfer<Part>;
    needs?: readonly Needs[];
    after?: readonly After[];
    load: () => Promise<
      (context: ReadContext, earlier: NoInfer<PartsOf<Needs> & Partial<PartsOf<After>>>) => Promise<Part>
    >;
  } & NoInfer<TextOf<Name, Part>>,
): Source<Name, Part> {
  return { ...source, read: async (context, earlier) => (await source.load())(context, earlier as never) };
}

/** A stand-in for a source whose part is at hand. */
export function alreadyRead({ name, role }: Pick<Source, 'name' | 'role'>, part: unknown): Source {
  return { name, role, read: () => Promise.resolve(part) };
}

/** The same for all the parts of an earlier reading. */
export function allAlreadyRead(parts: object): Source[] {
  return Object.entries(parts).map(([name, part]) => alreadyRead({ name, role: 'other' }, part));
}

/** One of each name, in the order of its first mention. */
export function merged(sources: readonly Source[]): Source[] {
  const found = new Map<string, Source>();
  for (const source of sources) {
    const first = found.get(source.name) ?? source;
    const more = source.collectors?.filter((collector) => !first.collectors?.includes(collector)) ?? [];
    found.set(source.name, more.length > 0 ? { ...first, collectors: [...(first.collectors ?? []), ...more] } : first);
  }
  return [...found.values()];
}

/** These sources and all that they depend on, each once, and each after its dependencies. */
export function withDependencies(wanted: readonly Source[], standIns: readonly Source[] = []): Source[] {
  const found = new Set<Source>();
  const names = new Set<string>();
  function add(asked: Source): void {
    if (!names.has(asked.name)) {
      const source = standIns.find(({ name }) => name === asked.name) ?? asked;
      [...(source.needs ?? []), ...(source.after ?? [])].forEach(add);
      names.add(source.name);
      found.add(source);
    }
    found.add(asked);
  }
  wanted.forEach(add);
  return merged([...found]);
}

/** These sources, and their collectors. */
export function readersOf(sources: readonly Source[]): (Source | Collector | ObjectCollector)[] {
  return sources.flatMap((source) => [source, ...(source.collectors ?? [])]);
}
