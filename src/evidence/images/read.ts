import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { groupBy } from '../../core/collections.ts';
import { sumHeld, type Held } from '../../core/held.ts';
import { CRI_NAMESPACE } from '../../core/node/containerd.ts';
import { CONTAINERD } from '../../core/node/runtime.ts';
import { describeObject } from '../../core/object.ts';
import { readSnapshotUsage } from '../../platform/containerd/read-store.ts';
import type { Channel } from '../../platform/cri/channel.ts';
import { readRuntimeFolders } from '../../platform/cri/read-disk-usage.ts';
import {
  listImages,
  readLayers,
  readRuntimeConfig,
  readSandboxImage,
  resolveImage,
  type RuntimeImage,
} from '../../platform/cri/read-images.ts';
import type { Owners } from '../node/ownership.ts';
import type { Given } from '../snapshot.ts';
import type { ReadContext } from '../source.ts';
import type { Image } from './image.ts';

const SANDBOX = 'it is the sandbox image, without which no pod can start';
const USUAL_SANDBOX = /[/-]pause(-\w+)?[:@]/;

export async function readImages(
  { host, signal, note }: ReadContext,
  owners: Given<'kubelet' | 'node-pods' | 'static-pods' | 'runtime'>,
): Promise<Image[]> {
  const runtime = await host.runtime(owners.kubelet.runtimeEndpoint ?? '');
  const { channel } = runtime;
  const [all, config, { name }] = await Promise.all([
    listImages(channel, signal),
    readRuntimeConfig(channel, signal),
    runtime.version(signal),
  ]);
  // containerd 2 leaves both out. It pins the sandbox image.
  const { sandboxImage, containerd } = config as { sandboxImage?: string; containerd?: { snapshotter?: string } };
  const needs = await findNeeds(channel, all, sandboxImage, owners, signal);
  const ids = all.map(({ id }) => id);
  const hasUnused = ids.some((id) => !needs.has(id));
  // CRI-O makes up a digest for every tagged image, and so does Docker with its newer image store.
  const isContainerd = name === CONTAINERD;
  if (hasUnused && !isContainerd)
    note(
      `${name} does not tell which images came from a registry, so none is safe to remove; their layers are not measured`,
    );
  const shares =
    hasUnused && isContainerd
      ? await findShares(channel, containerd?.snapshotter, ids, (id) => needs.has(id), signal)
      : new Map<string, Held>();
  return all.map(({ id, repoTags, repoDigests, size }) => ({
    id,
    names: [...repoTags, ...repoDigests],
    // `ctr images import` makes up a digest, under a name that no registry has.
    isPullable:
      isContainerd && repoDigests.some((digest) => !/^(docker\.io\/library\/)?import-\d{4}-|^localhost\//.test(digest)),
    // Its packed copy goes too, unless all its layers are a needed image's.
    diskBytes: shares.get(id)?.inodes === 0 ? 0 : (shares.get(id)?.diskBytes ?? 0) + Number(size),
    inodes: shares.get(id)?.inodes,
    neededBy: needs.get(id),
  }));
}

/** Why each image that must stay must, by id. */
async function findNeeds(
  channel: Channel,
  images: RuntimeImage[],
  configuredSandbox: string | undefined,
  owners: Owners,
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const { runtime, 'node-pods': nodePods, 'static-pods': manifests } = owners;
  if (nodePods.onlyNamespace !== undefined) throw new Error("other namespaces' pods may need any image");
  const newest = runtime.sandboxes
    .filter(({ ready }) => ready)
    .sort((a, b) => a.createdAt - b.createdAt)
    .at(-1);
  const sandboxImage = configuredSandbox ?? (newest && (await readSandboxImage(channel, newest.id, signal)));

  // Where an image has several reasons, the last one is given.
  const reasons = new Map<string | undefined, string>([
    ...runtime.containers.flatMap(({ name, images: refs = [] }) =>
      refs.map((ref) => [ref, `container ${name} uses it`] as const),
    ),
    ...manifests.flatMap(({ file, images: names = [] }) => names.map((name) => [name, `${file} names it`] as const)),
    ...nodePods.pods.flatMap((pod) =>
      (pod.images ?? []).map((name) => [name, `${describeObject({ kind: 'Pod', ...pod })} names it`] as const),
    ),
    [sandboxImage, SANDBOX],
  ]);
  const ids = new Map(
    images.flatMap(({ id, repoTags, repoDigests }) =>
      [id, ...repoTags, ...repoDigests].map((name) => [name, id] as const),
    ),
  );
  const needs = new Map<string, string>();
  for (const [name, reason] of reasons) {
    // A name that is no valid reference can be no image's, and some runtimes refuse it.
    const id =
      name &&
      (ids.get(name) ?? (/^[a-z0-9][\w.:@/-]*$/.test(name) ? await resolveImage(channel, name, signal) : undefined));
    if (id) needs.set(id, reason);
  }

  for (const { id, pinned, repoTags, repoDigests } of images) {
    if (pinned) needs.set(id, 'the runtime has it pinned');
    else if ([...repoTags, ...repoDigests].some((name) => USUAL_SANDBOX.test(name))) needs.set(id, SANDBOX);
  }
  if (!sandboxImage && !images.some(({ id, pinned }) => pinned || needs.get(id) === SANDBOX)) {
    throw new Error('the runtime does not tell which image its sandboxes need');
  }
  return needs;
}

/** What each unused image holds. A layer that a needed image has counts for none; one that unused ones share, in equal parts. */
async function findShares(
  channel: Channel,
  configuredSnapshotter: string | undefined,
  ids: string[],
  isNeeded: (id: string) => boolean,
  signal: AbortSignal,
): Promise<Map<string, Held>> {
  const snapshotter =
    configuredSnapshotter ??
    basename((await readRuntimeFolders(channel, signal)).imagefs).replace('io.containerd.snapshotter.v1.', '');
  const uses: { id: string; key: string }[] = [];
  for (const id of ids) uses.push(...chainOf(await readLayers(channel, id, signal)).map((key) => ({ id, key })));
  const shares = new Map<string, Held>(uses.map(({ id }) => [id, { diskBytes: 0, inodes: 0 }]));
  for (const [key, users] of groupBy(uses, (use) => use.key)) {
    if (users.some(({ id }) => isNeeded(id))) continue;
    const usage = await readSnapshotUsage({ channel, namespace: CRI_NAMESPACE, signal }, { snapshotter, key }).catch(
      () => undefined,
    );
    const part = usage && {
      diskBytes: Math.ceil(usage.diskBytes / users.length),
      inodes: Math.ceil(usage.inodes / users.length),
    };
    for (const { id } of users) {
      const share = shares.get(id);
      if (part && share) shares.set(id, sumHeld([share, part]));
      else shares.delete(id);
    }
  }
  return shares;
}

/** containerd names an unpacked layer by a digest of it and all below it. */
function chainOf(layers: string[]): string[] {
  const chain: string[] = [];
  for (const layer of layers) {
    const below = chain.at(-1);
    chain.push(
      below === undefined ? layer : `sha256:${createHash('sha256').update(`${below} ${layer}`).digest('hex')}`,
    );
  }
  return chain;
}
