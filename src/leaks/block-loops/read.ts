import { posix } from 'node:path';
import type { FileIdentity } from '../../core/node/loop.ts';
import { indexMounts, type Mount } from '../../core/node/mount.ts';
import { aliasesOf } from '../../core/node/propagation.ts';
import { livenessOnNode, ownershipIn, type Owners } from '../../evidence/node/ownership.ts';
import { stillThere } from '../../evidence/node/second-sighting.ts';
import { keepersIn } from '../../evidence/node/vanished-pods.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { Reader } from '../../platform/host.ts';
import type { BlockLoop, LeakedLoop } from './judge.ts';
import type { BlockLoopOperations } from './worker.ts';

const DELETED = / \(deleted\)$/;
/** Under the kubelet's root. CSI has `dev` after the volume; in-tree plugins have their own names for it. */
const MAP_FILE = /^plugins\/kubernetes\.io[^ ]*?\/volumeDevices\/(.+?)(?:\/dev)?\/([\da-f]{32}|[\da-f-]{36})$/;

export async function readBlockLoops(
  context: ReadContext,
  { kubelet, mounts }: Given<'kubelet' | 'mounts'>,
): Promise<BlockLoop[]> {
  const loops = await context.host.reader(context)('findLoopDevices');
  if (loops.length === 0) return [];
  const roots = aliasesOf(indexMounts(mounts), kubelet.root);
  return loops.flatMap((loop): BlockLoop[] => {
    const file = loop.file.replace(DELETED, '');
    const found = { ...loop, file, isDeleted: file !== loop.file };
    // A file that was bound on a mount which has since been detached has no other path.
    if (file === '/') return [found];
    const root = roots.find((each) => file.startsWith(`${each}/`));
    const [, volume, podUid] = MAP_FILE.exec(root === undefined ? '' : file.slice(root.length + 1)) ?? [];
    return podUid === undefined ? [] : [{ ...found, volume, podUid }];
  });
}

export async function readLeakedLoops(
  context: ReadContext,
  parts: Owners & Given<'mounts'> & { 'block-loops': BlockLoop[] },
): Promise<LeakedLoop[]> {
  const { 'block-loops': loops, 'node-pods': nodePods } = parts;
  if (loops.length === 0) return [];
  const read = context.host.reader<BlockLoopOperations>(context);
  const hasEnded = endedIn(parts, context.now());

  const own: LeakedLoop[] = [];
  for (const loop of loops) {
    const isSuspect = loop.podUid === undefined ? nodePods.onlyNamespace === undefined : hasEnded(loop.podUid);
    const proof = isSuspect ? await proofOfOwnership(read, loop, parts) : undefined;
    if (proof) own.push({ ...loop, ...proof });
  }
  // The kubelet reports a pod as ended first, and releases its volumes after.
  const keyOf = ({ device, file }: BlockLoop): string => `loop ${device} ${file}`;
  const lasting = new Set(
    (await stillThere<BlockLoop>(context, own, keyOf, () => readBlockLoops(context, parts))).map(keyOf),
  );
  const leaked = own.filter((loop) => lasting.has(keyOf(loop)));
  if (leaked.length === 0) return [];

  const openers = await read(
    'findLoopOpeners',
    leaked.map(({ device }) => device),
  );
  const mounts = await context.host.mounts();
  const ownership = ownershipIn(parts);
  for (const loop of leaked) {
    const opener = openers[loop.device];
    loop.inUse = whyBuiltOn(loop, mounts) ?? (opener && `process ${opener.pid} has it open`);
    if (loop.podUid === undefined) continue;
    loop.changedAt = (await read('fileStatus', posix.dirname(loop.file), 'follow'))?.changedAt;
    const owner = ownership(loop.podUid);
    if (owner.state !== 'gone') continue;
    const { namespace, name } = owner.lastSandbox ?? {};
    loop.trace = namespace === undefined ? { keepers: await keepersIn(context, nodePods) } : { namespace, name };
  }
  return leaked;
}

/** A kubelet that cannot release a deleted pod's volume may never report that pod as ended. */
function endedIn(owners: Owners, now: number): (podUid: string) => boolean {
  const { node, pods } = owners['node-pods'];
  const [ownership, whyLive] = [ownershipIn(owners), livenessOnNode(owners, node)];
  return (podUid) =>
    ['gone', 'finished'].includes(ownership(podUid).state) ||
    (whyLive(podUid) === undefined &&
      pods.some(({ uid, deletedAt }) => uid === podUid && (deletedAt ?? Infinity) <= now));
}

/**
 * Every node in a container on this kernel sees the same loop devices, under the same paths. So the path proves nothing:
 * the kernel must say that the device's file is the one which is at that path here, or was on a filesystem of this node.
 */
async function proofOfOwnership(
  read: Reader<BlockLoopOperations>,
  loop: BlockLoop,
  { kubelet, mounts }: Given<'kubelet' | 'mounts'>,
): Promise<{ backing: FileIdentity; givenPath?: string } | undefined> {
  const hasPath = loop.podUid !== undefined;
  const here = hasPath ? await read('identifyFile', loop.file) : undefined;
  // Another node's device is not even opened, where that can be told.
  if (hasPath && !here && !loop.isDeleted) return undefined;
  const told = await read('readLoopBacking', loop);
  if (!told) return undefined;
  const { name, ...backing } = told;
  if (!hasPath) {
    const isKubelets = name.startsWith(`${kubelet.root}/plugins/kubernetes.io`);
    return isKubelets && mounts.some(({ device }) => device === backing.device)
      ? { backing, givenPath: name }
      : undefined;
  }
  const isHere = here
    ? here.device === backing.device && here.inode === backing.inode
    : (await read('identifyFile', kubelet.root))?.device === backing.device;
  return isHere ? { backing } : undefined;
}

function whyBuiltOn({ numbers }: BlockLoop, mounts: Mount[]): string | undefined {
  const mount = mounts.find(({ device }) => numbers.includes(device));
  if (mount) return `it is mounted at ${mount.path}`;
  return numbers.length > 1 ? 'it has partitions, or a device such as a logical volume is built on it' : undefined;
}
