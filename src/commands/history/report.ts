// The merged history as a report, for the command and the dashboard.
import { lazily } from '../../core/collections.ts';
import { sumHeld } from '../../core/held.ts';
import { isInNamespaces } from '../../core/namespaces.ts';
import { isSameCluster, type ClusterName } from '../../core/past.ts';
import { counted, listed } from '../../core/prose.ts';
import type { PastAction, Report } from '../../core/report.ts';
import type { Settings } from '../../core/settings.ts';
import { shellCommand } from '../../core/shell.ts';
import { isoTime } from '../../core/time.ts';
import { changesOnlyNode } from '../../engine/actions.ts';
import { kubelet } from '../../evidence/index.ts';
import { readSnapshot } from '../../evidence/read.ts';
import { rules } from '../../leaks/index.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import type { HistoryFlags } from '../options.ts';
import type { Session } from '../session.ts';
import { clusterOf, ifConnected } from './actor.ts';
import { wayBack, type Entry } from './entry.ts';
import type { JournalPlaces } from './journal-files.ts';
import { readPast } from './past.ts';

type Choice = Omit<HistoryFlags, 'output'>;

/** `api` throws where there are no credentials, and the journal is then all that is read. */
type Environment = Pick<Session, 'host' | 'now' | 'stop'> & { api: () => KubeApi; places?: JournalPlaces };

/** Never rejects: what could not be read is in `sources`. The actions are the oldest first. */
export async function readHistory(flags: Choice, settings: Settings, environment: Environment): Promise<Report> {
  const { stop, now, places } = environment;
  const api = ifConnected(environment.api);
  const cluster = await clusterOf(api, stop);
  const from = flags.since && ('at' in flags.since ? flags.since.at : now() - flags.since.agoMs);
  const [hidden, elsewhere] = [new Set<string>(), new Map<string, string>()];

  function isWanted(entry: Entry): boolean {
    const { action } = entry;
    // Which node this machine is may not be known yet.
    const node = action.node ?? (isOnThisMachine(entry) ? flags.node : undefined);
    const isChosen =
      Date.parse(action.at) >= (from ?? -Infinity) &&
      isInNamespaces(flags.namespace, action.namespace) &&
      (flags.rule?.some((id) => mayBeOf(id, action)) ?? true) &&
      (flags.node === undefined || node === flags.node);
    const context = flags.allContexts ? undefined : otherContextOf(entry, cluster);
    if (!isChosen) hidden.add(action.id);
    else if (context !== undefined) elsewhere.set(action.id, context);
    return isChosen && context === undefined;
  }

  const query = { folder: settings.journalFolder, ...places, node: flags.node, isWanted };
  const { entries, sources } = await readPast(query, api, cluster, stop);
  const ownName = lazily(() => nameOfThisNode(environment));
  for (const entry of entries) if (isOnThisMachine(entry)) entry.action.node ??= await ownName();
  const actions = entries.filter(isWanted).map((entry) => presented(entry, flags, cluster));
  const contexts = listed([...new Set(elsewhere.values())]);
  return {
    schemaVersion: 1,
    command: 'history',
    observedAt: isoTime(now()),
    coverage: {
      scopes: api ? ['cluster', 'node'] : ['node'],
      context: api?.context,
      server: api?.server,
      namespace: flags.namespace,
      nodes: { inspected: 0 },
      rules: [],
      filtered: hidden.size || undefined,
      onlyRules: flags.rule,
    },
    findings: [],
    limits: [],
    sources,
    actions,
    freed: sumHeld(actions.map(({ freed }) => freed)),
    notes: [
      ...(api ? [] : ['There are no credentials, so what the agents and the controller have published was not read.']),
      ...(elsewhere.size > 0
        ? [`The journal has ${counted(elsewhere.size, 'action')} in other clusters (${contexts}); see --all-contexts.`]
        : []),
    ],
  };
}

/** The first release's reports name no rule, and several rules may share an action. */
function mayBeOf(id: string, { rule, action }: PastAction): boolean {
  if (rule !== undefined) return rule === id;
  return rules.some((each) => each.id === id && each.actions.some(({ name }) => name === action));
}

function isOnThisMachine({ witness, action }: Entry): boolean {
  return witness === 'journal' && (changesOnlyNode(action) || action.rule === 'relieve');
}

/** What was done to this machine is its history, whichever cluster it was in. */
export function otherContextOf(entry: Entry, cluster: ClusterName | undefined): string | undefined {
  const isLocal = entry.witness === 'journal' && changesOnlyNode(entry.action);
  if (isLocal || isSameCluster(entry.cluster, cluster) !== false) return undefined;
  return entry.cluster?.context ?? entry.cluster?.server;
}

async function nameOfThisNode({ api, host, now, stop }: Environment): Promise<string | undefined> {
  const environment = { api, host, now, signal: stop, consistent: false };
  return (await readSnapshot([kubelet], environment, { scopes: ['node'] })).parts.kubelet?.nodeName;
}

function presented(entry: Entry, flags: Choice, cluster: ClusterName | undefined): PastAction {
  const way = wayBack(entry);
  const isElsewhere = !cluster || otherContextOf(entry, cluster) !== undefined;
  const context = isElsewhere ? entry.cluster?.context : undefined;
  const action = { ...entry.action, context };
  if ('refused' in way) return { ...action, whyNoUndo: way.refused };
  return { ...action, undo: undoCommand(action.id, flags, cluster && (context ?? cluster.context), way.node) };
}

/** It only plans: what an id stands for may be a report's word until then. */
export function undoCommand(id: string, flags: Choice, context: string | undefined, node: string | undefined): string {
  const values = { '--kubeconfig': flags.kubeconfig, '--context': context, '--config': flags.config, '--node': node };
  const words = Object.entries(values).flatMap(([flag, value]) => (value === undefined ? [] : [flag, value]));
  return shellCommand('bilge', 'undo', id, ...words);
}
