import { riskOf, type Finding } from '../core/finding.ts';
import { sumHeld } from '../core/held.ts';
import { describeObject } from '../core/object.ts';
import type { Outcome } from '../core/outcome.ts';
import { listed } from '../core/prose.ts';
import type { Report, ReportedAction, ReportedFinding, ReportedRemedy } from '../core/report.ts';
import { shellCommand } from '../core/shell.ts';
import { isoTime } from '../core/time.ts';
import type { Assessment } from '../engine/assess.ts';
import type { Snapshot } from '../evidence/snapshot.ts';
import { firstVictims } from './wording/victims.ts';

const MOST_VICTIMS = 100;

export interface ReportDetails {
  command: string;
  /** The flags with which a later run would see what this one saw. */
  flags: string[];
  selector?: string;
  recording?: string;
  outcomes?: Outcome[];
  journal?: string;
  notes?: string[];
  stopped?: boolean;
}

const LISTED_BY_NAMESPACE = ['pods', 'jobs', 'cronjobs', 'node-pods'];

export function buildReport(assessment: Assessment, details: ReportDetails): Report {
  const { snapshot, excluded, rules } = assessment;
  const { outcomes = [] } = details;
  const titles = new Map(
    assessment.findings.map(({ id, rule, subject }) => [id, `${rule} ${describeObject(subject)}`]),
  );
  const { scopes, context, server, namespace } = snapshot.origin;
  const aside = assessment.countSetAside?.();
  const node = nodeOf(snapshot);
  const inspected = node !== undefined && (details.command === 'teardown' || snapshot.parts['node-pods'] !== undefined);
  return {
    schemaVersion: 1,
    command: details.command,
    observedAt: isoTime(snapshot.takenAt),
    recording: details.recording,
    stopped: details.stopped === true ? true : undefined,
    coverage: {
      ...{ scopes, context, server, namespace },
      selector: details.selector,
      node,
      nodes: { inspected: inspected ? 1 : 0, total: snapshot.parts.nodes?.length },
      rules,
      excluded: unlessZero(excluded.length + (aside?.excluded ?? 0)),
      young: unlessZero(aside?.young),
      filtered: unlessZero(aside?.filtered),
    },
    findings: assessment.findings.map((finding) => reportFinding(finding, details.flags, titles)),
    limits: assessment.limits,
    accounts: assessment.accounts?.length ? assessment.accounts : undefined,
    sources: snapshot.sources,
    actions: outcomes.map(reportAction),
    freed: outcomes.some(({ outcome }) => outcome === 'done') ? sumHeld(outcomes.map(({ freed }) => freed)) : undefined,
    journal: details.journal,
    notes: [...(details.notes ?? []), ...namespaceHint(assessment)],
  };
}

/** With its findings, and of its evidence only what `buildReport` reads. */
export function forReport(assessment: Assessment): Assessment {
  const { nodes, kubelet, 'node-pods': nodePods } = assessment.snapshot.parts;
  const snapshot = { ...assessment.snapshot, parts: { nodes, kubelet, 'node-pods': nodePods } };
  const aside = assessment.countSetAside?.();
  return { ...assessment, snapshot, countSetAside: aside && returning(aside) };
}

/** A closure that is made apart holds on to nothing else. */
function returning<Value>(value: Value): () => Value {
  return () => value;
}

function unlessZero(count = 0): number | undefined {
  return count > 0 ? count : undefined;
}

function namespaceHint({ snapshot, rules }: Assessment): string[] {
  const lacked = rules.flatMap(({ status, lacks = [] }) => (status === 'blind' ? lacks : []));
  const isRefused = snapshot.sources.some(
    ({ name, code }) => code === 'forbidden' && LISTED_BY_NAMESPACE.includes(name) && lacked.includes(name),
  );
  return isRefused && snapshot.origin.namespace === undefined
    ? ['With rights in some namespaces only, pass -n for each.']
    : [];
}

export function nodeOf({ parts }: Snapshot): string | undefined {
  return parts['node-pods']?.node ?? parts.kubelet?.nodeName;
}

function reportFinding(finding: Finding, flags: string[], titles: Map<string, string>): ReportedFinding {
  const { id, rule, severity, node, subject, summary, cause, evidence, held, outlook, prevention } = finding;
  const links = (words: string, ids?: string[]): string[] =>
    ids ? [`${words} ${listed(ids.map((each) => titles.get(each) ?? each))}`] : [];
  return {
    id,
    rule,
    severity,
    node,
    subject,
    summary,
    cause,
    evidence: [...links('it follows from', finding.causedBy), ...evidence, ...links('it leads to', finding.causes)],
    ...firstVictims(finding, MOST_VICTIMS),
    held,
    outlook,
    remedy: reportRemedy(finding, flags),
    prevention,
    causedBy: finding.causedBy,
    causes: finding.causes,
  };
}

function reportRemedy({ id, remedy }: Finding, flags: string[]): ReportedRemedy {
  const risk = riskOf(remedy);
  const disruptive = new Set(remedy.steps.filter((step) => step.risk === 'disruptive').map(({ action }) => action));
  const command = (allowed: Iterable<string>): string => {
    const allow = [...allowed].flatMap((action) => ['--allow', action]);
    return shellCommand('bilge', 'reclaim', ...flags, '--finding', id, ...allow, '--yes');
  };
  return {
    risk,
    summary: remedy.summary,
    command: risk === 'manual' ? undefined : command(risk === 'safe' ? [] : disruptive),
    further: remedy.further === undefined ? undefined : { summary: remedy.further, command: command(disruptive) },
    lines: remedy.lines,
    commands: remedy.commands?.length ? remedy.commands : undefined,
  };
}

/** It has no time, which is what tells this run's actions from past ones. */
function reportAction(done: Outcome): ReportedAction {
  const { finding, rule, action, target, risk, detail, outcome, reason, freed, remains, reading } = done;
  const { id, by, about, why, node, namespace = done.namespace, undoes } = done.stamp ?? {};
  const stamped = { id, by, rule, namespace, node, about, why, undoes };
  return { finding, action, target, risk, detail, outcome, reason, freed, remains, reading, ...stamped };
}
