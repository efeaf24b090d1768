import { accept } from '../../../../src/commands/fleet/accept.ts';
import { digestOf, type Wishes } from '../../../../src/commands/fleet/digest.ts';
import type { Heartbeat } from '../../../../src/commands/fleet/freshness.ts';
import { withNodeReports } from '../../../../src/commands/fleet/merge.ts';
import { pagesOf } from '../../../../src/commands/ui/pages.ts';
import type { Report } from '../../../../src/core/report.ts';
import { ago, emptyReport, findingOn, limitOn, nodeReport } from '../../../builders/fleet.ts';
import { cleanUp, incidentNodes, pileUp } from '../../../builders/incident.ts';

const everything: Wishes = {
  hasRule: () => true,
  isSelected: () => true,
  isExcluded: () => false,
  aim: { kubectl: ['--context', 'prod'], bilge: ['--context', 'prod'] },
  withPast: true,
};

export function merged(
  objects: Iterable<ReturnType<typeof nodeReport>>,
  { nodes = {} as Record<string, Heartbeat>, own = emptyReport(), wishes = everything } = {},
): Report {
  const reports = new Map();
  for (const body of objects) {
    const { name } = body.metadata;
    const accepted = accept(body, name);
    reports.set(name, 'problem' in accepted ? accepted : digestOf(accepted, name, wishes));
  }
  const heartbeats = new Map([...[...reports.keys()].map((name) => [name, {}] as const), ...Object.entries(nodes)]);
  return withNodeReports(own, { reports, heartbeats, expected: ['terminated-pod-volume'], isRequired: true });
}

/** One node in ten has a leak, one in fifty is stale, and one has no report. */
export function fleetOf(size: number, limitsEach = 3): Report {
  function* objects() {
    for (let index = 1; index < size; index++) {
      const node = `node-${index}`;
      const leaks = index % 10 === 1;
      const action = { finding: '0123456789', action: 'unmount', risk: 'safe', outcome: 'done' } as const;
      yield nodeReport(node, {
        observedAt: ago(index % 50 === 2 ? 90 : 1),
        findings: leaks ? [findingOn(node, { severity: index % 30 === 11 ? 'critical' : 'warning' })] : [],
        limits: Array.from({ length: limitsEach }, (_, which) =>
          leaks && which === 0
            ? { ...limitOn(node, 'mounts', 0.95 - (index % 70) / 100, 3 + index / 2), drivenBy: '0123456789' }
            : limitOn(
                node,
                ['mounts', 'systemd-units', 'pod-addresses'][which] ?? `limit-${which}`,
                (index % 40) / 100,
              ),
        ),
        actions: leaks
          ? [{ ...action, target: '/var/lib/kubelet/pods/1/cache', freed: { mounts: 1 }, at: ago(index) }]
          : [],
      });
    }
  }
  return merged(objects(), { nodes: { unwatched: {} } });
}

/** The dashboard's pages, over the fleet of test/builders/incident.ts. */
export function incidentPages(): ReturnType<typeof pagesOf> {
  const coverage = { ...emptyReport().coverage, rules: [{ id: pileUp.rule, status: 'ran' as const }] };
  const nodes = incidentNodes();
  return pagesOf({
    cluster: 'prod',
    flags: ['--context', 'prod'],
    readFleet: async () => merged(nodes, { own: emptyReport({ coverage, findings: [pileUp], actions: cleanUp() }) }),
    readNode: async (node) => merged(nodes.filter(({ metadata }) => metadata.name === node)),
    readHistory: async () => emptyReport({ command: 'history', actions: cleanUp() }),
    probe: async () => {},
  });
}
