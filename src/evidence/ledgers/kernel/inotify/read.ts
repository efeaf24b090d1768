// The kernel tells no one what a user has of inotify, so every descriptor on the node is looked at.
import { groupBy } from '../../../../core/collections.ts';
import type { Descriptor } from '../../../../platform/linux/descriptors.ts';
import type { Given } from '../../../snapshot.ts';
import type { Ledger } from '../../ledger.ts';
import { Counter, nearestFirst, type CountContext, type Draft } from '../counter.ts';
import { Owners, sumOf } from '../owners.ts';
import type { Task } from '../tasks.ts';

type Amounts = Record<'instances' | 'watches', number>;

interface InotifyCount {
  /** They are the same for every user. */
  limits: Amounts;
  users: { uid: number; name: string; holders: (Amounts & { task: Task })[] }[];
}

const MOST_USERS = 4;

/** `seen` gives every inotify descriptor, if another source has just looked. */
export async function countInotify(
  counter: Counter,
  seen?: () => Promise<Descriptor[] | undefined>,
): Promise<InotifyCount> {
  const { pids } = await counter.read('listTasks');
  const limits = { instances: await limitOf(counter, 'instances'), watches: await limitOf(counter, 'watches') };
  const userName = await counter.userNames();
  const known = await seen?.();
  const places = known
    ? [...groupBy(known, ({ pid }) => pid)].map(([pid, own]) => ({ pid, among: own.map(({ fd }) => fd) }))
    : pids.map((pid) => ({ pid }));
  // Of those that share an instance, the first counts, and that should be the oldest.
  const found = (await counter.each('findInstances', places)).flat().sort((a, b) => a.pid - b.pid);
  const distinct = (await counter.attempt(() => counter.read('distinctInstances', found))) ?? [];
  const instances = groupBy(await counter.each('countWatches', distinct), ({ pid }) => pid);
  const holders = (await counter.tasks([...instances.keys()])).map((task) => {
    const own = instances.get(task.pid) ?? [];
    const watches = own.reduce((sum, instance) => sum + instance.watches, 0);
    return { uid: own[0]?.uid ?? 0, task, instances: own.length, watches };
  });
  const users = new Map([[0, []], ...groupBy(holders, ({ uid }) => uid)]);
  return { limits, users: [...users].map(([uid, own]) => ({ uid, name: userName(uid), holders: own })) };
}

/** The two are one setting, except on a node that is itself in a user namespace. Linux before 4.11 lacks the second. */
async function limitOf(counter: Counter, unit: keyof Amounts): Promise<number> {
  const machine = await counter.setting(`fs/inotify/max_user_${unit}`);
  return Math.min(machine, Number((await counter.read('readText', `/proc/sys/user/max_inotify_${unit}`)) ?? machine));
}

export async function readInotifyLedgers(
  context: CountContext,
  { runtime }: Given<never, 'runtime'>,
): Promise<Ledger[]> {
  const counter = new Counter(context);
  const owners = new Owners(runtime);
  const { limits, users } = await countInotify(counter);
  const drafts = (['instances', 'watches'] as const).flatMap((unit) => {
    const ofUsers = users.map(({ uid, name, holders }): Draft => {
      const shares = holders.map((holder) => ({ task: holder.task, amount: holder[unit] }));
      const basis = `the limit is fs.inotify.max_user_${unit}, for UID ${uid} in all pods and units together`;
      const totals = { resource: 'inotify', name, unit, used: sumOf(shares), limit: limits[unit], basis } as const;
      return { totals, entries: () => owners.entries(shares) };
    });
    const { only = () => true } = context.ledgers ?? {};
    return nearestFirst(
      ofUsers.filter(({ totals }) => (totals.used > 0 || totals.name === 'root') && only(totals)),
    ).slice(0, MOST_USERS);
  });
  return counter.ledgers(nearestFirst(drafts));
}
