import { groupBy } from '../../../../core/collections.ts';
import { CGROUPS } from '../../../../platform/linux/cgroups.ts';
import { readPids } from '../../../pressure/signals.ts';
import type { Given } from '../../../snapshot.ts';
import type { Entry, Ledger } from '../../ledger.ts';
import { containerIdIn, ownerOfCgroup } from '../cgroup-owner.ts';
import { Counter, LOWEST_LIMIT, type CountContext, type Draft, type Totals } from '../counter.ts';
import { nameOf, Owners, sumOf, type Share } from '../owners.ts';
import type { Task } from '../tasks.ts';
import type { PidLimit } from './worker.ts';

const PIDS = { resource: 'pids', unit: 'PIDs' } as const;

/** A zombie is put down to its parent, which alone can free it. */
interface PidShare extends Share {
  isOfZombies: boolean;
}

export async function readPidLedgers(context: CountContext, { runtime }: Given<never, 'runtime'>): Promise<Ledger[]> {
  const counter = new Counter(context);
  const owners = new Owners(runtime);
  const { pids, seesAll } = await counter.read('listTasks');
  const { available, capacity } = await readPids(counter.read);
  const cgroups = (await counter.attempt(() => counter.read('findPidLimits', { root: CGROUPS }))) ?? [];
  const shares = pidShares(await counter.tasks(pids));
  const draft = (totals: Totals, isMember: (task: Task) => boolean = () => true): Draft => ({
    totals,
    entries: () =>
      entriesOf(
        shares.filter(({ task }) => isMember(task)),
        owners,
      ),
  });

  const basis = `every thread takes one; the limit is the lower of kernel.pid_max and kernel.threads-max${
    seesAll ? '' : "; this node is a container, and the rest of its machine's tasks are not accounted for"
  }`;
  const ofCgroups = cgroups.flatMap((cgroup) => {
    const totals = cgroupTotals(cgroup, owners);
    return totals ? draft(totals, ({ pidCgroup }) => `${pidCgroup}/`.includes(`${cgroup.path}/`)) : [];
  });
  const ofUsers = (await userTotals(counter, shares)).map(([uid, totals]) =>
    draft(totals, (task) => task.realUid === uid),
  );
  const node = draft({ ...PIDS, name: 'node', used: capacity - available, limit: capacity, basis });
  return counter.ledgers([node], [...ofCgroups, ...ofUsers]);
}

function pidShares(tasks: Task[]): PidShare[] {
  const zombies = groupBy(
    tasks.filter(({ isZombie }) => isZombie),
    ({ parentPid }) => parentPid,
  );
  return tasks
    .filter(({ isZombie }) => !isZombie)
    .flatMap((task) => [
      { task, amount: task.threads, isOfZombies: false },
      { task, amount: zombies.get(task.pid)?.length ?? 0, isOfZombies: true },
    ])
    .filter(({ amount }) => amount > 0);
}

function entriesOf(shares: PidShare[], owners: Owners): Entry[] {
  return [...groupBy(shares, ({ isOfZombies }) => isOfZombies)].flatMap(([isOfZombies, some]) =>
    owners.entries(some, isOfZombies ? 'zombies' : 'processes'),
  );
}

function cgroupTotals({ path, used, limit }: PidLimit, owners: Owners): Totals | undefined {
  const names = path.split('/');
  const [leaf = '', parent = ''] = names.toReversed();
  const [own, above] = [ownerOfCgroup(leaf), ownerOfCgroup(parent)];
  const totals = (name: string, basis: string): Totals => ({ ...PIDS, name, used, limit, basis });
  const pod = [own, above].find((owner) => owner?.kind === 'Pod');
  if (pod) {
    const [name, container] = [nameOf(owners.pod(pod.uid)), owners.container(containerIdIn(leaf))];
    if (container !== undefined) return totals(`${name}/${container}`, "the limit is the container's pids.max");
    if (pod === own) return totals(name, "the limit is the pod's pids.max, from the kubelet's podPidsLimit");
  }
  if (limit < LOWEST_LIMIT) return undefined;
  return own && !names.slice(0, -1).some(ownerOfCgroup)
    ? totals(nameOf(own), "the limit is the unit's TasksMax")
    : totals(`cgroup${path.replace(/\s/g, '_') || '/'}`, "the limit is the cgroup's pids.max");
}

/** RLIMIT_NPROC counts all of a user's threads against the limit of the one that forks. Root is exempt. */
async function userTotals(counter: Counter, shares: PidShare[]): Promise<[number, Totals][]> {
  const limited = shares.filter(({ task }) => task.realUid !== 0);
  const answers = await counter.each('processLimitsOf', [...new Set(limited.map(({ task }) => task.pid))]);
  const limits = new Map(answers.filter(({ limit }) => limit >= LOWEST_LIMIT).map(({ pid, limit }) => [pid, limit]));
  const userName = await counter.userNames();
  return [...groupBy(limited, ({ task }) => task.realUid)].flatMap(([uid, own]): [number, Totals][] => {
    const limit = own.reduce((lowest, { task }) => Math.min(lowest, limits.get(task.pid) ?? Infinity), Infinity);
    const basis = `the limit is the lowest RLIMIT_NPROC among the processes of UID ${uid}`;
    return limit === Infinity ? [] : [[uid, { ...PIDS, name: userName(uid), used: sumOf(own), limit, basis }]];
  });
}
