import pMap from 'p-map';
import { messageOf } from '../../../core/errors.ts';
import { counted, listed } from '../../../core/prose.ts';
import { withDeadline } from '../../../platform/abort.ts';
import { resourcePath } from '../../../platform/kube/paths.ts';
import type { ApiNode } from '../../cluster/read.ts';
import { failureCodeOf } from '../../read.ts';
import type { ReadContext } from '../../source.ts';
import type { Ledger } from '../ledger.ts';
import { withinBudget } from './budget.ts';
import { ledgersOfSummary, type Summary } from './summary.ts';

const MOST_NODES = 20;
const AT_ONCE = 4;
/** A kubelet's summary waits for its runtime. */
const DEADLINE_MS = 20_000;

export async function readSummaryLedgers(context: ReadContext): Promise<Ledger[]> {
  const { api, ledgers: wish = {}, note } = context;
  const nodes = wish.nodes ?? (await chooseNodes(context));
  const failures = new Map<string, unknown>();
  const answers = new Map<string, Ledger[]>();

  async function ask(node: string, stop: AbortSignal): Promise<void> {
    // One right covers every kubelet.
    if (stop.aborted || [...failures.values()].some((error) => failureCodeOf(error) === 'forbidden')) return;
    const done = answers.size + failures.size;
    wish.progress?.(`Asking the kubelet of ${node}`, { done, total: nodes.length, unit: 'nodes' });
    const path = `${resourcePath('v1', 'nodes', undefined, node)}/proxy/stats/summary`;
    try {
      const summary = await withDeadline(DEADLINE_MS, stop, (signal) => api().get<Summary>(path, { signal }));
      if (!summary) throw new Error(`there is no node ${node}`);
      answers.set(node, ledgersOfSummary(node, summary));
    } catch (error) {
      if (error !== stop.reason) failures.set(node, error);
    }
  }

  await withinBudget(context, (stop) => pMap(nodes, (node) => ask(node, stop), { concurrency: AT_ONCE }));
  const [cause] = failures.values();
  const problem = `no summary from the kubelet of ${listed([...failures.keys()])}: ${messageOf(cause)}`;
  if (failures.size > 0 && answers.size === 0) throw new Error(problem, { cause });
  if (failures.size > 0) note(problem, cause);
  const unasked = nodes.filter((node) => !answers.has(node) && !failures.has(node));
  if (unasked.length > 0) note(`it stopped before ${listed(unasked)} had answered`);
  return nodes
    .flatMap((node) => answers.get(node) ?? [])
    .filter((ledger) => wish.only?.(ledger) ?? true)
    .map((ledger) => (wish.totalsOnly ? { ...ledger, entries: [] } : ledger));
}

/** Those under pressure come first. A kubelet that has stopped reporting would only use up its deadline. */
async function chooseNodes({ api, signal, note }: ReadContext): Promise<string[]> {
  const nodes = await api().list(resourcePath('v1', 'nodes'), { signal }, ({ metadata, status }: ApiNode) => {
    const conditions = status?.conditions ?? [];
    return {
      name: metadata.name,
      pressures: conditions.filter(({ type, status }) => type.endsWith('Pressure') && status === 'True').length,
      isSilent: !conditions.some(({ type, status }) => type === 'Ready' && status !== 'Unknown'),
    };
  });
  const silent = nodes.filter(({ isSilent }) => isSilent).map(({ name }) => name);
  if (silent.length > 0) note(`not asked, since their kubelets do not report: ${listed(silent)}`);
  const ranked = nodes
    .filter(({ isSilent }) => !isSilent)
    .sort((a, b) => b.pressures - a.pressures || (a.name < b.name ? -1 : 1));
  const left = ranked.slice(MOST_NODES);
  if (left.length > 0) {
    const pressed = left.filter(({ pressures }) => pressures > 0).length;
    note(
      `at most ${MOST_NODES} kubelets are asked, so ${counted(left.length, 'node')} went uncounted, ${pressed || 'none'} of them under pressure (see --node NAME)`,
    );
  }
  return ranked.slice(0, MOST_NODES).map(({ name }) => name);
}
