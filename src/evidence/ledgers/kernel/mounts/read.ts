// fs.mount-max holds for each mount namespace apart.
import { groupBy } from '../../../../core/collections.ts';
import { foldersUpFrom, isWithin } from '../../../../core/node/mount.ts';
import type { Given } from '../../../snapshot.ts';
import type { Detail, Entry, Ledger, LedgerOwner } from '../../ledger.ts';
import { containerIdIn } from '../cgroup-owner.ts';
import { Counter, type CountContext, type Draft } from '../counter.ts';
import { keyOf, largest, Owners } from '../owners.ts';

const POD_FOLDER = /\/pods\/([0-9a-f]{32}|[0-9a-f-]{36})\//;
/** A folder stands for the mounts in it from this share of them. */
const NEARLY_ALL = 0.9;

export async function readMountLedgers(context: CountContext, { runtime }: Given<never, 'runtime'>): Promise<Ledger[]> {
  const counter = new Counter(context);
  const owners = new Owners(runtime);
  const { pids } = await counter.read('listTasks');
  const limit = await counter.setting('fs/mount-max');
  const totals = { resource: 'mounts', unit: 'mounts', limit } as const;
  const pathsFrom = context.ledgers?.totalsOnly ? Infinity : 0;
  const [{ count, paths } = { count: 0, paths: [] }] = await counter.read(
    'mountPathsOf',
    [{ pid: 'self', pathsFrom }],
    0,
  );
  const node: Draft = {
    totals: { ...totals, name: 'node', used: count, basis: 'the limit is fs.mount-max' },
    entries: () => entriesOfNode(paths, owners),
  };

  const namespaces = groupBy(await counter.each('mountNamespacesOf', pids), ({ namespace }) => namespace);
  const firsts = [...namespaces.values()].flatMap((members) => members.slice(0, 1));
  const tables = await counter.each(
    'mountPathsOf',
    firsts.map(({ pid }) => ({ pid, pathsFrom: Infinity })),
  );
  const basis = "the limit is fs.mount-max, for this process's mount namespace";
  const others = tables.map(({ pid, count }): Draft => ({
    totals: { ...totals, name: `process/${pid}`, used: count, basis },
    async entries() {
      const [task] = await counter.tasks([Number(pid)]);
      const [table] = await counter.each('mountPathsOf', [{ pid, pathsFrom: 0 }]);
      if (!task || !table) return [];
      const name = owners.container(task.containerId);
      return [{ owner: owners.of(task), use: 'mounts', name, amount: table.count, parts: partsOf(table.paths) }];
    },
  }));
  return counter.ledgers([node], others);
}

export function entriesOfNode(paths: string[], owners: Owners): Entry[] {
  const placed = paths.map((path) => {
    const uid = POD_FOLDER.exec(path)?.[1];
    return { path, pod: uid === undefined ? owners.podOf(containerIdIn(path)) : owners.pod(uid) };
  });
  return [...groupBy(placed, ({ path, pod }) => (pod ? keyOf(pod) : path.split('/', 3).join('/'))).values()].map(
    (group) => {
      const own = group.map(({ path }) => path);
      const owner: LedgerOwner = group[0]?.pod ?? { kind: 'Path', path: commonFolder(own) };
      return { owner, use: 'mounts', amount: own.length, parts: own.length > 1 ? partsOf(own) : undefined };
    },
  );
}

function commonFolder(paths: string[]): string {
  return foldersUpFrom(paths[0] ?? '/').find((folder) => paths.every((path) => isWithin(path, folder))) ?? '/';
}

/** Goes down to the folder that holds nearly all of them, and says how many are in each of its own. */
function partsOf(paths: string[]): Detail[] {
  let [within, aside]: [string[], Detail[]] = [paths, []];
  for (let depth = 2; ; depth++) {
    const groups = [...groupBy(within, (path) => path.split('/', depth).join('/')).values()];
    const main = groups.find(({ length }) => length >= paths.length * NEARLY_ALL);
    const goesOn = main?.some((path) => path.split('/').length > depth) === true;
    const ended = groups.filter((group) => !goesOn || group !== main);
    aside = largest([
      ...aside,
      ...ended.map((group) => ({ kind: 'Path', path: commonFolder(group), amount: group.length })),
    ]);
    if (!main || !goesOn) return aside;
    within = main;
  }
}
