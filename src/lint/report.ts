import type { LintFlags } from '../commands/options.ts';
import { isInNamespaces } from '../core/namespaces.ts';
import { describeObject } from '../core/object.ts';
import { counted } from '../core/prose.ts';
import type { Report, SourceStatus } from '../core/report.ts';
import type { Settings } from '../core/settings.ts';
import { isExcluded } from '../engine/assess.ts';
import { buildReport } from '../report/build.ts';
import type { Check } from './check.ts';
import { checks as allChecks } from './checks/index.ts';
import { bySeverity, reviewer, type Reviewed } from './review.ts';
import { IGNORE_ANNOTATION, type Change, type Reading, type Repair, type Spec } from './workload.ts';

export interface CheckChoices {
  settings: Settings;
  checks: Check[];
  hasLabels: (labels: Record<string, string>) => boolean;
  /** With a baseline: those that it has too. */
  known?: (reviewed: Reviewed[], reading: Reading) => Set<Reviewed | SourceStatus>;
}

/** Judges specs as they are read, and keeps only what it found. */
export class Tally {
  readonly #choices: CheckChoices;
  readonly #flags: LintFlags;
  /** Those that `-n` and `-l` choose, and the others. */
  readonly #chosen: Reviewed[] = [];
  readonly #others: Reviewed[] = [];
  readonly #reviewChosen: ReturnType<typeof reviewer>;
  readonly #reviewOther: ReturnType<typeof reviewer>;
  readonly #notes = new Set<string>();
  #workloads = 0;
  #lastObject: unknown;

  constructor(choices: CheckChoices, flags: LintFlags) {
    this.#choices = choices;
    this.#flags = flags;
    this.#reviewChosen = reviewer(choices.checks, choices.settings);
    this.#reviewOther = reviewer(choices.checks, choices.settings);
  }

  readonly add = (spec: Spec): void => {
    const { object } = spec;
    if (!this.#isChosen(spec)) {
      this.#others.push(...this.#reviewOther(spec));
      return;
    }
    if (object !== this.#lastObject) this.#workloads++;
    this.#lastObject = object;
    this.#chosen.push(...this.#reviewChosen(spec));
    for (const note of misspeltIgnores(spec)) this.#notes.add(note);
  };

  #isChosen({ subject: { namespace }, labels }: Pick<Spec, 'subject' | 'labels'>): boolean {
    // A manifest that names no namespace goes to whichever it is applied in.
    const isInNamespace = namespace === undefined || isInNamespaces(this.#flags.namespace, namespace);
    return isInNamespace && this.#choices.hasLabels(labels);
  }

  /** A repair is no check's, so a run that names checks or findings makes none. */
  #mayRepair(repair: Repair): boolean {
    const { finding, rule } = this.#flags;
    const isLeftOut = isExcluded(this.#choices.settings, { rule: '', subject: repair.subject });
    return !finding && !rule && !isLeftOut && this.#isChosen(repair);
  }

  /** The report, the findings that it shows, and the repairs that were asked for. */
  end(reading: Reading): { report: Report; shown: Reviewed[]; repairs: Change[] } {
    const { checks, settings } = this.#choices;
    const { namespace, selector, finding, allowEmpty } = this.#flags;
    const isHidden = (each: Reviewed): boolean => isExcluded(settings, each.finding);
    const isAskedFor = (each: Reviewed): boolean => finding?.includes(each.finding.id) ?? true;
    const [found = [], others = []] = [this.#chosen, this.#others].map((all) => all.filter((each) => !each.isIgnored));
    const known = this.#choices.known?.([...found, ...others], reading);
    const isNew = (each: Reviewed | SourceStatus): boolean => known?.has(each) !== true;

    const selected = found.filter(isAskedFor);
    const shown = bySeverity(selected.filter((each) => !isHidden(each) && isNew(each)));
    const filtered = [...found.filter((each) => !isAskedFor(each)), ...others].filter(
      (each) => !isHidden(each) && isNew(each),
    );
    const sources = reading.sources.filter(isNew);
    const ignored = this.#chosen.length - found.length;
    const report = buildReport(
      {
        snapshot: {
          takenAt: Date.now(),
          origin: { scopes: reading.cluster ? ['cluster'] : [], ...reading.cluster, namespace },
          sources,
          parts: {},
        },
        findings: shown.map((each) => each.finding),
        excluded: selected.filter(isHidden).map((each) => each.finding),
        countSetAside: () => ({ filtered: filtered.length, young: 0, excluded: 0 }),
        limits: [],
        spared: [],
        rules: checks.map(({ id }) =>
          this.#workloads > 0 ? { id, status: 'ran' } : { id, status: 'idle', lacks: ['workload'] },
        ),
      },
      {
        command: 'lint',
        flags: [],
        selector,
        notes: [
          ...reading.notes,
          ...this.#notes,
          ...(ignored > 0 ? [`The ${IGNORE_ANNOTATION} annotation hides ${counted(ignored, 'finding')}.`] : []),
        ],
      },
    );
    const hidden = selected.filter((each) => !isHidden(each)).length - shown.length;
    const linted = {
      files: reading.files,
      workloads: this.#workloads,
      skipped: reading.skipped,
      ignored: ignored || undefined,
      known: known && hidden + reading.sources.length - sources.length,
      mayBeEmpty: allowEmpty,
    };
    const repairs = sources
      .flatMap((source) => reading.repairs?.get(source) ?? [])
      .filter((repair) => this.#mayRepair(repair))
      .map(({ change }) => change);
    return { report: { ...report, coverage: { ...report.coverage, linted } }, shown, repairs };
  }
}

function misspeltIgnores({ ignored, subject }: Spec): string[] {
  return ignored
    .filter((id) => !allChecks.some((check) => check.id === id))
    .map((id) => `${describeObject(subject)} has ${id} in ${IGNORE_ANNOTATION}, and there is no such check.`);
}
