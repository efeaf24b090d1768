import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { cutNode, heartbeatOf } from '../../commands/fleet/freshness.ts';
import { AGENT_LABELS, isTargeted, placementOf, type ApiDaemonSet } from '../../commands/fleet/placement.ts';
import type { Session } from '../../commands/session.ts';
import { InputError } from '../../core/errors.ts';
import { BY_CONTROLLER } from '../../core/past.ts';
import type { StartTask } from '../../leaks/define.ts';
import { leaks } from '../../leaks/index.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Admission } from '../admission/index.ts';
import { prepareDaemon, runDaemon, type Daemon } from '../daemon.ts';
import { Informer } from '../informer.ts';
import { Metrics, type Heartbeats } from '../metrics.ts';
import { readAddress } from '../notify/post.ts';
import type { ControllerFlags } from '../options.ts';
import { Reconciler } from '../reconciler.ts';
import { serveStatus } from '../status-server.ts';
import { EventWriter } from '../write-events.ts';
import { Lease } from '../write-lease.ts';
import { campaign } from './election.ts';
import { lead } from './leader.ts';

const LEASE_MS = 15_000;
const CAMPAIGN_MS = 2000;

const WEBHOOK_FLAGS = [
  'lintWarnings',
  'cronjobCap',
  'defaultActiveDeadline',
  'defaultConcurrencyPolicy',
  'defaultMemorySizeLimit',
] as const;

export async function controller(flags: ControllerFlags): Promise<void> {
  const stray = flags.webhookListen ? undefined : WEBHOOK_FLAGS.find((name) => flags[name] !== undefined);
  if (stray) throw new InputError(`${flagOf(stray)} needs --webhook-listen`);
  if (flags.notifyUrlFile !== undefined) await readAddress(flags.notifyUrlFile);
  else if (flags.notifyFormat ?? flags.clusterName)
    throw new InputError('--notify-format and --cluster-name need --notify-url-file');
  const daemon = await prepareDaemon('cluster', flags);
  const starts: StartTask[] = [];
  for (const { option, rule, load } of leaks.flatMap(({ controllerTask }) => controllerTask ?? [])) {
    if (!flags[option as keyof ControllerFlags]) continue;
    if (!daemon.choices.rules.includes(rule))
      throw new InputError(`${flagOf(option)} needs the rule ${rule.id}, which is turned off`);
    starts.push(await load());
  }
  // A large list makes Node 24 grow its young generation until that outweighs the whole copy of the cluster.
  setFlagsFromString('--semi-space-growth-factor=1');
  await runDaemon(daemon, {}, (session) => serve(flags, daemon, session, starts));
}

function flagOf(option: string): string {
  return `--${option.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

async function serve(flags: ControllerFlags, daemon: Daemon, session: Session, starts: StartTask[]): Promise<void> {
  const { client, log } = daemon;
  const { settings } = daemon.choices;
  const { stop, signal } = session;
  const pod = process.env.POD_NAME ?? hostname();
  const holder = `${pod}_${randomBytes(4).toString('hex')}`;
  const events = new EventWriter(client, { component: BY_CONTROLLER, host: pod }, log);
  const metrics = new Metrics('controller', flags.interval);
  metrics.isLeader = false;
  let reconciler: Reconciler | undefined;
  let admission: Admission | undefined;
  const closeServer = await serveStatus(flags, {
    metrics: () => metrics.text() + (admission?.metrics() ?? ''),
    isLive: () => reconciler?.isLive ?? true,
    isReady: () => admission?.isReady() ?? !flags.webhookListen,
  });

  try {
    if (flags.webhookListen) {
      const { startAdmission } = await import('../admission/index.ts');
      admission = await startAdmission(flags.webhookListen, { client, flags, settings, log, events, stop });
    }
    log.info({ holder }, 'started');
    const name = `${flags.name}-controller`;
    const lease = new Lease(client, { namespace: client.namespace, name, holder, durationMs: LEASE_MS });
    await campaign(lease, { stop, signal, retryMs: CAMPAIGN_MS, log }, async (term) => {
      const tasks = starts.map((start) => start(settings));
      const onStart = (started: Reconciler): void => void (reconciler = started);
      metrics.isLeader = true;
      metrics.heartbeats = watchHeartbeats(daemon, term.stop);
      await lead({ ...daemon, flags, session: { ...session, ...term }, tasks, events, metrics, onStart }).finally(
        () => {
          // Only the leader's report is current, and two would be counted twice.
          reconciler = metrics.report = metrics.heartbeats = undefined;
          metrics.isLeader = false;
        },
      );
    });
  } finally {
    await admission?.close();
    closeServer();
  }
}

/** Follows the nodes that are meant to have an agent. One that never started has no metrics of its own to be missed by. */
function watchHeartbeats({ client, log }: Daemon, stop: AbortSignal): () => Heartbeats {
  const path = resourcePath('apps/v1', 'daemonsets', client.namespace);
  const keep = (daemonSet: ApiDaemonSet): ApiDaemonSet => ({ spec: { template: { spec: placementOf(daemonSet) } } });
  const daemonSets = new Informer(client, { path, labelSelector: AGENT_LABELS, keep }, log);
  const nodes = new Informer(client, { path: resourcePath('v1', 'nodes'), keep: cutNode, packed: true }, log);
  for (const informer of [daemonSets, nodes]) void informer.run(stop);
  return () => {
    if (daemonSets.whyBehind() ?? nodes.whyBehind()) return { isKnown: false, agents: [] };
    const placements = [...daemonSets.items()].map(placementOf);
    const targeted = placements.length > 0 ? [...nodes.items()].filter((node) => isTargeted(node, placements)) : [];
    return { isKnown: true, agents: targeted.map((node) => ({ node: node.metadata.name, at: heartbeatOf(node).at })) };
  };
}
