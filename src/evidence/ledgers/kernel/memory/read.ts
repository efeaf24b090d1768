import { groupBy } from '../../../../core/collections.ts';
import { CGROUPS } from '../../../../platform/linux/cgroups.ts';
import { readMemory } from '../../../pressure/signals.ts';
import type { Given } from '../../../snapshot.ts';
import type { Entry, Ledger } from '../../ledger.ts';
import { Counter, type CountContext, type Totals } from '../counter.ts';
import { keyOf, Owners, sumOf } from '../owners.ts';
import type { MemorySurvey } from './cgroups.ts';
import { divideCharges } from './charges.ts';
import { kernelPools } from './pools.ts';
import { nameThings, settleShared } from './shared.ts';

/** An owner's descriptors and System V segments are looked at from this much shared memory that is in no tmpfs of its. */
const WORTH_A_LOOK = 2 ** 20;

const OF_MACHINE =
  "all but free memory and inactive cached files: what the kubelet counts, and the kernel's own memory, which it does not";
const OF_CONTAINER =
  "this node is a container: its cgroup less inactive cached files, as the kubelet counts it, and its tmpfs files that are charged elsewhere; the rest of the machine's memory is out of sight";

export async function readMemoryLedgers(
  context: CountContext,
  { runtime }: Given<never, 'runtime'>,
): Promise<Ledger[]> {
  const counter = new Counter(context);
  const isShallow = context.ledgers?.totalsOnly === true;
  // The two are read back to back, since whatever moves between them is not accounted for.
  const survey = await counter.read('surveyMemory', { root: CGROUPS, proc: '/proc', isShallow });
  const { available, capacity } = await readMemory(counter.read);
  const totals = totalsOf(survey, capacity - available, capacity);
  let uncharged = 0;
  const ledgers = await counter.ledgers([
    {
      totals,
      async entries() {
        const counted = await countMemory(counter, survey, new Owners(runtime));
        uncharged = counted.uncharged;
        return survey.isContained
          ? counted.entries
          : [...counted.entries, ...kernelPools(survey, counted.entries, totals.used)];
      },
    },
  ]);
  return ledgers.map((ledger) => ({
    ...ledger,
    used: totals.used + uncharged,
    beyondKubelet: (totals.beyondKubelet ?? 0) + uncharged,
  }));
}

function totalsOf({ machine, isContained, spareBytes }: MemorySurvey, workingSet: number, limit: number): Totals {
  const inUse = limit - (machine.MemFree ?? 0) - spareBytes - (machine['Inactive(file)'] ?? 0);
  const used = isContained ? workingSet : inUse;
  const basis = isContained ? OF_CONTAINER : OF_MACHINE;
  return {
    resource: 'memory',
    name: 'node',
    unit: 'bytes',
    used,
    limit,
    beyondKubelet: Math.max(0, used - workingSet),
    basis,
  };
}

async function countMemory(
  counter: Counter,
  survey: MemorySurvey,
  owners: Owners,
): Promise<{ entries: Entry[]; uncharged: number }> {
  const tasks = await counter.tasks();
  const { entries, shared } = divideCharges(survey.top, tasks, owners);
  const filesystems = (await counter.attempt(() => counter.read('measureTmpfs'))) ?? [];
  const inTmpfs = groupBy(nameThings({ filesystems, namespaces: [], memfds: [] }, [], owners), ({ owner }) =>
    keyOf(owner),
  );
  const pids = shared
    .filter(({ owner, amount }) => amount - sumOf(inTmpfs.get(keyOf(owner)) ?? []) >= WORTH_A_LOOK)
    .flatMap((charge) => charge.tasks.map(({ pid }) => pid));
  const namespaces = (await counter.attempt(() => counter.read('listSegments', [1, ...pids]))) ?? [];
  const memfds = (await counter.each('measureMemfds', pids)).flat();

  const { SwapTotal, SwapFree } = survey.machine;
  const things = nameThings({ filesystems, namespaces, memfds }, tasks, owners);
  const settled = settleShared(shared, things, survey.isContained && SwapTotal === SwapFree);
  return { entries: merged([...entries, ...settled.entries]), uncharged: settled.uncharged };
}

/** One entry for each owner, use, name and path. */
function merged(entries: Entry[]): Entry[] {
  const same = groupBy(entries, ({ owner, use, name, path }) => [keyOf(owner), use, name, path].join('\n'));
  return [...same.values()].flatMap((group) => {
    const [first] = group.toSorted((a, b) => b.amount - a.amount);
    return first ? { ...first, amount: sumOf(group) } : [];
  });
}
