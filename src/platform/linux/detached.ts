// What /proc can tell of a filesystem that is about to leave mountinfo, or has. Nothing here touches it.
import { parseMountinfo } from '../../model/mountinfo.ts';
import type { Holder } from '../../model/node.ts';
import { readText } from './files.ts';
import { procList, procText } from './processes.ts';

/** A file that is open says which mount it is on. Nothing else does, so the other holders count while they live. */
export function stillHolding(holders: Holder[], mountId: number): Holder[] {
  const onMount = new RegExp(`^mnt_id:\\s+${String(mountId)}$`, 'm');
  return holders.filter(({ pid, by }) =>
    by === 'open file'
      ? procList(pid, 'fd').some((fd) => onMount.test(procText(pid, `fdinfo/${fd}`) ?? ''))
      : Boolean(procText(pid, 'cmdline')),
  );
}

/** The kernel lists an NFS filesystem until the last thing that holds it lets go. */
export function isNfsAlive(device: string): boolean {
  return (readText('/proc/fs/nfsfs/volumes') ?? '').split(/\s+/).includes(device);
}

/** What programs have written less what was sent. Rewriting a page that is not yet sent makes it an upper bound. */
export function unsentNfsBytes(mountId: number): number {
  const path = (procText('self', 'mountinfo') ?? '')
    .split('\n')
    .find((line) => parseMountinfo(line)[0]?.id === mountId)
    ?.split(' ')[4];
  const record = (procText('self', 'mountstats') ?? '')
    .split(/^device /m)
    .findLast((each) => each.includes(` mounted on ${String(path)} with `));
  const [, written = 0, , direct = 0, , sent = 0] =
    /^\s*bytes:\s+(.*)/m
      .exec(record ?? '')?.[1]
      ?.split(' ')
      .map(Number) ?? [];
  return Math.max(0, written + direct - sent);
}
