import { setTimeout as sleep } from 'node:timers/promises';
import type { Report } from '../../core/report.ts';
import type { View } from '../../report/html/view.ts';
import { CLUSTER_RULES } from '../fleet/accept.ts';
import { Feed, type FeedState } from './feed.ts';
import { renderLivePage } from './live-page.ts';

interface Readers {
  cluster: string;
  readFleet: () => Promise<Report>;
  readNode: (node: string) => Promise<Report | undefined>;
  readHistory: (node: string | undefined) => Promise<Report>;
  /** Those with which a command reaches the same cluster, as the same user. */
  flags: string[];
  /** Rejects unless the API server answers. */
  probe: () => Promise<void>;
}

const MOST_NODE_FEEDS = 20;
/** Five minutes at 5,000 nodes, which is as often as their agents renew a heartbeat. */
const MS_FOR_EACH_NODE = 60;
/** A quick reading goes into the page that asked for it. A slow one arrives with a later poll. */
const WAIT_MS = 1000;

const NO_SUCH_NODE = 'No Node of this name was listed.';
const NO_AGENTS = "No agents' reports can be read: the chart is not installed, or you may not list nodereports.";

export function pagesOf(readers: Readers, now = Date.now): (view: View) => Promise<string> {
  const { cluster, readFleet, readNode, readHistory, flags, probe } = readers;
  const fleet = new Feed(
    async () => reached(await readFleet(), probe),
    ({ coverage }) => (coverage.nodes.total ?? 0) * MS_FOR_EACH_NODE,
    now,
  );
  const feedOf = recent((node: string) => new Feed(async () => ({ report: await readNode(node) }), undefined, now));
  const historyOf = recent((node: string | undefined) => new Feed(() => readHistory(node), undefined, now));

  /** It has the cluster rules' findings about the node too, so it is only as live as both readings. */
  async function stateOfNode(node: string): Promise<FeedState<Report>> {
    const [all, own] = await Promise.all([soon(fleet), soon(feedOf(node))]);
    return {
      reading: all.reading && own.reading && viewOfNode(node, own.reading.report, all.reading),
      problem: own.problem ?? all.problem,
      isCatchingUp: own.isCatchingUp || all.isCatchingUp,
      intervalMs: Math.max(own.intervalMs, all.intervalMs),
    };
  }

  return async (asked) => {
    const view = { ...asked, flags };
    if (view.tab === 'history') return renderLivePage(await soon(historyOf(view.node)), view, cluster);
    if (view.node === undefined) return renderLivePage(await soon(fleet), view, cluster);
    return renderLivePage(await stateOfNode(view.node), view, cluster, fleet.look().reading);
  };
}

/** Keeps what was made for the nodes that were last asked about. */
function recent<Key, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const kept = new Map<Key, Value>();
  return (key) => {
    const value = kept.get(key) ?? make(key);
    kept.delete(key);
    kept.set(key, value);
    for (const oldest of [...kept.keys()].slice(0, -MOST_NODE_FEEDS)) kept.delete(oldest);
    return value;
  };
}

async function soon<Reading>(feed: Feed<Reading>): Promise<FeedState<Reading>> {
  const { settled, isCatchingUp } = feed.look();
  if (isCatchingUp) await Promise.race([settled, sleep(WAIT_MS, undefined, { ref: false })]);
  return feed.look();
}

/** A reading that an outage emptied, or cut short, must not replace the last that saw the cluster. */
async function reached(report: Report, probe: Readers['probe']): Promise<Report> {
  const failure = report.sources.find(({ status }) => status === 'failed');
  if (!failure) return report;
  if (!report.coverage.rules.some(({ status }) => status === 'ran')) throw new Error(failure.detail);
  await probe();
  return report;
}

/** A node's own report, with what the cluster's rules found on it, and whatever they could not see. */
function viewOfNode(node: string, own: Report | undefined, fleet: Report): Report {
  const { scopes, context, server, namespace, controllerAt, rulesOff, unreported } = fleet.coverage;
  const listed = unreported?.filter((each) => each.node === node) ?? [];
  // Only the fleet's reading knows where agents are meant to run.
  const isExcused = listed.some(({ status }) => status === 'joining' || status === 'untargeted');
  const report: Report = (own && !(isExcused && own.coverage.nodes.inspected === 0) ? own : undefined) ?? {
    schemaVersion: 1,
    command: 'scan',
    observedAt: fleet.observedAt,
    coverage: {
      scopes,
      context,
      server,
      nodes: { inspected: 0 },
      rules: [],
      unreported: isExcused ? listed : [{ node, status: 'missing' }],
    },
    findings: [],
    limits: [],
    sources: [],
    actions: [],
    notes: listed.length > 0 ? [] : [unreported ? NO_SUCH_NODE : NO_AGENTS],
  };
  const rules = fleet.coverage.rules.filter(({ id }) => CLUSTER_RULES.has(id));
  const lacked = new Set(rules.flatMap(({ lacks = [], faults = [] }) => [...lacks, ...faults]));
  const findings = fleet.findings.filter((each) => each.node === node && CLUSTER_RULES.has(each.rule));
  // With nothing from the node itself, rules that ran elsewhere would give it an all-clear.
  const isSeen = report.coverage.nodes.inspected > 0;
  return {
    ...report,
    observedAt: report.observedAt < fleet.observedAt ? report.observedAt : fleet.observedAt,
    coverage: {
      ...report.coverage,
      scopes: ['cluster', 'node'],
      namespace,
      selector: fleet.coverage.selector,
      controllerAt,
      rulesOff,
      nodes: { ...report.coverage.nodes, total: 1 },
      rules: [...rules.filter(({ status }) => isSeen || status !== 'ran'), ...report.coverage.rules],
    },
    findings: [...findings, ...report.findings],
    sources: [...fleet.sources.filter(({ name }) => lacked.has(name) || name === 'cluster-report'), ...report.sources],
  };
}
