import type { Accounted } from '../../core/account.ts';
import type { Limit } from '../../core/finding.ts';

/** By a limit's name, up to any slash: what a person calls it, and the resource that `bilge why` counts it as. */
const KNOWN = new Map<string, [words: string, resource?: Accounted]>([
  ['memory.available', ['Memory', 'memory']],
  ['allocatableMemory.available', ['Memory for pods', 'memory']],
  ['nodefs.available', ['Disk', 'disk']],
  ['imagefs.available', ['Image disk', 'disk']],
  ['containerfs.available', ['Container disk', 'disk']],
  ['nodefs.inodesFree', ['Inodes', 'inodes']],
  ['imagefs.inodesFree', ['Inodes of the image disk', 'inodes']],
  ['containerfs.inodesFree', ['Inodes of the container disk', 'inodes']],
  ['pid.available', ['PIDs', 'pids']],
  ['pids', ['PIDs', 'pids']],
  ['mounts', ['Mounts', 'mounts']],
  ['database-bytes', ['Database', 'database']],
  ['node-pod-slots', ['Pod slots']],
  ['systemd-units', ['systemd units']],
  ['cri-reply-bytes', ["Size of the runtime's lists"]],
]);

/** "Disk", "Quota team-a (requests.cpu)", "PIDs of web-0". Any other name reads well enough without its dashes. */
export function nounOf({ name }: Limit): string {
  const [kind = '', whose, ...resource] = name.split('/');
  const noun =
    KNOWN.get(kind)?.[0] ?? kind.replaceAll('-', ' ').replace(/^(?!inotify)./, (first) => first.toUpperCase());
  if (whose === undefined) return noun;
  return resource.length > 0 ? `${noun} ${whose} (${resource.join('/')})` : `${noun} of ${whose}`;
}

/** "Disk on node-7" */
export function titleOfLimit(limit: Limit): string {
  const { node, namespace } = limit;
  return [nounOf(limit), namespace && `in ${namespace}`, node && `on ${node}`].filter(Boolean).join(' ');
}

export function accountedAs({ name }: Limit): Accounted | undefined {
  const [kind = ''] = name.split('/');
  return kind.startsWith('inotify') ? 'inotify' : KNOWN.get(kind)?.[1];
}
