// Puts the objects of one kind down to their makers, by metadata alone. No annotation's value is kept: the last applied
// configuration of a Secret holds its data.
import { groupBy } from '../../core/collections.ts';
import { sharedLabels } from '../../core/object.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';
import { deployerOf } from '../jobs/cronjobs.ts';
import type { Maker, Naming } from './maker.ts';
import { commonPattern, creatorOf, LAST_APPLIED, ownerOf, patternOf, type ManagedFields } from './names.ts';

export type MakerMetadata = ApiMetadata & { generateName?: string; managedFields?: ManagedFields[] };

type Group = Omit<Maker, 'naming'> & { namings: Partial<Record<Naming, number>> };

/** Whatever owns one of these keeps it as a revision of its template. */
const REVISION_KINDS = ['ReplicaSet', 'ControllerRevision', 'ReplicationController'];
const REVISION_LABEL = /(revision|version|generation)$/i;

/** A maker with fewer objects is small. */
const FEW_OBJECTS = 10;
const MOST_SMALL_MAKERS = 5;

export class MakerTally {
  count = 0;
  readonly #kind: string;
  readonly #groups = new Map<string, Group>();

  constructor(kind: string) {
    this.#kind = kind;
  }

  add(metadata: MakerMetadata): void {
    this.count++;
    const { namespace, labels = {} } = metadata;
    const owner = ownerOf(metadata);
    const stem = revisionStemOf(metadata);
    const { pattern, naming } =
      stem === undefined ? namingOf(metadata) : { pattern: `${stem}*`, naming: 'revision' as const };
    const manager = creatorOf(metadata.managedFields);
    const createdAt = Date.parse(metadata.creationTimestamp);
    const group: Group = {
      namespace,
      owner,
      release: owner || stem === undefined ? undefined : (labels.name ?? labels.NAME ?? pattern),
      manager,
      pattern,
      namings: { [owner && REVISION_KINDS.includes(this.#kind) ? 'revision' : naming]: 1 },
      labels,
      count: 1,
      oldestAt: createdAt,
      newestAt: createdAt,
    };
    const key = `${namespace ?? ''}/${owner?.uid ?? stem ?? `${pattern}/${manager ?? ''}`}`;
    const known = this.#groups.get(key);
    if (known) absorb(known, group);
    else this.#groups.set(key, group);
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
  const [, stem, number] = /^(.*\D)(\d+)$/.exec(name) ?? [];
  const isRevision = Object.entries(labels).some(
    ([key, value]) => value !== '' && Number(value) === Number(number) && REVISION_LABEL.test(key),
  );
  return isRevision ? stem : undefined;
}

function namingOf(metadata: MakerMetadata): { pattern: string; naming: Naming } {
  const { name, generateName, annotations = {} } = metadata;
  const { pattern, isGenerated } = patternOf(generateName ? `${generateName}*` : name);
  if (isGenerated || generateName) return { pattern, naming: 'generated' };
  const isDeclared = LAST_APPLIED in annotations || deployerOf(metadata) !== undefined;
  return { pattern, naming: pattern === name || isDeclared ? 'chosen' : 'numbered' };
}

function commonestNaming({ namings }: Pick<Group, 'namings'>): Naming {
  return Object.entries(namings).reduce((most, each) => (each[1] > most[1] ? each : most))[0] as Naming;
}

function absorb(group: Group, other: Group): Group {
  group.count += other.count;
  group.pattern = commonPattern(group.pattern, other.pattern);
  group.labels = sharedLabels([group, other]);
  group.oldestAt = Math.min(group.oldestAt, other.oldestAt);
  if (other.newestAt > group.newestAt) Object.assign(group, { newestAt: other.newestAt, manager: other.manager });
  for (const [naming, count] of Object.entries(other.namings) as [Naming, number][])
    group.namings[naming] = (group.namings[naming] ?? 0) + count;
  return group;
}
