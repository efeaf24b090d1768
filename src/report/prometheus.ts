import { groupBy } from '../core/collections.ts';
import { SEVERITIES, type Limit } from '../core/finding.ts';
import { sumHeld, UNITS, type Unit } from '../core/held.ts';
import { RULE_STATUSES, UNREPORTED_STATUSES, VERDICTS, type Report } from '../core/report.ts';
import { isInBytes } from '../evidence/pressure/threshold.ts';
import { accountGauges } from './prometheus/accounts.ts';
import { amountGauges, expose, type Gauge, type Labels, type Sample } from './prometheus/exposition.ts';
import { verdictOf } from './verdict.ts';
import { isLimitInBytes, isLimitOfCpu, shareOf } from './wording/limits.ts';

export function renderPrometheus(report: Report): string {
  const gauges = [verdictGauges, coverageGauges, findingGauges, limitGauges, accountGauges, actionGauges].flatMap(
    (gaugesOf) => gaugesOf(report),
  );
  // With this label, the files of several commands can lie in one collector's folder.
  return expose(gauges, { command: report.command });
}

function verdictGauges(report: Report): Gauge[] {
  const { young = 0, filtered = 0 } = report.coverage;
  return [
    gauge(
      'bilge_verdict',
      'Whether it is clean, something was found, or bilge could not tell.',
      states({}, VERDICTS, verdictOf(report).status),
    ),
    gauge('bilge_young_findings', 'What would be findings with no minimum age.', [{ value: young }]),
    gauge('bilge_filtered_findings', 'Findings that --finding, -l or -n hid.', [{ value: filtered }]),
  ];
}

function coverageGauges({ observedAt, recording, coverage, sources }: Report): Gauge[] {
  const { context, node, namespace, selector, scopes, nodes, rules, linted, excluded = 0 } = coverage;
  const labels = {
    context,
    node,
    namespace,
    selector,
    scopes: scopes.join(),
    evidence: recording === undefined ? 'live' : 'recording',
  };
  return [
    gauge('bilge_report_info', 'What the report covers. Always 1.', [{ labels, value: 1 }]),
    gauge('bilge_report_timestamp_seconds', 'When the evidence was read.', [{ value: secondsOf(observedAt) }]),
    gauge(
      'bilge_rule_status',
      'Whether a rule ran, was blind because a source failed, skipped because one is denied, or idle because one is absent.',
      rules.flatMap((rule) => states({ rule: rule.id }, RULE_STATUSES, rule.faults ? 'blind' : rule.status)),
    ),
    gauge(
      'bilge_rule_missing_sources',
      'Sources that a rule went without.',
      rules.map(({ id, lacks = [] }) => ({ labels: { rule: id }, value: lacks.length })),
    ),
    gauge(
      'bilge_source_status',
      'Whether a source was read, is known to be absent, or failed.',
      sources.flatMap(({ name, status }) => states({ source: name }, ['ok', 'absent', 'failed'], status)),
    ),
    gauge('bilge_inspected_nodes', 'Nodes that were inspected.', linted ? [] : [{ value: nodes.inspected }]),
    gauge('bilge_cluster_nodes', 'Nodes in the cluster, if they could be listed.', [{ value: nodes.total }]),
    gauge(
      'bilge_unreported_nodes',
      'Nodes for which no current report stands, where agents are installed.',
      UNREPORTED_STATUSES.map((status) => ({
        labels: { status },
        value: coverage.unreported?.filter((each) => each.status === status).length,
      })),
    ),
    gauge(
      'bilge_rule_blind_nodes',
      'Nodes whose agents say that a rule was blind.',
      rules.map(({ id, blindOn }) => ({ labels: { rule: id }, value: blindOn?.length })),
    ),
    gauge('bilge_omitted_findings', 'Findings that report objects had no room for.', [{ value: coverage.omitted }]),
    gauge('bilge_linted_files', 'Files that were checked.', [{ value: linted?.files }]),
    gauge('bilge_linted_workloads', 'Workloads that were checked.', [{ value: linted?.workloads }]),
    gauge('bilge_excluded_findings', 'Findings that exclusions hid.', [{ value: excluded }]),
  ];
}

function findingGauges({ findings, coverage }: Report): Gauge[] {
  const byRule = groupBy(findings, ({ rule }) => rule);
  // Only a rule that ran, with no fault, has zeros: a zero is an all-clear.
  const ran = coverage.rules.filter(({ status, faults }) => status === 'ran' && !faults).map(({ id }) => id);
  const counts = [...new Set([...ran, ...byRule.keys()])].flatMap((rule) =>
    SEVERITIES.map((severity) => ({
      labels: { rule, severity },
      value: byRule.get(rule)?.filter((finding) => finding.severity === severity).length ?? 0,
    })),
  );
  const amounts = [...byRule].map(([rule, alike]) => ({
    labels: { rule },
    held: sumHeld(alike.map(({ held }) => held)),
  }));
  return [
    gauge('bilge_findings', 'Findings of each rule that ran.', counts),
    ...amountGauges('bilge_held', 'What the findings of a rule hold', amounts),
  ];
}

function limitGauges({ limits }: Report): Gauge[] {
  const samples = (valueOf: (limit: Limit) => number | undefined, unit?: Unit): Sample[] =>
    limits
      .filter((limit) => unit === undefined || unitOf(limit) === unit)
      .map((limit) => ({
        labels: { limit: limit.name, node: limit.node, namespace: limit.namespace },
        value: valueOf(limit),
      }));
  return [
    gauge('bilge_limit_used_ratio', 'The share of a limit that is used.', samples(shareOf)),
    ...UNITS.flatMap((unit) => [
      gauge(
        `bilge_limit_used_${unit}`,
        `How much of a limit is used, in ${unit}.`,
        samples(({ used }) => inBaseUnit(used, unit), unit),
      ),
      gauge(
        `bilge_limit_capacity_${unit}`,
        `The size of a limit, in ${unit}.`,
        samples(({ limit }) => inBaseUnit(limit, unit), unit),
      ),
    ]),
    gauge(
      'bilge_limit_exhaustion_timestamp_seconds',
      'When a limit is forecast to run out.',
      samples(({ exhaustedAt }) => secondsOf(exhaustedAt)),
    ),
  ];
}

function actionGauges({ actions, freed = {} }: Report): Gauge[] {
  const counts = [...groupBy(actions, ({ action, outcome }) => `${action} ${outcome}`).values()].map((alike) => ({
    labels: { action: alike[0]?.action, outcome: alike[0]?.outcome },
    value: alike.length,
  }));
  const readings = groupBy(
    actions.flatMap(({ reading }) => reading ?? []),
    ({ signal }) => signal,
  );
  const available = (inBytes: boolean): Sample[] =>
    [...readings]
      .filter(([signal]) => isInBytes(signal) === inBytes)
      .flatMap(([signal, series]) => [
        { labels: { signal, reading: 'before' }, value: series[0]?.before },
        { labels: { signal, reading: 'after' }, value: series.at(-1)?.after },
      ]);
  const help = 'What was available of a signal before the first action and after the last';
  return [
    gauge('bilge_actions', 'Actions of this run, or those that history lists.', counts),
    ...amountGauges('bilge_freed', 'What this run was measured to free', [{ held: freed }]),
    gauge('bilge_signal_available_bytes', `${help}, in bytes.`, available(true)),
    gauge('bilge_signal_available_objects', `${help}, in objects.`, available(false)),
  ];
}

function gauge(name: string, help: string, samples: Sample[]): Gauge {
  return { name, help, samples };
}

function states(labels: Labels, statuses: readonly string[], current: string): Sample[] {
  return statuses.map((status) => ({ labels: { ...labels, status }, value: Number(status === current) }));
}

function unitOf(limit: Limit): Unit {
  if (isLimitInBytes(limit)) return 'bytes';
  return isLimitOfCpu(limit) ? 'cores' : 'objects';
}

function inBaseUnit(amount: number, unit: Unit): number {
  return unit === 'cores' ? amount / 1000 : amount;
}

function secondsOf(time: string | undefined): number | undefined {
  return time === undefined ? undefined : Date.parse(time) / 1000;
}
