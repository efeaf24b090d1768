// Plans the reverse of one past action, and hands it to the executor.
import type { Refusal, Reverse, ReverseStep } from '../../actions/action.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { isSameCluster, type ClusterName } from '../../core/past.ts';
import type { Report } from '../../core/report.ts';
import type { Settings } from '../../core/settings.ts';
import { assess, isExcluded, type Assessment } from '../../engine/assess.ts';
import type { Plan } from '../../engine/plan.ts';
import { nodePods } from '../../evidence/index.ts';
import { readSnapshot } from '../../evidence/read.ts';
import type { Origin } from '../../evidence/snapshot.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { buildReport, nodeOf } from '../../report/build.ts';
import { act, permissionsOf } from '../acting.ts';
import type { UndoFlags } from '../options.ts';
import { print } from '../publish.ts';
import { settingsOf } from '../selection.ts';
import type { Session } from '../session.ts';
import { clusterOf, ifConnected } from './actor.ts';
import { withAnyCluster } from './command.ts';
import { wayBack, type Entry } from './entry.ts';
import type { JournalPlaces } from './journal-files.ts';
import { readPast, type Past } from './past.ts';
import { otherContextOf, undoCommand } from './report.ts';

type Environment = Session & { api: () => KubeApi; places?: JournalPlaces };

const PURPOSE = 'undo';
const TRUST: Entry['witness'][] = ['journal', 'controller', 'node'];

export async function undo(flags: UndoFlags): Promise<number> {
  const settings = await settingsOf(flags);
  return print(await withAnyCluster(flags, (session) => takeBack(flags, settings, session)), flags, settings);
}

export async function takeBack(flags: UndoFlags, settings: Settings, environment: Environment): Promise<Report> {
  const { id } = flags;
  const api = ifConnected(environment.api);
  const cluster = await clusterOf(api, environment.stop);
  const isWanted = ({ action }: Entry): boolean => action.id === id;
  const query = { folder: settings.journalFolder, ...environment.places, isWanted, withRecordOf: id };
  const past = await readPast(query, flags.caller ? undefined : api, cluster, environment.stop);
  const entry = find(id, past);
  const way = wayBack(entry);
  const isOnNode = 'reverse' in way && way.node === undefined && way.reverse.action.changes === 'node';
  const origin: Origin = { scopes: [isOnNode ? 'node' : 'cluster'], context: api?.context, server: api?.server };
  const reading = { ...environment, signal: environment.stop, consistent: false };
  const first = assess(await readSnapshot(isOnNode ? [nodePods] : [], reading, origin), [], settings);

  const planned = 'refused' in way ? way : await stepFor(entry, way, { flags, settings, environment, cluster, first });
  const details = { command: PURPOSE, flags: [] };
  const { action, target, at, by } = entry.action;
  const notes = [`Action ${id} was ${action} on ${target}, by ${by} at ${at}.`.replaceAll('`', "'")];
  if ('refused' in planned) {
    const step = { finding: PURPOSE, action: PURPOSE, risk: 'disruptive', target, undoes: id } as const;
    const actions = [{ ...step, outcome: 'skipped', reason: planned.refused } as const];
    return { ...buildReport(first, { ...details, notes }), sources: [], actions };
  }

  const plan: Plan = (_, tried) => (tried.length > 0 ? undefined : { steps: [planned], purpose: PURPOSE, undoes: id });
  // The id names the one step, which is all that --allow would do.
  const permissions = permissionsOf({ yes: flags.yes, allow: [planned.action] }, settings);
  const observe = (): Promise<Assessment> => Promise.resolve(first);
  const acted = await act(plan, first, permissions, settings, { ...environment, observe });
  const report = buildReport(first, { ...details, ...acted, notes: [...notes, ...acted.notes] });
  return { ...report, sources: [], actions: report.actions.map((each) => ({ ...each, undoes: id })) };
}

/** A report object may claim any id, so the journal's comes first. */
function find(id: string, { entries, sources }: Past): Entry {
  const [entry, ...rivals] = entries
    .filter(({ action }) => action.id === id)
    .sort((a, b) => TRUST.indexOf(a.witness) - TRUST.indexOf(b.witness));
  if (entry?.witness === 'node' && rivals.some(({ action }) => action.node !== entry.action.node))
    throw new InputError(
      `several nodes claim action ${id}, so one of their reports is false; bilge history shows them`,
    );
  if (entry) return entry;
  const gaps = sources.flatMap(({ name, detail }) => (detail === undefined ? [] : `\n${name}: ${detail}`));
  throw new InputError(
    `there is no action ${id} in the history that can be read from here; run bilge history where it was taken${gaps.join('')}`,
  );
}

interface Planning {
  flags: UndoFlags;
  settings: Settings;
  environment: Environment;
  cluster?: ClusterName;
  first: Assessment;
}

async function stepFor(
  entry: Entry,
  way: { reverse: Reverse; node?: string },
  planning: Planning,
): Promise<ReverseStep | Refusal> {
  const { settings, environment, cluster, first } = planning;
  const refused = whyNotHere(entry, way, planning);
  if (refused !== undefined) return { refused };

  const { action, record, endedAt } = entry;
  const undoing = { action, record, endedAt, isThisCluster: isSameCluster(entry.cluster, cluster) };
  const context = { ...environment, signal: environment.stop, snapshot: first.snapshot };
  let step;
  try {
    step = await (await way.reverse.load())(undoing, context);
  } catch (error) {
    throw new InputError(`cannot plan the reverse of ${action.id}: ${messageOf(error)}`, { cause: error });
  }
  if ('refused' in step) return step;
  const excluded = isExcluded(settings, { rule: action.rule ?? PURPOSE, subject: step.subject, node: action.node });
  return excluded ? { refused: 'the config excludes it' } : step;
}

function whyNotHere(
  entry: Entry,
  { reverse, node }: { reverse: Reverse; node?: string },
  { flags, cluster, first }: Planning,
): string | undefined {
  const { action } = entry;
  const context = otherContextOf(entry, cluster);
  if (context !== undefined) return `it was taken in another cluster, through ${context}`;
  if (node !== undefined)
    return `only its node's journal has what it removed: run \`${undoCommand(action.id, flags, cluster?.context, node)}\``;
  if (reverse.action.changes === 'cluster')
    return flags.caller ? 'its reverse changes the cluster, and not the node; leave out --node' : undefined;
  const here = nodeOf(first.snapshot);
  return here === undefined || (action.node ?? here) === here ? undefined : `it was taken on ${action.node ?? ''}`;
}
