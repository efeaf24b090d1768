import type { LintFlags } from '../commands/options.ts';
import { print } from '../commands/publish.ts';
import { noCredentials } from '../commands/scopes.ts';
import { enabled, parseSelector, requireFindingIds, settingsOf } from '../commands/selection.ts';
import { InputError } from '../core/errors.ts';
import { pathToBytes } from '../core/path-bytes.ts';
import type { Report } from '../core/report.ts';
import { onFile } from '../platform/own-files/index.ts';
import { plainText } from '../report/plain-text.ts';
import { withProgress } from '../report/progress.ts';
import { checks as allChecks } from './checks/index.ts';
import { Tally, type CheckChoices } from './report.ts';
import type { Reading, Spec } from './workload.ts';

export async function lint(paths: string[], flags: LintFlags): Promise<number> {
  requireOneInput(paths, flags);
  await requireFixable(paths, flags);
  const choices = await chooseChecks(flags);
  const stop =
    flags.timeout === undefined ? undefined : AbortSignal.timeout(Math.min(Math.ceil(flags.timeout), 2 ** 31 - 1));
  if (!flags.live) return print(await lintFiles(paths, flags, choices, stop), flags, choices.settings);

  const tally = new Tally(choices, flags);
  return print(tally.end(await readCluster(flags, tally.add, stop)).report, flags, choices.settings);
}

async function lintFiles(
  paths: string[],
  flags: LintFlags,
  choices: CheckChoices,
  stop?: AbortSignal,
): Promise<Report> {
  const { readFiles } = await import('./input/files.ts');
  const tally = new Tally(choices, flags);
  const reading = await withProgress((progress) => readFiles(paths, tally.add, { ...flags, stop, progress }));
  const { report, shown, repairs } = tally.end(reading);
  if (!flags.fix) return report;

  const { actions, diff } = await (await import('./fix/index.ts')).fixFiles(shown, repairs, reading.digests, flags);
  if (diff !== '') {
    showDiff(diff, flags);
    return { ...report, actions, notes: [...report.notes, 'Nothing was changed. Add --yes to edit the files.'] };
  }
  // What is left is read from the files, and not worked out.
  const hasEdited = actions.some(({ outcome }) => outcome === 'done');
  return { ...(hasEdited ? await lintFiles(paths, { ...flags, fix: false }, choices, stop) : report), actions };
}

/** Before the table, where `git apply` finds it. A format for programs has standard output to itself. */
function showDiff(diff: string, { output }: LintFlags): void {
  const stream = output === 'table' ? process.stdout : process.stderr;
  stream.write(stream.isTTY ? `${diff.replace(/[^\t\n]+/g, plainText)}\n` : pathToBytes(`${diff}\n`));
}

function requireOneInput(
  paths: string[],
  { live = false, config, baseline, context, kubeconfig, as }: LintFlags,
): void {
  if (live && paths.length > 0) throw new InputError('give either paths or --live, not both');
  if (!live && paths.length === 0)
    throw new InputError('name a file or folder to lint, or - for standard input, or pass --live for the cluster');
  if (!live && (context ?? kubeconfig) !== undefined) throw new InputError('--context and --kubeconfig need --live');
  if (!live && as !== undefined) throw new InputError('--as needs --live');
  if ([config, baseline, paths.find((path) => path === '-')].filter((path) => path === '-').length > 1)
    throw new InputError('standard input can hold only one of the config, the baseline and the manifests');
}

async function requireFixable(paths: string[], { fix, yes, allow, live }: LintFlags): Promise<void> {
  if (!fix) {
    if (yes ?? allow) throw new InputError('--yes and --allow go only with --fix');
    return;
  }
  const ids = ['disruptive', ...allChecks.map(({ id }) => id)];
  const unknown = allow?.find((id) => !ids.includes(id));
  if (unknown !== undefined) throw new InputError(`--allow ${unknown} names no check; choose from ${ids.join(', ')}`);
  if (live) throw new InputError('--fix edits files, and does not go with --live');
  for (const path of paths) {
    const kind = path === '-' ? 'pipe' : await onFile('kind', path).catch(() => 'file');
    if (kind !== 'file' && kind !== 'folder') throw new InputError(`--fix edits files, and ${path} is not one`);
  }
}

async function readCluster(flags: LintFlags, take: (spec: Spec) => void, signal?: AbortSignal): Promise<Reading> {
  const { connect } = await import('../platform/kube/connect.ts');
  const { readLive } = await import('./input/live.ts');
  const { namespace, selector } = flags;
  const api = await connect({ ...flags, env: process.env });
  if (!api) throw noCredentials();
  return withProgress((progress) => readLive(api, { namespace, selector, signal, progress }, take)).finally(() =>
    api.close(),
  );
}

async function chooseChecks(flags: LintFlags): Promise<CheckChoices> {
  const settings = await settingsOf(flags);
  const checks = enabled('check', allChecks, flags, settings);
  if (checks.length === 0) throw new InputError('every check is turned off; see --rule, --skip-rule and the config');
  requireFindingIds(flags, 'lint');
  const hasLabels = flags.selector === undefined ? () => true : parseSelector(flags.selector);
  if (flags.baseline === undefined) return { settings, checks, hasLabels };

  const { loadBaseline, knownFindings, knownFaults } = await import('./baseline.ts');
  const baseline = await loadBaseline(flags.baseline);
  return {
    settings,
    checks,
    hasLabels,
    known: (reviewed, { sources, realPaths }) =>
      new Set([...knownFindings(baseline, reviewed, realPaths), ...knownFaults(baseline, sources)]),
  };
}
