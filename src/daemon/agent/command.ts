import { observerOf } from '../../commands/observer.ts';
import type { Session } from '../../commands/session.ts';
import { InputError } from '../../core/errors.ts';
import { aboutNode } from '../../core/object.ts';
import { BY_AGENT } from '../../core/past.ts';
import { historyOf } from '../../engine/forecast/history.ts';
import { nodePods } from '../../evidence/index.ts';
import { parseTarget } from '../../evidence/pressure/threshold.ts';
import { readSnapshot } from '../../evidence/read.ts';
import { pause, withDeadline } from '../../platform/abort.ts';
import { pressureRule } from '../../relieve/plan.ts';
import { nodeOf } from '../../report/build.ts';
import { prepareDaemon, runDaemon, type Daemon } from '../daemon.ts';
import { Metrics } from '../metrics.ts';
import type { AgentFlags } from '../options.ts';
import { Reconciler } from '../reconciler.ts';
import { contentOf } from '../report-object.ts';
import { serveStatus } from '../status-server.ts';
import { EventWriter } from '../write-events.ts';
import { ReportWriter } from '../write-report.ts';
import { Counts } from './counts.ts';
import { HistoryStore } from './history-store.ts';
import { viewOfNode } from './node-view.ts';
import { fixerOf, ON_NODE, type Agent } from './reclaim.ts';
import { Turns } from './turns.ts';
import { publishNode } from './write-node.ts';

/** A fleet that starts at once spreads its first lists over this long. */
const SPREAD_MS = 30_000;
const FIRST_SYNC_MS = 15_000;

export async function agent(flags: AgentFlags): Promise<void> {
  if (flags.target && !flags.relieve) throw new InputError('--target goes with --relieve');
  const targets = flags.target?.map(parseTarget);
  const daemon = await prepareDaemon('node', flags);
  if (flags.relieve && !daemon.choices.rules.some(({ id }) => id === pressureRule.id))
    throw new InputError(`--relieve needs the rule ${pressureRule.id}, which is turned off`);
  await runDaemon(daemon, { ...flags, lean: true }, (session) => watchNode({ ...flags, targets }, daemon, session));
}

async function watchNode(flags: Agent['flags'], daemon: Daemon, session: Session): Promise<void> {
  const { client, choices, log } = daemon;
  const { stop, signal, host } = session;
  const { interval: intervalMs } = flags;
  const node = (host.options.nodeName ??= await findNodeName(daemon, session));
  const mode = flags.reclaim || flags.relieve ? 'reclaim' : 'observe';
  const metrics = new Metrics('agent', intervalMs);
  let reconciler: Reconciler | undefined;
  // Ready from the start: a rollout must not stall on a sick node, which is where the agent is needed.
  const closeServer = await serveStatus(flags, {
    metrics: () => metrics.text(),
    isLive: () => reconciler?.isLive ?? true,
    isReady: () => true,
  });
  log.info({ node, mode }, 'started');

  await pause(Math.random() * Math.min(intervalMs, SPREAD_MS), stop);
  const view = viewOfNode(client, node, log);
  const watching = view.run(stop);
  const reports = new ReportWriter(client, 'NodeReport', node, intervalMs);
  const store = new HistoryStore(flags.stateFolder, log);
  const [earlier, saved] = await Promise.all([
    reports.read(stop).catch(() => undefined),
    store.load(),
    withDeadline(FIRST_SYNC_MS, stop, view.synced).catch(() => undefined),
  ]);

  const events = new EventWriter(client, { component: BY_AGENT, host: node }, log);
  const { name, maxActingNodes: count, actingPause: pauseMs } = flags;
  const turns = new Turns(client, { name, node, count, pauseMs }, log);
  const about = aboutNode(node);
  const counts = new Counts(intervalMs);
  const watch = { absent: new Map<string, Set<string>>(), keepCounts: counts.keep };
  const warn = (reason: string, message: string): Promise<void> => {
    log.warn({ reason }, message);
    return events.record({ about, type: 'Warning', reason, message });
  };
  try {
    reconciler = new Reconciler(
      {
        command: 'agent',
        intervalMs,
        flags: ['--node', node, ...daemon.carriedFlags],
        observe: observerOf(choices, ON_NODE, { ...session, api: () => view.api, watch }),
        fix: mode === 'reclaim' ? fixerOf({ ...daemon, session, flags, node, turns, warn }) : undefined,
        async publish(report, history) {
          store.keep(history);
          counts.see(report.limits);
          const own = view.node();
          if (!own) throw new Error(`Node ${node} has not been seen`);
          await publishNode(client, own, reports, contentOf('NodeReport', report, { mode, intervalMs }), signal);
        },
        caveats: session.notes,
        about: () => about,
        announce: (notice) => (signal.aborted ? Promise.resolve() : events.record(notice)),
        rest: () => host.betweenReadings(),
        metrics,
        log,
      },
      saved ?? historyOf(earlier?.limits ?? []),
      earlier,
    );
    await reconciler.run(stop);
    await Promise.all([watching, turns.close(), store.flush()]);
  } finally {
    closeServer();
  }
}

async function findNodeName({ client }: Daemon, session: Session): Promise<string> {
  const environment = { ...session, api: () => client, signal: session.stop, consistent: false };
  const snapshot = await readSnapshot([nodePods], environment, ON_NODE);
  const name = snapshot.parts['node-pods'] && nodeOf(snapshot);
  if (name !== undefined) return name;
  const cause = snapshot.sources.find((source) => source.name === 'node-pods')?.detail;
  throw new InputError(`cannot tell which Node this machine is: ${cause ?? 'no reason was given'}`);
}
