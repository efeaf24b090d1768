// The one judgement of a report. The Result line, the exit status, the metrics and the page's banner all come from it.
import { EXIT } from '../core/exit.ts';
import { isAtLeast, SEVERITIES, type Severity } from '../core/finding.ts';
import { describeNamespaces } from '../core/namespaces.ts';
import { counted, formatCount, listed } from '../core/prose.ts';
import type { Report, ReportedVerdict, SourceStatus } from '../core/report.ts';
import { DEFAULT_SETTINGS } from '../core/settings.ts';
import { accountDoubts, summariseAccounts } from './wording/accounts.ts';
import { ownActions } from './wording/actions.ts';
import { fleetGaps } from './wording/fleet.ts';
import { isAboutActions, judgeActions } from './wording/history.ts';

export interface Verdict extends ReportedVerdict {
  /** Why finding nothing is no all-clear. One is enough for `unknown`, unless something was found. */
  doubts: string[];
  /** The worst finding's severity. With none, `good` only if nothing is in doubt, unseen or too young to judge. */
  tone: Severity | 'good' | 'caution';
}

export function verdictOf(report: Report, failOn = report.verdict?.failOn ?? DEFAULT_SETTINGS.failOn): Verdict {
  if (report.command === 'why') return verdictOfAccounts(report, failOn);
  if (isAboutActions(report)) {
    const judged = judgeActions(report);
    return { ...judged, failOn, tone: judged.status === 'clean' ? 'good' : 'caution' };
  }
  const worst = SEVERITIES.findLast((severity) => report.findings.some((finding) => finding.severity === severity));
  const failedSteps = countFailedSteps(report);
  const doubts = doubtsOf(report);
  const gaps = gapsOf(report);
  const isFound = failedSteps > 0 || (worst !== undefined && isAtLeast(worst, failOn));
  const unlessFound = doubts.length > 0 ? 'unknown' : 'clean';
  const isWhole = failedSteps + doubts.length + gaps.length + (report.coverage.young ?? 0) === 0;
  return {
    status: isFound ? 'found' : unlessFound,
    failOn,
    summary: summaryOf(report, failedSteps, doubts, [...setAsideOf(report), ...gaps]),
    doubts,
    tone: worst ?? (isWhole ? 'good' : 'caution'),
  };
}

/** `why` judges nothing: it is clean when it has counted all that it was asked to, however full that is. */
function verdictOfAccounts(report: Report, failOn: Severity): Verdict {
  const doubts = [...(report.stopped === true ? ['the run was stopped early'] : []), ...accountDoubts(report)];
  const unsure = doubts.length > 0 ? [`could not tell all: ${listed(doubts, Infinity)}`] : [];
  return {
    status: doubts.length > 0 ? 'unknown' : 'clean',
    failOn,
    summary: [...summariseAccounts(report), ...unsure, ...sourceGapsOf(report.sources)].join('; '),
    doubts,
    tone: doubts.length > 0 ? 'caution' : 'info',
  };
}

export function exitStatusOf(report: Report, failOn: Severity): number {
  return EXIT[verdictOf(report, failOn).status];
}

/** The report as it is published, with its verdict in it for those who read it as data. */
export function withVerdict(report: Report, failOn: Severity): Report {
  const { status, summary } = verdictOf(report, failOn);
  return { ...report, verdict: { status, failOn, summary } };
}

/** relieve is judged by its targets alone: what failed on the way to one that was measured as met is no miss. */
function isJudgedByTargets({ command }: Report): boolean {
  return command === 'relieve';
}

function countFailedSteps(report: Report): number {
  if (isJudgedByTargets(report)) return 0;
  const last = new Map(ownActions(report).map(({ action, target, outcome }) => [`${action} ${target}`, outcome]));
  return [...last.values()].filter((outcome) => outcome === 'failed').length;
}

function doubtsOf(report: Report): string[] {
  const { rules, onlyFindings = [], linted } = report.coverage;
  const blind = rules.filter(({ status }) => status === 'blind').length;
  const hasRun =
    rules.some(({ status }) => status === 'ran') || hasNothingToFind(report) || linted?.mayBeEmpty === true;
  const faults = isJudgedByTargets(report) ? [] : [...new Set(rules.flatMap(({ faults = [] }) => faults))];
  const failed = linted ? report.sources.filter(({ status }) => status === 'failed') : [];
  const unread = new Set(failed.map(({ name }) => name));
  // A finding that this run cleared is known by its actions.
  const known = new Set([...report.findings.map(({ id }) => id), ...ownActions(report).map(({ finding }) => finding)]);
  const unknown = onlyFindings.filter((id) => !known.has(id));
  return [
    report.stopped === true && 'the run was stopped early',
    !hasRun && 'no rule ran',
    hasRun && blind > 0 && `${counted(blind, 'rule')} did not run`,
    faults.length + unread.size > 0 && `${listed([...faults, ...unread])} could not be read`,
    unknown.length > 0 && `there is no finding ${listed(unknown)} here now`,
    ...fleetGaps(report),
  ].filter((doubt) => doubt !== false);
}

/** The Result line. `remarks` are what was set aside, and what was not seen. */
function summaryOf(report: Report, failedSteps: number, doubts: string[], remarks: string[]): string {
  const lead = [
    ...(report.findings.length > 0 ? [countFindings(report)] : []),
    ...(failedSteps > 0 ? [`${counted(failedSteps, 'action')} failed`] : []),
  ];
  if (doubts.length > 0)
    lead.push(`${lead.length > 0 ? 'there may be more' : 'could not tell'}: ${listed(doubts, Infinity)}`);
  return [...(lead.length > 0 ? lead : [allClear(report)]), ...remarks].join('; ');
}

/** What was seen, or could have been, and is not shown: each with the way to see it. */
function setAsideOf({ coverage, command }: Report): string[] {
  const { young = 0, filtered = 0, excluded = 0, omitted = 0, linted } = coverage;
  const { onlyFindings, onlyRules, rulesOff = [], selector, namespace, scopes, unreported } = coverage;
  const filters = [onlyFindings && '--finding', selector && '-l', namespace && '-n'].filter(
    (flag) => typeof flag === 'string',
  );
  const { ignored = 0, known = 0 } = linted ?? {};
  const noun = command === 'lint' ? 'check' : 'rule';
  return [
    young > 0 &&
      `${formatCount(young)} too young to judge (see --min-age 0s${unreported ? ", and for a node's --node NAME" : ''})`,
    filtered > 0 && `${counted(filtered, 'other finding')} not shown (leave out ${listed(filters)})`,
    excluded > 0 && `the config's exclusions hide ${formatCount(excluded)} (leave out --config)`,
    ignored > 0 && `annotations hide ${formatCount(ignored)}`,
    known > 0 && `the baseline hides ${formatCount(known)} (leave out --baseline)`,
    omitted > 0 && `${formatCount(omitted)} omitted from reports (see --node NAME)`,
    namespace !== undefined && `${describeNamespaces(namespace)} only`,
    selector !== undefined && `labels ${selector} only`,
    ['scan', 'reclaim'].includes(command) && !scopes.includes('cluster') && "the cluster's objects not scanned",
    onlyRules !== undefined && `only ${listed(onlyRules)} asked for (leave out --rule)`,
    rulesOff.length > 0 && `${counted(rulesOff.length, noun)} turned off (see --rule ${rulesOff[0] ?? ''})`,
  ].filter((remark) => remark !== false);
}

/** What could not be seen, for a reason that is no fault and will not pass by itself. */
function gapsOf({ coverage, sources }: Report): string[] {
  const { rules, nodes, scopes, unreported, linted } = coverage;
  const skipped = rules.filter(({ status }) => status === 'skipped').map(({ id }) => id);
  // A report that is stale or missing is a doubt, and is named as one.
  const excused = unreported?.filter(({ status }) => status === 'joining' || status === 'untargeted');
  const uninspected = excused?.length ?? (nodes.total ?? 0) - nodes.inspected;
  const closed = excused?.filter(({ nodeType }) => nodeType).length ?? 0;
  const hasNoNode = !linted && scopes.includes('cluster') && nodes.total === undefined && nodes.inspected === 0;
  return [
    skipped.length > 0 && `${listed(skipped)} did not run`,
    ...(linted ? [] : sourceGapsOf(sources)),
    uninspected > closed && `${counted(uninspected - closed, 'node')} not inspected (see --node NAME)`,
    closed > 0 && `${counted(closed, 'node')} not inspected (bilge cannot run there)`,
    uninspected <= 0 && hasNoNode && 'no node inspected (see --node NAME)',
    linted?.skipped !== undefined &&
      `${counted(linted.skipped, 'template or patch', 'templates or patches')} not checked`,
  ].filter((gap) => gap !== false);
}

function sourceGapsOf(sources: SourceStatus[]): string[] {
  const names = (wanted: (source: SourceStatus) => boolean): string[] => sources.filter(wanted).map(({ name }) => name);
  const forbidden = names(({ status, code }) => status === 'failed' && code === 'forbidden');
  const unavailable = names(({ status, code }) => status === 'failed' && code === 'unavailable');
  const partial = names(({ status, code, detail }) => status === 'ok' && detail !== undefined && code !== 'error');
  return [
    forbidden.length > 0 && `not allowed to read ${listed(forbidden, 5)}`,
    unavailable.length > 0 && `${listed(unavailable, 5)} not available`,
    partial.length > 0 && `${listed(partial)} read in part`,
  ].filter((gap) => gap !== false);
}

/** All that the rules look at is known not to be there. To lint or a daemon, that means that it is in the wrong place. */
function hasNothingToFind({ command, coverage: { rules, namespace } }: Report): boolean {
  // With -n, a rule of the whole cluster is idle because it did not look.
  const isIdle = namespace === undefined && rules.length > 0 && rules.every(({ status }) => status === 'idle');
  return isIdle && ['scan', 'reclaim', 'teardown'].includes(command);
}

function countFindings(report: Report): string {
  const { findings } = report;
  const counts = SEVERITIES.toReversed().flatMap((severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count > 0 ? `${formatCount(count)} ${severity}` : [];
  });
  return `${counted(findings.length, 'finding')}${hasActed(report) ? ' left' : ''}: ${counts.join(', ')}`;
}

/** "No leaks" is never said beside a finding that is merely out of sight, or a manifest that was passed over. */
function allClear(report: Report): string {
  const { filtered = 0, linted } = report.coverage;
  if (hasNothingToFind(report)) {
    return report.command === 'teardown'
      ? 'Kubernetes was not found on this machine, so there is nothing to tear down'
      : 'nothing to find: what the chosen rules look at is not here';
  }
  const state = hasActed(report) ? 'left' : 'found';
  if (linted?.workloads === 0) return 'no workload to check';
  if (linted?.known) return 'nothing new since the baseline';
  if (filtered > 0) return `nothing ${state} of what was asked for`;
  return linted?.skipped === undefined ? `no leaks ${state} in what was covered` : 'nothing found in what was checked';
}

function hasActed(report: Report): boolean {
  return ownActions(report).some(({ outcome }) => outcome === 'done');
}
