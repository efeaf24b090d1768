// Puts the objects of one kind down to their makers, by metadata alone. No annotation's value is kept: the last applied
// configuration of a Secret holds its data.
import { groupBy } from '../../core/collections.ts';
import { sharedLabels } from '../../core/object.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';
import { deployerOf } from '../jobs/cronjobs.ts';
import type { Maker, Naming } from './maker.ts';
import { commonPattern, creatorOf, LAST_APPLIED, ownerOf, patternOf, type ManagedFields } from './names.ts';

export type MakerMetadata = ApiMetadata & { generateName?: string; managedFields?: ManagedFields[] };

type Group = Omit<Maker, 'naming'> & { namings: Record<Naming, number> };

/** Whatever owns one of these keeps it as a revision of its template. */
const REVISION_KINDS = ['ReplicaSet', 'ControllerRevision', 'ReplicationController'];
const NAMINGS: Naming[] = ['chosen', 'numbered', 'generated', 'revision'];
const REVISION_LABEL = /(revision|version|generation)$/i;

/** A maker with fewer objects is small. */
const FEW_OBJECTS = 10;
const MOST_SMALL_MAKERS = 5;

export class MakerTally {
  count = 0;
  readonly #isRevision: boolean;
  readonly #groups = new Map<string, Group>();

  constructor(kind: string) {
    this.#isRevision = REVISION_KINDS.includes(kind);
  }

  /** Every scan calls this for each object of each large kind, so the usual one changes its group in place. */
  add(metadata: MakerMetadata): void {
    this.count++;
    const { namespace = '', labels = {} } = metadata;
    const owner = ownerOf(metadata);
    const { pattern, naming } =
      owner && this.#isRevision ? { pattern: `${owner.name}-*`, naming: 'revision' as const } : namingOf(metadata);
    const manager = creatorOf(metadata.managedFields);
    const createdAt = Date.parse(metadata.creationTimestamp);
    const key = `${namespace}/${owner?.uid ?? (naming === 'revision' ? pattern : `${pattern}/${manager ?? ''}`)}`;
    const group = this.#groups.get(key) ?? {
      namespace: metadata.namespace,
      owner,
      release: !owner && naming === 'revision' ? (labels.name ?? labels.NAME ?? pattern) : undefined,
      manager,
      pattern,
      namings: { revision: 0, generated: 0, numbered: 0, chosen: 0 },
      labels,
      count: 0,
      oldestAt: createdAt,
      newestAt: createdAt,
    };
    if (group.count++ === 0) this.#groups.set(key, group);
    group.namings[naming]++;
    widen(group, { pattern, labels, manager, oldestAt: createdAt, newestAt: createdAt });
  }

  /** The largest first. It can be asked for once. */
  makers(): Maker[] {
    const sortOf = (group: Group): Group | string =>
      group.count >= FEW_OBJECTS
        ? group
        : [group.namespace, group.owner?.kind ?? `/${group.manager ?? ''}`, commonestNaming(group)].join('/');
    return [...groupBy(this.#groups.values(), sortOf).values()]
      .flatMap((alike) =>
        alike.length > MOST_SMALL_MAKERS ? { ...alike.reduce(absorb), merged: alike.length } : alike,
      )
      .map(({ namings, ...group }) => ({ ...group, naming: commonestNaming({ namings }) }))
      .sort((a, b) => b.count - a.count || (placeOf(a) < placeOf(b) ? -1 : 1));
  }
}

function placeOf({ namespace = '', owner, pattern }: Maker): string {
  return `${namespace}/${owner?.name ?? pattern}`;
}

/** `app.v` for `app.v12`, if a label such as `version` says 12 too. */
function revisionStemOf({ name, labels = {} }: ApiMetadata): string | undefined {
  const revisions = Object.keys(labels).filter((key) => REVISION_LABEL.test(key) && labels[key] !== '');
  if (revisions.length === 0) return undefined;
  const [, stem, number] = /^(.*\D)(\d+)$/.exec(name) ?? [];
  return revisions.some((key) => Number(labels[key]) === Number(number)) ? stem : undefined;
}

function namingOf(metadata: MakerMetadata): { pattern: string; naming: Naming } {
  const { name, generateName, annotations = {} } = metadata;
  const stem = revisionStemOf(metadata);
  if (stem !== undefined) return { pattern: `${stem}*`, naming: 'revision' };
  const { pattern, isGenerated } = patternOf(generateName ? `${generateName}*` : name);
  if (isGenerated || generateName) return { pattern, naming: 'generated' };
  const isDeclared = LAST_APPLIED in annotations || deployerOf(metadata) !== undefined;
  return { pattern, naming: pattern === name || isDeclared ? 'chosen' : 'numbered' };
}

function commonestNaming({ namings }: Pick<Group, 'namings'>): Naming {
  return NAMINGS.reduce((most, each) => (namings[each] > namings[most] ? each : most));
}

function widen(group: Group, other: Pick<Group, 'pattern' | 'labels' | 'manager' | 'oldestAt' | 'newestAt'>): void {
  group.pattern = commonPattern(group.pattern, other.pattern);
  if (Object.keys(group.labels).some((name) => group.labels[name] !== other.labels[name]))
    group.labels = sharedLabels([group, other]);
  group.oldestAt = Math.min(group.oldestAt, other.oldestAt);
  if (other.newestAt > group.newestAt) [group.newestAt, group.manager] = [other.newestAt, other.manager];
}

function absorb(group: Group, other: Group): Group {
  group.count += other.count;
  for (const naming of NAMINGS) group.namings[naming] += other.namings[naming];
  widen(group, other);
  return group;
}
