// Which makers have too many objects.
import { groupBy } from '../../core/collections.ts';
import type { Subject } from '../../core/finding.ts';
import { isInNamespaces } from '../../core/namespaces.ts';
import { countOf, type Maker } from '../../evidence/objects/maker.ts';
import { commonPattern } from '../../evidence/objects/names.ts';
import type { RuleInput } from '../define.ts';
import { FEWEST_OBJECTS, mayFlood, type MakerDetails, type OwnerParts, type Stock } from './stock.ts';

export type OwnerInput = RuleInput<OwnerParts, 'revisions' | 'objects'>;

/** The objects of one maker, or of several of one sort. */
export interface Pile {
  stock: Stock;
  subject: Subject;
  /** The largest first. */
  makers: [Maker, ...Maker[]];
  /** Those of every pile of its sort. */
  ofItsSort: number;
  /** Of namespaces: how many of them have pods that do not start. */
  stalled?: number;
}

/** Of one sort. The rest share a finding. */
const MOST_APART = 5;
const FOR_EACH_POD = 2;
const FOR_EACH_OTHER = 3;
/** A schedule of backups keeps many for each volume. */
const BACKUPS_A_VOLUME = 100;

export function stocksIn({ objects, 'maker-details': details }: Partial<OwnerParts>): Stock[] {
  const made = (objects?.made ?? []).map(
    (stock) => details?.withoutRecords?.find(({ resource }) => resource === stock.resource) ?? stock,
  );
  return [...made, ...(details?.sampled ?? [])];
}

export function pilesIn(input: OwnerInput): Pile[] {
  const { parts, origin, now, minAgeMs } = input;
  const chosen = origin.isIncidental ? undefined : origin.namespace;
  return stocksIn(parts).flatMap((stock) => {
    const suspects = stock.makers
      .filter((maker) => mayFlood(stock, maker) && (minAgeMs === 0 || now - maker.oldestAt >= minAgeMs))
      .filter(({ namespace }) => isInNamespaces(chosen, namespace));
    const sorts = groupBy(suspects, ({ naming, owner, release, manager }) =>
      [naming, owner?.kind ?? (release === undefined ? `/${manager ?? ''}` : '')].join(),
    );
    return [...sorts.values()].flatMap(
      (alike) => abandoned(stock, alike, input) ?? pilesOfOneSort(stock, alike, input),
    );
  });
}

/** A namespace that has leaked brings its own pods, so they explain nothing. That most of them cannot start gives it away. */
function abandoned(stock: Stock, [first, ...others]: Maker[], { parts, now, minAgeMs }: OwnerInput): Pile | undefined {
  if (stock.resource !== 'namespaces' || first?.naming !== 'generated') return undefined;
  const makers: Pile['makers'] = [first, ...others];
  const patterns = makers.map(({ pattern }) => pattern);
  const names = new RegExp(`^(?:${patterns.map((pattern) => pattern.replace(/[^a-z\d-]+/g, '.*')).join('|')})$`);
  const stalled = (parts['maker-details'].pendingIn ?? []).filter(
    ({ namespace, since }) => (minAgeMs === 0 || now - since >= minAgeMs) && names.test(namespace),
  ).length;
  const ofItsSort = countOf(makers);
  if (stalled < Math.max(FEWEST_OBJECTS, ofItsSort / 2)) return undefined;
  return { stock, subject: { kind: stock.kind, name: patterns.reduce(commonPattern) }, makers, ofItsSort, stalled };
}

function pilesOfOneSort(stock: Stock, alike: Maker[], input: OwnerInput): Pile[] {
  const { parts, thresholds, isExcluded } = input;
  const details = parts['maker-details'];
  const isHistory = alike[0]?.naming === 'revision';
  const isOutOfProportion = (count: number, namespace?: string): boolean =>
    count >= thresholds.objects && (isHistory || count > usualCount(stock, namespace, details));
  const floods = ({ count, namespace }: Maker): boolean =>
    isHistory ? count >= thresholds.revisions : isOutOfProportion(count, namespace);

  // One that the config excludes stays apart, so that it is hidden and counted as any other finding is.
  const wanted = alike.filter((maker) => !isExcluded(subjectOf(stock, maker), ''));
  const named = wanted.filter(floods).slice(0, MOST_APART);
  const apart = alike.filter((maker) => named.includes(maker) || (!wanted.includes(maker) && floods(maker)));
  const rest = wanted.filter((maker) => !named.includes(maker));
  const [first, ...others] = rest;
  const isRestFlood = first && (floods(first) || (others.length > 0 && isOutOfProportion(countOf(rest))));
  const ofItsSort = countOf(named) + (isRestFlood ? countOf(rest) : 0);
  const piles = apart.map((maker): Pile => ({ stock, subject: subjectOf(stock, maker), makers: [maker], ofItsSort }));
  if (!isRestFlood) return piles;

  const namespace = others.every((maker) => maker.namespace === first.namespace) ? first.namespace : undefined;
  const subject = others.length === 0 ? subjectOf(stock, first) : { kind: stock.kind, namespace, name: '*' };
  return [...piles, { stock, subject, makers: [first, ...others], ofItsSort }];
}

function subjectOf({ kind }: Stock, { namespace, owner, release, pattern }: Maker): Subject {
  if (owner) return { kind: owner.kind, namespace, name: owner.name, uid: owner.uid };
  return release === undefined ? { kind, namespace, name: pattern } : { kind: 'Release', namespace, name: release };
}

/** How many objects the cluster's live things could explain: a Lease a node, a claim a pod. Unknown is no flood. */
export function usualCount(
  { resource }: Stock,
  namespace: string | undefined,
  { counts, podsIn }: Pick<MakerDetails, 'counts' | 'podsIn'>,
): number {
  const pods = podsIn.find((each) => each.namespace === namespace)?.count ?? counts.pods;
  if (pods === undefined || counts.nodes === undefined) return Infinity;
  const others = [
    'nodes',
    // A claim that has leaked has a volume too.
    ...(resource === 'persistentvolumeclaims' ? [] : ['persistentvolumes']),
    ...(namespace === undefined || resource === 'endpoints' ? ['namespaces', 'services'] : []),
  ].filter((other) => other !== resource);
  return Math.max(
    pods * FOR_EACH_POD,
    ...others.map((other) => (counts[other] ?? 0) * FOR_EACH_OTHER),
    /snapshot|backup/.test(resource) ? (counts.persistentvolumes ?? 0) * BACKUPS_A_VOLUME : 0,
  );
}
