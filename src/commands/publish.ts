import { formatDuration, parseDuration } from '../core/duration.ts';
import type { Report } from '../core/report.ts';
import type { Settings } from '../core/settings.ts';
import { shellCommand } from '../core/shell.ts';
import type { Assessment } from '../engine/assess.ts';
import { buildReport, type ReportDetails } from '../report/build.ts';
import { render } from '../report/render.ts';
import { terminalOf } from '../report/table.ts';
import { exitStatusOf, withVerdict } from '../report/verdict.ts';
import { withIdentity } from './identity.ts';
import type { LookingFlags } from './options.ts';

type Details = Omit<ReportDetails, 'flags' | 'selector'>;

/** Prints the report, and returns the exit status. */
export function publish(
  assessment: Assessment,
  details: Details,
  flags: LookingFlags,
  settings: Settings,
): Promise<number> {
  return print(reportOf(assessment, details, flags), flags, settings);
}

export function reportOf(assessment: Assessment, details: Details, flags: LookingFlags): Report {
  const { context } = assessment.snapshot.origin;
  const carried = flags.caller?.order.carriedFlags ?? carriedFlags(flags, context);
  const report = buildReport(assessment, { ...details, selector: flags.selector, flags: carried });
  // With --node, the operator's own bilge aims it.
  return flags.caller ? report : aimed(report, flags, context);
}

/** Returns the exit status. */
export async function print(given: Report, flags: LookingFlags, settings: Settings): Promise<number> {
  const report = withVerdict(withIdentity(withChoices(given, flags, settings), flags), settings.failOn);
  if (flags.caller) flags.caller.report = report;
  else process.stdout.write(await render(report, flags.output, terminalOf(process.stdout, process.env)));
  return exitStatusOf(report, settings.failOn);
}

/** Records how the operator narrowed the run. The rules of relieve and teardown that give the verdict cannot be. */
export function withChoices(
  report: Report,
  { finding, rule, skipRule = [] }: LookingFlags,
  settings: Settings,
): Report {
  if (['relieve', 'teardown'].includes(report.command)) return report;
  const disabled = Object.keys(settings.rules).filter((id) => settings.rules[id]?.enabled === false);
  const off = [...new Set([...(report.coverage.rulesOff ?? []), ...skipRule, ...(rule ? [] : disabled)])];
  const rulesOff = off.length > 0 ? off : undefined;
  return { ...report, coverage: { ...report.coverage, onlyFindings: finding, onlyRules: rule, rulesOff } };
}

/**
 * The context is always named: the current one may have changed by the time that the command is pasted. `print` adds
 * whom to act as.
 */
export function carriedFlags(flags: LookingFlags, context: string | undefined): string[] {
  const values = {
    '--kubeconfig': flags.kubeconfig,
    '--context': context,
    '--node': flags.node,
    '--agent-namespace': flags.agentNamespace,
    '--image': flags.image,
    '-n': flags.namespaceSelector === undefined ? flags.namespace : undefined,
    '--namespace-selector': flags.namespaceSelector,
    '--scope': flags.scope,
    '--config': flags.config,
    '--min-age': flags.minAge === undefined ? undefined : exactly(flags.minAge),
    '--node-name': flags.nodeName,
    '--kubelet-root': flags.kubeletRoot,
    '--runtime-endpoint': flags.runtimeEndpoint,
  };
  return Object.entries(values).flatMap(([flag, value]) => (value === undefined ? [] : [flag, value]));
}

function exactly(milliseconds: number): string {
  const rounded = formatDuration(milliseconds).replace(' ', '');
  return parseDuration(rounded) === milliseconds ? rounded : `${milliseconds}ms`;
}

/**
 * The report, with advice that runs against the same cluster and node when it is pasted. A rule knows the context that
 * was read, but not the flags with which the operator reached it.
 */
export function aimed(report: Report, flags: LookingFlags, context: string | undefined): Report {
  const { kubeconfig } = flags;
  const relieve = carriedFlags(
    { ...flags, namespace: undefined, namespaceSelector: undefined, scope: undefined },
    context,
  );
  const kubectl = shellCommand('kubectl', ...(kubeconfig === undefined ? [] : ['--kubeconfig', kubeconfig]));
  const aim = (command: string): string =>
    command
      .replace(/^kubectl(?= )/, () => kubectl)
      .replace(/^bilge relieve\b/, () => shellCommand('bilge', 'relieve', ...relieve));
  return {
    ...report,
    findings: report.findings.map((finding) => ({
      ...finding,
      remedy: { ...finding.remedy, commands: finding.remedy.commands?.map(aim) },
    })),
    notes: report.notes.map((note) => note.replace(/`([^`]*)`/g, (_, command: string) => `\`${aim(command)}\``)),
  };
}
