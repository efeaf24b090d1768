// What the kernel knows of its NFS servers. Reading it sends them nothing.
import { readFile } from 'node:fs/promises';
import { parseNfsCounters, type NfsCounters } from '../../model/nfs-counters.ts';
import { nodeProc } from './node-entry.ts';

/** By mount point. A file that cannot be read tells nothing, which leaves the question to a probe. */
export async function readNfsCounters(): Promise<Map<string, NfsCounters>> {
  const read = (entry: string): Promise<string> => readFile(`${nodeProc()}/${entry}`, 'latin1').catch(() => '');
  const [mounts, mountstats, tcp, tcp6] = await Promise.all([
    read('mounts'),
    read('mountstats'),
    read('net/tcp'),
    read('net/tcp6'),
  ]);
  return parseNfsCounters({ mounts, mountstats, tcp: tcp + tcp6 });
}
