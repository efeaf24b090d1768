import { formatDuration, parseDuration } from '../model/duration.ts';
import type { Report } from '../model/report.ts';
import type { Settings } from '../model/settings.ts';
import { buildReport, type ReportDetails } from '../report/build.ts';
import { exitStatusOf } from '../report/exit-status.ts';
import { render } from '../report/render.ts';
import { terminalOf } from '../report/terminal.ts';
import type { Assessment } from '../rules/assess.ts';
import type { LookingFlags } from './flags.ts';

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
  const carried = flags.caller?.order.carriedFlags ?? carriedFlags(flags, assessment.snapshot.origin.context);
  return buildReport(assessment, { ...details, selector: flags.selector, flags: carried });
}

/** Returns the exit status. */
export async function print(report: Report, { output, caller }: LookingFlags, { failOn }: Settings): Promise<number> {
  if (caller) caller.report = report;
  else process.stdout.write(await render(report, output, terminalOf(process.stdout, process.env)));
  return exitStatusOf(report, failOn);
}

/** The context is always named: the current one may have changed by the time that the command is pasted. */
export function carriedFlags(flags: LookingFlags, context: string | undefined): string[] {
  const values = {
    '--kubeconfig': flags.kubeconfig,
    '--context': context,
    '--node': flags.node,
    '--agent-namespace': flags.agentNamespace,
    '--image': flags.image,
    '-n': flags.namespace,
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
  return parseDuration(rounded) === milliseconds ? rounded : `${String(milliseconds)}ms`;
}
