import { groupBy } from '../../core/collections.ts';
import { withLinkedSignal } from '../../platform/abort.ts';
import { listLayerStats } from '../../platform/cri/read-disk-usage.ts';
import type { Given, Parts } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import { readCounts } from './counts.ts';
import { missesTarget, resourceOf, type PodUsage, type Reading } from './pressure.ts';
import { DEFAULT_MARGIN_PERCENT, defaultTargets } from './threshold.ts';
import type { PodTree, UsageOperations } from './worker.ts';

type Context = Pick<ReadContext, 'host' | 'signal'>;
type Known = Given<'kubelet' | 'mounts', 'runtime'>;

const WALK_MS = 5000;
/** Wider than the margin at which a finding is made, so that one with a raised margin still names the holders. */
const MARGIN_PERCENT = 3 * DEFAULT_MARGIN_PERCENT;

export async function readUsageNearThresholds(
  context: ReadContext,
  parts: Given<'kubelet' | 'mounts' | 'signals' | 'eviction-thresholds', 'runtime'>,
): Promise<Parts['usage']> {
  const targets = defaultTargets(parts['eviction-thresholds'], parts.signals, MARGIN_PERCENT);
  const starved = parts.signals.filter((reading) => missesTarget(reading, targets));
  const near = defaultTargets(parts['eviction-thresholds'], parts.signals, DEFAULT_MARGIN_PERCENT);
  const short = starved.filter((reading) => missesTarget(reading, near));
  const [usage, counts] = await Promise.all([readUsage(context, parts, starved), readCounts(context, parts, short)]);
  return counts.length > 0 ? { ...usage, counts } : usage;
}

/** What each pod would give back of the starved resources. Where a figure is in doubt, it is the lower one. */
export async function readUsage(context: Context, parts: Known, starved: Reading[]): Promise<Parts['usage']> {
  if (starved.length === 0) return { pods: [] };
  const read = context.host.reader<UsageOperations>(context);
  const filesystems = [...new Set(starved.flatMap(({ filesystem }) => filesystem ?? []))];
  const podUids = new Set(await read('listPodUids', parts.kubelet, parts.mounts));
  const trees = filesystems.length === 0 ? [] : await readTrees(context, parts, filesystems);

  const pods: PodUsage[] = [];
  const logs: NonNullable<Parts['usage']['logs']> = [];
  // Signals of one filesystem are the same resource under several names. Of memory's two, the node's counts less.
  for (const same of groupBy(starved, (one) => `${resourceOf(one.signal)} ${one.filesystem ?? ''}`).values()) {
    const { signal, filesystem } = same.reduce((chosen, one) => (one.signal === 'memory.available' ? one : chosen));
    const resource = resourceOf(signal);
    if (resource === 'memoryBytes' || resource === 'pids') {
      for (const [podUid, amount] of await read('measurePodCgroups', signal, parts.mounts))
        pods.push({ podUid, resource, amount });
    } else if (filesystem !== undefined) {
      const here = trees.filter((tree) => tree.filesystem === filesystem);
      const total = (some: PodTree[]): number => some.reduce((sum, tree) => sum + tree[resource], 0);
      for (const [podUid, own] of groupBy(here, (tree) => tree.podUid)) {
        const isPartial = own.some((tree) => tree.isPartial);
        pods.push({ podUid, resource, filesystem, amount: total(own), ...(isPartial && { isPartial }) });
      }
      logs.push({ resource, filesystem, amount: total(here.filter(({ kind }) => kind === 'logs')) });
    }
  }
  const held = pods.filter(({ podUid, amount, isPartial }) => podUids.has(podUid) && (amount > 0 || isPartial));
  return { pods: held.sort((a, b) => b.amount - a.amount), logs };
}

/** The runtime's figures lag, so they only stand in for layers that cannot be walked: stopped, or not an overlay. */
async function readTrees(context: Context, parts: Known, filesystems: string[]): Promise<PodTree[]> {
  const { root, podLogsDir } = parts.kubelet;
  const read = context.host.reader<UsageOperations>({ signal: context.signal, deadlineMs: 3 * WALK_MS });
  const [walked, reported] = await Promise.all([
    read('measurePodTrees', { root, podLogsDir, filesystems, budgetMs: WALK_MS }),
    reportedLayers(context, parts).catch(() => []),
  ]);
  context.signal.throwIfAborted();
  const walkedIds = new Set(walked.map(({ containerId }) => containerId));
  // The kubelet does not count a sandbox's own layer.
  const sandboxIds = new Set<string | undefined>(parts.runtime?.sandboxes.map(({ id }) => id));
  return [...walked, ...reported.filter(({ containerId }) => !walkedIds.has(containerId))].filter(
    ({ containerId }) => !sandboxIds.has(containerId),
  );
}

async function reportedLayers({ host, signal }: Context, { kubelet, mounts }: Known): Promise<PodTree[]> {
  if (kubelet.runtimeEndpoint === undefined) return [];
  const { channel } = await host.runtime(kubelet.runtimeEndpoint);
  const layers = await withLinkedSignal([signal, AbortSignal.timeout(WALK_MS)], (either) =>
    listLayerStats(channel, either),
  );
  const folders = [...new Set(layers.map(({ folder }) => folder))];
  const devices = await host.reader<UsageOperations>({ signal })('filesystemsOf', folders, mounts);
  return layers.flatMap(({ folder, ...layer }) => {
    const filesystem = devices[folders.indexOf(folder)];
    return filesystem === undefined ? [] : { ...layer, filesystem, kind: 'layer', isPartial: false };
  });
}
