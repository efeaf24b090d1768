import { setTimeout as sleep } from 'node:timers/promises';
import { CLUSTER_RULES } from '../fleet/accept.ts';
import type { Report } from '../model/report.ts';
import type { View } from '../report/html/view.ts';
import { Feed, type FeedState } from './feed.ts';
import { renderLivePage } from './live-page.ts';

export interface Readers {
  cluster: string;
  readFleet: () => Promise<Report>;
  readNode: (node: string) => Promise<Report | undefined>;
}

const MOST_NODE_FEEDS = 20;
/** A quick reading goes into the page that asked for it. A slow one arrives with a later poll. */
const PATIENCE_MS = 1000;

export function pagesOf({ cluster, readFleet, readNode }: Readers): (view: View) => Promise<string> {
  let fleetReport: Report | undefined;
  const fleet = new Feed(async () => (fleetReport = reached(await readFleet())));
  const nodes = new Map<string, Feed>();

  function feedOf(node: string): Feed {
    const feed = nodes.get(node) ?? new Feed(async () => viewOfNode(node, await readNode(node), fleetReport));
    nodes.delete(node);
    nodes.set(node, feed);
    for (const oldest of [...nodes.keys()].slice(0, -MOST_NODE_FEEDS)) nodes.delete(oldest);
    return feed;
  }

  return async (view) => {
    // A node's page has the cluster rules' findings about that node too.
    const ofFleet = await soon(fleet);
    return renderLivePage(view.node === undefined ? ofFleet : await soon(feedOf(view.node)), view, cluster);
  };
}

async function soon(feed: Feed): Promise<FeedState> {
  const { settled, isCatchingUp } = feed.look();
  if (isCatchingUp) await Promise.race([settled, sleep(PATIENCE_MS, undefined, { ref: false })]);
  return feed.look();
}

/** A reading of nothing at all must not replace the last that saw something. */
function reached(report: Report): Report {
  const failure = report.sources.find(({ status }) => status === 'failed');
  if (failure && !report.coverage.rules.some(({ status }) => status === 'ran')) throw new Error(failure.detail);
  return report;
}

function viewOfNode(node: string, own: Report | undefined, fleet: Report | undefined): Report {
  const report: Report = own ?? {
    schemaVersion: 1,
    command: 'scan',
    observedAt: new Date().toISOString(),
    coverage: {
      ...fleet?.coverage,
      scopes: ['node'],
      nodes: { inspected: 0 },
      rules: [],
      omitted: undefined,
      excluded: undefined,
      unreported: [{ node, status: 'missing' }],
    },
    findings: [],
    limits: [],
    sources: [],
    actions: [],
    notes: [],
  };
  const ofCluster = (fleet?.findings ?? []).filter((each) => each.node === node && CLUSTER_RULES.has(each.rule));
  return { ...report, findings: [...ofCluster, ...report.findings] };
}
