// Prints what pods hold of memory, PIDs and the filesystem whose device is given.
import { Host } from '../../src/platform/host.ts';
import { readMounts } from '../../src/platform/linux/mount-table.ts';
import { findLayout } from '../../src/sources/node/kubelet/layout.ts';
import { readUsage } from '../../src/sources/node/pressure/usage.ts';
import { readRuntime } from '../../src/sources/node/runtime.ts';

const filesystem = process.argv[2];
const starved = [
  { signal: 'memory.available' },
  { signal: 'pid.available' },
  { signal: 'nodefs.available', filesystem },
  { signal: 'imagefs.available', filesystem },
  { signal: 'nodefs.inodesFree', filesystem },
];
const host = new Host({});
const { signal } = new AbortController();
try {
  const kubelet = await findLayout({ read: host.reader({ signal }), readMounts, options: {}, note: () => {} });
  const parts = { kubelet, mounts: await readMounts(), runtime: await readRuntime({ host, signal }, kubelet) };
  console.log(JSON.stringify(await readUsage({ host, signal }, parts, starved)));
} finally {
  await host.close();
}
