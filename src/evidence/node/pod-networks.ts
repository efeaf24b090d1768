// What a node still knows of a sandbox's network when the runtime no longer lists that sandbox.
import type { PodTrace } from '../../core/keep.ts';
import type { Mount } from '../../core/node/mount.ts';
import type { Sandbox } from '../../core/node/runtime.ts';
import type { Reader } from '../../platform/host.ts';
import type { HiddenNetwork } from '../../platform/linux/networks.ts';

/** Where CRI-O and Podman, and then Docker, keep a folder for each container, named by its ID. */
export const RECORD_FOLDERS = ['/var/lib/containers/storage/overlay-containers', '/var/lib/docker/containers'];
/** Where libcni keeps what a sandbox's network was set up with, from its ADD until its DEL, as `NETWORK-ID-INTERFACE`. */
export const CNI_RESULTS = '/var/lib/cni/results';

/** The folder that has each ID. */
export async function readRecordOwners(read: Reader, folders: string[]): Promise<Map<string, string>> {
  const records = new Map<string, string>();
  for (const folder of folders) for (const id of (await read('listFolder', folder)) ?? []) records.set(id, folder);
  return records;
}

/** The paths that may keep a network namespace with no process in it. */
export function networkMountsIn(mounts: Mount[]): string[] {
  return mounts
    .filter(({ type, path }) => type === 'nsfs' || (type === 'proc' && path.includes('/netns/')))
    .map(({ path }) => path);
}

/** Why the sandbox with this ID is alive, though its address shows nowhere. */
export function whyAliveUnseen(id: string, hidden: HiddenNetwork[]): string | undefined {
  const own = hidden.flatMap(({ processes }) => processes).find(({ containerIds }) => containerIds.includes(id));
  return own && `process ${own.pid} is of its sandbox, and has a network stack of its own`;
}

/** Why an address that shows nowhere may be in use. The runtime has told those of its ready sandboxes, and nobody the rest. */
export function whyAbsenceUnproven(hidden: HiddenNetwork[], sandboxes: Sandbox[]): string | undefined {
  const ready = new Set<string | undefined>(sandboxes.filter((each) => each.ready).map(({ podUid }) => podUid));
  const stranger = hidden.find(
    ({ processes }) => processes.length === 0 || processes.some(({ podUid }) => !ready.has(podUid)),
  );
  if (!stranger) return undefined;
  const place = stranger.path ?? `of process ${stranger.processes[0]?.pid ?? ''}`;
  return `the network namespace ${place} hides its address, as gVisor and virtual machines do, and may have this one`;
}

/** The pod that one of libcni's results was for. A sandbox whose set-up failed leaves none. */
export async function podOfResult(read: Reader, name: string): Promise<PodTrace | undefined> {
  const text = await read('readText', `${CNI_RESULTS}/${name}`);
  try {
    const values = new Map((JSON.parse(text ?? '') as { cniArgs: [string, string][] }).cniArgs);
    const namespace = values.get('K8S_POD_NAMESPACE');
    return namespace ? { namespace, name: values.get('K8S_POD_NAME') } : undefined;
  } catch {
    return undefined;
  }
}
