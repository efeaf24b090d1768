import { isUnfinished } from '../../../pods/pod.ts';
import type { Given } from '../../../snapshot.ts';
import { Absent } from '../../../source.ts';
import type { Entry, Ledger } from '../../ledger.ts';
import { Counter, type CountContext } from '../counter.ts';
import { Owners, sharesOf } from '../owners.ts';

type Known = Given<never, 'runtime' | 'node-pods'>;

/** The table is read in one call, which must end before the worker is taken to be stuck. */
const READ_MS = 10_000;

export async function readConntrackLedgers(context: CountContext, parts: Known): Promise<Ledger[]> {
  const counter = new Counter(context);
  const usage = await counter.read('conntrackTotals');
  if (!usage) throw new Absent('this kernel tracks no connections: nf_conntrack is not loaded');
  const { used, limit } = usage;
  const basis = `net.netfilter.nf_conntrack_max ${limit > 0 ? 'is the limit' : 'sets no limit'}; a connection between two pods here counts for the one that opened it`;
  const totals = { resource: 'conntrack', name: 'node', unit: 'connections', used, basis } as const;
  return counter.ledgers([
    { totals: { ...totals, limit: limit || Number.MAX_SAFE_INTEGER }, entries: () => countConnections(counter, parts) },
  ]);
}

async function countConnections(counter: Counter, parts: Known): Promise<Entry[]> {
  const owners = new Owners(parts.runtime);
  const tasks = (await counter.tasks()).filter(({ isKernel }) => !isKernel);
  const networks = await counter.each(
    'networksOf',
    tasks.map(({ pid }) => pid),
  );
  const ofNode = networks.find(({ pid }) => pid === 1)?.namespace;
  const podUids = new Map(tasks.map(({ pid, podUid }) => [pid, podUid]));
  const onNode = networks.filter(({ namespace }) => namespace === ofNode).map(({ pid }) => pid);
  // A network agent's child may be visiting another pod's network, so a pod that is also on the node's has none.
  const visitors = new Set(onNode.map((pid) => podUids.get(pid)));
  const residents = new Map<string, [number, string]>();
  for (const { pid, namespace } of networks.toReversed()) {
    const uid = podUids.get(pid);
    if (uid !== undefined && !visitors.has(uid)) residents.set(namespace, [pid, uid]);
  }
  // A sandbox with a kernel of its own may show no address in its namespace.
  const listed = (parts['node-pods']?.pods ?? [])
    .filter(isUnfinished)
    .flatMap(({ address, uid, staticUid }) => (address ? [[address, staticUid ?? uid] as const] : []));
  const held = (await counter.each('socketsOf', onNode)).reverse();
  const tally = await counter.attempt(() =>
    counter.read('countFlows', {
      pods: new Map(residents.values()),
      listed: new Map(listed),
      sockets: new Map(held.flatMap(({ pid, sockets }) => sockets.map((inode) => [inode, pid]))),
      budgetMs: Math.min(counter.msLeft, READ_MS),
    }),
  );
  counter.isPartial ||= tally?.isPartial === true;

  const ends = tally?.ends ?? [];
  const ofProcesses = ends.flatMap(({ end, ...rest }) => (typeof end === 'number' ? { pid: end, ...rest } : []));
  const others = ends.flatMap(({ end, ...rest }): Entry | [] => {
    if (typeof end === 'number') return [];
    const name = end === 'closed' ? 'closed-connections' : 'forwarded-connections';
    const owner = end.startsWith('pod ') ? owners.pod(end.slice('pod '.length)) : ({ kind: 'Kernel', name } as const);
    return { owner, use: 'connections', ...rest };
  });
  return [...others, ...owners.entries(sharesOf(tasks, ofProcesses))];
}
