// What `--from` and `--demo` have in place of an inspection. Nothing here reaches a cluster or looks at this machine.
import { InputError } from '../../core/errors.ts';
import { describeNamespaces, isInNamespaces, namespacesIn } from '../../core/namespaces.ts';
import { describeObject } from '../../core/object.ts';
import { listed } from '../../core/prose.ts';
import type { Scope, SourceStatus } from '../../core/report.ts';
import type { Settings } from '../../core/settings.ts';
import { isoTime } from '../../core/time.ts';
import { assess, type Assessment } from '../../engine/assess.ts';
import { goneSince, withGrowth } from '../../engine/forecast/growth.ts';
import { ONLY_FOR_ACCOUNTS } from '../../evidence/ledgers/index.ts';
import { hasPart, type Snapshot } from '../../evidence/snapshot.ts';
import type { Source } from '../../evidence/source.ts';
import { sourcesOf, type Rule } from '../../leaks/define.ts';
import { withProgress } from '../../report/progress.ts';
import { choose, type Choices } from '../choices.ts';
import { damaged } from '../config/snapshot-file.ts';
import type { LookingFlags } from '../options.ts';
import { snapshotOfDump } from './dump-snapshot.ts';
import { Dump } from './dump.ts';
import { nameOf, readSaved, type SnapshotFile } from './files.ts';
import { openSnapshots, type OpenedSnapshot } from './snapshots.ts';

interface SavedAssessment<Flags> {
  assessment: Assessment;
  /** Those given, and the `-n` that a snapshot was taken with. */
  flags: Flags;
  settings: Settings;
  recording: string;
  notes: string[];
}

export async function assessSaved<Flags extends LookingFlags>(
  paths: string[],
  flags: Flags,
): Promise<SavedAssessment<Flags>> {
  if (paths.filter((path) => path === '-').length > 1) throw new InputError('standard input can be read only once');
  const choices = await choose(flags);
  const dump = new Dump();
  try {
    const { snapshots: files, unread, notes } = await readSaved(paths, dump);
    if (files.length > 0 && dump.shelves.size > 0)
      throw new InputError('--from takes either snapshots or what kubectl printed, not both');
    if (files.length > 0) return await assessSnapshots(files, flags);

    const names = listed(paths.map(nameOf));
    if (dump.newestTime === 0) throw new InputError(`there are no Pods, Jobs, CronJobs or Nodes in ${names}`);
    const rules = rulesFor(scopesOf(['cluster'], flags, 'a dump'), choices);
    const snapshot = await withProgress((progress) =>
      snapshotOfDump(dump, sourcesOf(rules), flags.namespace, progress),
    );
    let assessment: Assessment;
    try {
      assessment = assess(snapshot, rules, choices.settings, choices.isSelected);
    } catch (error) {
      throw damaged(names, 'an object in it is not as a cluster gives it', error);
    }
    return {
      assessment: withUnread(assessment, unread),
      flags,
      settings: choices.settings,
      recording: `kubectl's output in ${names}`,
      notes: ['Ages count up to the newest time in the dump, which may be earlier than when it was made.', ...notes],
    };
  } finally {
    dump.close();
  }
}

/** Any rule may have missed something in a file that could not be read. */
function withUnread(assessment: Assessment, unread: SourceStatus[]): Assessment {
  if (unread.length === 0) return assessment;
  const { snapshot, rules } = assessment;
  const names = unread.map(({ name }) => name);
  return {
    ...assessment,
    snapshot: { ...snapshot, sources: [...snapshot.sources, ...unread] },
    rules: rules.map((rule) =>
      rule.status === 'ran' ? { ...rule, faults: [...(rule.faults ?? []), ...names] } : rule,
    ),
  };
}

export async function assessSnapshots<Flags extends LookingFlags>(
  files: SnapshotFile[],
  given: Flags,
): Promise<SavedAssessment<Flags>> {
  const { later, earlier } = openSnapshots(files);
  const { origin } = later.snapshot;
  const flags = { ...given, namespace: given.namespace ?? origin.namespace };
  requireNamespaces(later.name, later.snapshot, flags.namespace);
  const choices = await choose(flags);
  const scopes = scopesOf(origin.scopes, flags, later.name);
  const rules = rulesFor(scopes, choices);

  function judge({ name, snapshot }: OpenedSnapshot): Assessment {
    const narrowed = { ...snapshot.origin, scopes, namespace: flags.namespace };
    try {
      const seen = { ...snapshot, origin: narrowed, sources: statusesOf(snapshot, sourcesOf(rules)) };
      return assess(seen, rules, choices.settings, choices.isSelected);
    } catch (error) {
      throw damaged(name, 'its evidence is not as bilge saves it', error);
    }
  }

  const assessment = judge(later);
  const result = { assessment, flags, settings: choices.settings, recording: `the snapshot ${later.name}`, notes: [] };
  if (!earlier) return result;
  const before = judge(earlier);
  const gone = goneSince(before, assessment).map(({ rule, subject }) => `${rule} of ${describeObject(subject)}`);
  const notes = [
    `Growth is since ${earlier.name}, taken ${isoTime(earlier.snapshot.takenAt)}.`,
    ...(gone.length > 0 ? [`Gone since then: ${listed(gone, 10)}.`] : []),
  ];
  return { ...result, assessment: withGrowth(before, assessment), notes };
}

/** A namespace that the snapshot never saw would read as an all-clear. */
function requireNamespaces(name: string, { origin, parts }: Snapshot, choice: string | undefined): void {
  for (const namespace of namespacesIn(choice)) {
    if (origin.namespace !== undefined && !isInNamespaces(origin.namespace, namespace))
      throw new InputError(`${name} holds ${describeNamespaces(origin.namespace)} only`);
    if (parts.namespaces?.every((each) => each.name !== namespace))
      throw new InputError(`there is no namespace ${namespace} in ${name}`);
  }
}

function scopesOf(saved: Scope[], { scope = 'all' }: LookingFlags, what: string): Scope[] {
  if (scope === 'all') return saved;
  if (!saved.includes(scope)) throw new InputError(`${what} holds nothing for --scope ${scope}`);
  return [scope];
}

function rulesFor(scopes: Scope[], { rules }: Choices): Rule[] {
  const inScope = rules.filter(({ scope }) => scopes.includes(scope));
  if (inScope.length > 0) return inScope;
  throw new InputError(`none of the chosen rules looks at the ${scopes.join(' or ')}, which is all that was saved`);
}

/** A part that a rule asks for and the snapshot lacks, as one from an older release may, is unknown. */
function statusesOf({ sources, parts }: Snapshot, wanted: Source[]): SourceStatus[] {
  const isExplained = (name: string): boolean => sources.some((each) => each.name === name && each.status !== 'ok');
  const isOnlyForWhy = (name: string): boolean =>
    ONLY_FOR_ACCOUNTS.some((each) => each.name === name) && !wanted.some((each) => each.name === name);
  const missing: string[] = wanted
    .map(({ name }) => name)
    .filter((name) => !hasPart({ parts }, name) && !isExplained(name));
  return [
    ...sources.filter(({ name }) => !missing.includes(name) && !isOnlyForWhy(name)),
    ...missing.map((name) => ({
      name,
      status: 'failed' as const,
      code: 'unavailable' as const,
      detail: 'the snapshot does not have this',
    })),
  ];
}
