import type { LintFlags, LookingFlags } from '../commands/options.ts';
import { print } from '../commands/publish.ts';
import { noCredentials } from '../commands/scopes.ts';
import { enabled, parseSelector, requireFindingIds, settingsOf } from '../commands/selection.ts';
import { InputError } from '../core/errors.ts';
import { isInNamespaces } from '../core/namespaces.ts';
import { describeObject } from '../core/object.ts';
import { counted } from '../core/prose.ts';
import type { Report } from '../core/report.ts';
import type { Settings } from '../core/settings.ts';
import { isExcluded } from '../engine/assess.ts';
import { buildReport } from '../report/build.ts';
import type { Check } from './check.ts';
import { checks as allChecks } from './checks/index.ts';
import { review } from './review.ts';
import { IGNORE_ANNOTATION, type Reading, type Spec } from './workload.ts';

interface CheckChoices {
  settings: Settings;
  checks: Check[];
  hasLabels: (labels: Record<string, string>) => boolean;
}

export async function lint(paths: string[], flags: LintFlags): Promise<number> {
  requireOneInput(paths, flags);
  const choices = await chooseChecks(flags);
  const stop =
    flags.timeout === undefined ? undefined : AbortSignal.timeout(Math.min(Math.ceil(flags.timeout), 2 ** 31 - 1));
  const reading = flags.live
    ? await readCluster(flags, stop)
    : await (await import('./input/files.ts')).readFiles(paths, stop);

  return print(reportOn(reading, choices, flags), flags, choices.settings);
}

function requireOneInput(paths: string[], { live = false, config, context, kubeconfig, as }: LintFlags): void {
  if (live && paths.length > 0) throw new InputError('give either paths or --live, not both');
  if (!live && paths.length === 0)
    throw new InputError('name a file or folder to lint, or - for standard input, or pass --live for the cluster');
  if (!live && (context ?? kubeconfig) !== undefined) throw new InputError('--context and --kubeconfig need --live');
  if (!live && as !== undefined) throw new InputError('--as needs --live');
  if (config === '-' && paths.includes('-'))
    throw new InputError('standard input cannot hold both the config and the manifests');
}

async function readCluster(flags: LintFlags, signal?: AbortSignal): Promise<Reading> {
  const { connect } = await import('../platform/kube/connect.ts');
  const { readLive } = await import('./input/live.ts');
  const { namespace, selector } = flags;
  const api = await connect({ ...flags, env: process.env });
  if (!api) throw noCredentials();
  return readLive(api, { namespace, selector, signal }).finally(() => api.close());
}

function reportOn(reading: Reading, choices: CheckChoices, { namespace, selector, finding }: LintFlags): Report {
  const { checks, settings, hasLabels } = choices;
  // A manifest that names no namespace goes to whichever it is applied in.
  const isChosen = ({ subject, labels }: Spec): boolean =>
    (subject.namespace === undefined || isInNamespaces(namespace, subject.namespace)) && hasLabels(labels);
  const specs = reading.specs.filter(isChosen);
  const others = reading.specs.filter((spec) => !isChosen(spec));
  const { findings, ignored } = review(specs, checks, settings);
  const selected = findings.filter(({ id }) => finding?.includes(id) ?? true);
  const filtered = [
    ...findings.filter(({ id }) => finding?.includes(id) === false),
    ...review(others, checks, settings).findings,
  ].filter((each) => !isExcluded(settings, each)).length;
  const report = buildReport(
    {
      snapshot: {
        takenAt: Date.now(),
        origin: { scopes: reading.cluster ? ['cluster'] : [], ...reading.cluster, namespace },
        sources: reading.sources,
        parts: {},
      },
      findings: selected.filter((each) => !isExcluded(settings, each)),
      excluded: selected.filter((each) => isExcluded(settings, each)),
      countSetAside: () => ({ filtered, young: 0, excluded: 0 }),
      limits: [],
      spared: [],
      rules: checks.map(({ id }) =>
        specs.length > 0 ? { id, status: 'ran' } : { id, status: 'idle', lacks: ['workload'] },
      ),
    },
    {
      command: 'lint',
      flags: [],
      selector,
      notes: [
        ...reading.notes,
        ...specs.flatMap(misspeltIgnores),
        ...(ignored > 0 ? [`The ${IGNORE_ANNOTATION} annotation hides ${counted(ignored, 'finding')}.`] : []),
      ],
    },
  );
  const linted = {
    files: reading.files,
    workloads: specs.length,
    skipped: reading.skipped,
    ignored: ignored > 0 ? ignored : undefined,
  };
  return { ...report, coverage: { ...report.coverage, linted } };
}

function misspeltIgnores({ ignored, subject }: Spec): string[] {
  return [...new Set(ignored)]
    .filter((id) => !allChecks.some((check) => check.id === id))
    .map((id) => `${describeObject(subject)} has ${id} in ${IGNORE_ANNOTATION}, and there is no such check.`);
}

async function chooseChecks(flags: LookingFlags): Promise<CheckChoices> {
  const settings = await settingsOf(flags);
  const checks = enabled('check', allChecks, flags, settings);
  if (checks.length === 0) throw new InputError('every check is turned off; see --rule, --skip-rule and the config');
  requireFindingIds(flags, 'lint');
  return { settings, checks, hasLabels: flags.selector === undefined ? () => true : parseSelector(flags.selector) };
}
