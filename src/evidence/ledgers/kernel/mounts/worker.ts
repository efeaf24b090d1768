import { parseMountinfo } from '../../../../core/node/mountinfo.ts';
import { procLink, procText } from '../../../../platform/linux/processes.ts';

export function mountNamespaceOf(pid: number): { pid: number; namespace: string } | undefined {
  const namespace = procLink(pid, 'ns/mnt');
  return namespace === undefined || namespace === procLink('self', 'ns/mnt') ? undefined : { pid, namespace };
}

interface MountQuery {
  pid: number | 'self';
  /** The paths of a table with fewer mounts are not wanted. */
  pathsFrom: number;
}

export function mountPathsOf({ pid, pathsFrom }: MountQuery): { pid: number | 'self'; count: number; paths: string[] } {
  const mounts = parseMountinfo(procText(pid, 'mountinfo') ?? '');
  return { pid, count: mounts.length, paths: mounts.length < pathsFrom ? [] : mounts.map(({ path }) => path) };
}
