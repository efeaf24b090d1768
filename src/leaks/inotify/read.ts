import { messageOf } from '../../core/errors.ts';
import { inotifySeenIn } from '../../evidence/deleted-files/read.ts';
import { Counter } from '../../evidence/ledgers/kernel/counter.ts';
import { countInotify } from '../../evidence/ledgers/kernel/inotify/read.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { Host } from '../../platform/host.ts';
import { fullestShare, type InotifyUse } from './judge.ts';
import type { InotifyOperations } from './worker.ts';

/** From this share of a limit, pods' logs are looked at, and an agent counts more often. */
const NEAR = 0.5;
/** A count reads the link of every descriptor on the node, so an agent waits this many times as long as it took. */
const PAUSE = { calm: 2000, near: 100 };
const CALM_PAUSE_MS = { least: 5 * 60_000, most: 60 * 60_000 };

const kept = new WeakMap<Host, { use: InotifyUse; until: number }>();

export async function readInotifyUse(context: ReadContext, parts: Given<'kubelet'>): Promise<InotifyUse> {
  const { host, signal, watch, note } = context;
  const startedAt = performance.now();
  const earlier = watch && kept.get(host);
  if (earlier && startedAt < earlier.until) return earlier.use;

  const counter = new Counter({ ...context, ledgers: undefined });
  // The walk may stall on a stuck process, which is no cost of this count.
  let waitedMs = 0;
  const { limits, users } = await countInotify(counter, () => {
    const askedAt = performance.now();
    return inotifySeenIn(parts).finally(() => (waitedMs = performance.now() - askedAt));
  });
  signal.throwIfAborted();
  const use: InotifyUse = {
    limits,
    users: users.map(({ name, holders }) => ({
      name,
      holders: holders.map(({ task: { pid, command, unit, podUid }, instances, watches }) => ({
        process: { pid, command, unit, podUid },
        instances,
        watches,
      })),
    })),
    refused: [],
  };
  const isNear = use.users.some((user) => fullestShare(user, limits) >= NEAR);
  if (isNear) {
    try {
      use.refused = await host.reader<InotifyOperations>({ signal })(
        'findInotifyRefusals',
        parts.kubelet,
        context.now(),
      );
    } catch (error) {
      signal.throwIfAborted();
      note(`which pods inotify has failed was not looked for: ${messageOf(error)}`);
    }
  }

  const tookMs = performance.now() - startedAt - waitedMs;
  const calmMs = Math.min(Math.max(tookMs * PAUSE.calm, CALM_PAUSE_MS.least), CALM_PAUSE_MS.most);
  if (watch && !counter.isPartial) kept.set(host, { use, until: startedAt + (isNear ? tookMs * PAUSE.near : calmMs) });
  return use;
}
