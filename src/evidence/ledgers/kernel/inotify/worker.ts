import { openSync, readlinkSync, readSync } from 'node:fs';
import { using } from '../../../../platform/linux/beneath.ts';
import { compareFiles, INOTIFY_LINK, type Descriptor } from '../../../../platform/linux/descriptors.ts';
import { libcCall } from '../../../../platform/linux/libc.ts';
import { ifSeen, parentIn, procLink, procList, procText } from '../../../../platform/linux/processes.ts';

export interface Instance extends Descriptor {
  parentPid?: number;
  /** The user whose limits it counts against. */
  uid: number;
}

/** _IO(0xb7, 2) and _IO(0xb7, 4). */
const NS_IO = process.arch === 'ppc64' ? 0x2000b700 : 0xb700;
const [NS_GET_PARENT, NS_GET_OWNER_UID] = [NS_IO + 2, NS_IO + 4];
const NEWLINE = 10;
/** Each watch has a line that starts so. */
const WATCH = Buffer.from('inotify ');

const ioctl = libcCall('ioctl', 'int ioctl(int, unsigned long, void *)');
const scratch = Buffer.allocUnsafe(64 * 1024);

/** Among all of a process's descriptors, or those given. */
export function findInstances({ pid, among }: { pid: number; among?: number[] }): Instance[] | undefined {
  const fds = (among ?? procList(pid, 'fd').map(Number)).filter((fd) => procLink(pid, `fd/${fd}`) === INOTIFY_LINK);
  const status = fds.length > 0 ? procText(pid, 'status') : undefined;
  if (!status) return undefined;
  const uid = namespaceOwnerOf(pid) ?? Number(/^Uid:\s+\d+\s+(\d+)/m.exec(status)?.[1]);
  return fds.map((fd) => ({ pid, fd, parentPid: parentIn(status), uid }));
}

/** What is used in a user namespace counts against whoever made it: root, for a pod with `hostUsers: false`. */
function namespaceOwnerOf(pid: number): number | undefined {
  const ours = procLink('self', 'ns/user');
  if (procLink(pid, 'ns/user') === ours) return undefined;
  function ownerOf(namespace: number): number | undefined {
    const uid = new Uint32Array(1);
    const bytes = new Uint8Array(uid.buffer);
    ioctl(namespace, NS_GET_OWNER_UID, bytes);
    return using(ioctl(namespace, NS_GET_PARENT, bytes), (parent) =>
      readlinkSync(`/proc/self/fd/${parent}`) === ours ? uid[0] : ownerOf(parent),
    );
  }
  return ifSeen(() => using(openSync(`/proc/${pid}/ns/user`, 'r'), ownerOf));
}

/** One descriptor for each instance: of those that share one, the first that was given. */
export function distinctInstances(instances: Instance[], compare = compareFiles): Instance[] {
  const all = new Set(instances.map(({ pid, fd }) => `${pid} ${fd}`));
  const sorted: Instance[] = [];
  return instances.filter((instance) => {
    // Where the kernel will not compare, one with its parent's number is taken to be inherited.
    if (compare(instance, instance) === undefined) return !all.has(`${instance.parentPid ?? 0} ${instance.fd}`);
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const order = compare(instance, sorted[middle] ?? instance) ?? 1;
      if (order === 0) return false;
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    sorted.splice(low, 0, instance);
    return true;
  });
}

export function countWatches(instance: Instance): Instance & { watches: number } {
  const lines = ifSeen(() =>
    using(openSync(`/proc/${instance.pid}/fdinfo/${instance.fd}`, 'r'), (file) => {
      // The text of half a million watches is 60 MB, so it is never held whole.
      let [count, kept] = [0, 0];
      for (let bytes; (bytes = readSync(file, scratch, kept, scratch.length - kept, null)) > 0;) {
        const text = scratch.subarray(0, kept + bytes);
        const whole = text.lastIndexOf(NEWLINE) + 1;
        for (let at = text.indexOf(WATCH); at >= 0 && at < whole; at = text.indexOf(WATCH, at + 1)) count += 1;
        kept = text.copy(scratch, 0, whole);
      }
      return count;
    }),
  );
  return { ...instance, watches: lines ?? 0 };
}
