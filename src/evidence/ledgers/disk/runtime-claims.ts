// Asks the runtime whose its folders are.
import { posix } from 'node:path';
import pMap from 'p-map';
import { messageOf } from '../../../core/errors.ts';
import { CONTAINERD, type RuntimeContainer } from '../../../core/node/runtime.ts';
import { withDeadline } from '../../../platform/abort.ts';
import { unlessGone } from '../../../platform/cri/channel.ts';
import type { Channel } from '../../../platform/cri/channel.ts';
import { readRuntimeFolders } from '../../../platform/cri/read-disk-usage.ts';
import { readContainerMounts } from '../../../platform/cri/read-mounts.ts';
import type { ReadContext } from '../../source.ts';
import { readContainerdClaims } from './containerd-claims.ts';
import type { Claim } from './filesystem.ts';
import type { ContainerMount } from './mounted-trees.ts';

export interface RuntimeClaims {
  claims: Claim[];
  /** By id. */
  containerNames: Map<string, string>;
  /** Those of running containers are in /proc. */
  stoppedMounts: (Omit<ContainerMount, 'device' | 'folder'> & { path: string })[];
}

/** Tells a runtime that hangs from one that has much to list. */
const FIRST_ANSWER_MS = 3000;
const MOST_STOPPED = 200;
const PARALLEL_CALLS = 4;
/** CRI names the folder of containerd's snapshotter, and of CRI-O's images. */
const INSIDE_ROOT = /\/(io\.containerd\.snapshotter\.v1\.[^/]+|[^/]+-images)$/;

/** It never fails: what the runtime did not tell in time is noted, and left out. */
export async function readRuntimeClaims(
  { host, signal, note, now }: Pick<ReadContext, 'host' | 'signal' | 'note' | 'now'>,
  endpoint: string | undefined,
  deadlineMs: number,
): Promise<RuntimeClaims> {
  const found: RuntimeClaims = { claims: [], containerNames: new Map(), stoppedMounts: [] };
  const lacking = 'images and stopped containers are not told apart';
  try {
    if (endpoint === undefined) throw new Error("the container runtime's socket was not found");
    const runtime = await host.runtime(endpoint);
    await withDeadline(deadlineMs, signal, async (inTime) => {
      const { channel } = runtime;
      const { name } = await withDeadline(FIRST_ANSWER_MS, inTime, (first) => runtime.version(first));
      const [containers, { imagefs }] = await Promise.all([
        runtime.listContainers({}, inTime),
        readRuntimeFolders(channel, inTime),
      ]);
      const root = posix.normalize(imagefs).replace(INSIDE_ROOT, '');
      found.claims = [{ owner: { kind: 'Runtime', name }, use: 'folder', path: root }];
      found.containerNames = new Map(containers.map((container) => [container.id, container.name]));
      found.stoppedMounts = await readStoppedMounts(channel, containers, inTime);
      if (name !== CONTAINERD) {
        note(`${lacking}: ${name} does not tell where it keeps each`);
        return;
      }
      const usedImages = new Set(containers.flatMap(({ images = [] }) => images));
      const stored = await readContainerdClaims({ channel, signal: inTime, note, now }, usedImages);
      found.claims = [...stored, ...found.claims];
    });
  } catch (error) {
    if (!signal.aborted) note(`${lacking}: ${messageOf(error)}`);
  }
  return found;
}

/** A pod that has ended, or keeps crashing, may be what filled its hostPath. */
async function readStoppedMounts(
  channel: Channel,
  containers: RuntimeContainer[],
  signal: AbortSignal,
): Promise<RuntimeClaims['stoppedMounts']> {
  const oldestFirst = containers.toSorted((a, b) => a.createdAt - b.createdAt);
  const latest = new Map(oldestFirst.map((container) => [`${container.podUid} ${container.name}`, container]));
  const stopped = [...latest.values()].filter(({ state, podUid }) => state === 'exited' && podUid !== '');
  const mounts = await pMap(
    stopped.slice(-MOST_STOPPED),
    async ({ id, podUid }) =>
      ((await unlessGone(readContainerMounts(channel, id, signal))) ?? []).map((mount) => ({
        podUid,
        path: mount.hostPath,
        seenAs: mount.containerPath,
        isReadOnly: mount.readonly,
      })),
    { concurrency: PARALLEL_CALLS },
  );
  return mounts.flat();
}
