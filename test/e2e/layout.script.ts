// Prints what the kubelet and services sources find on this node.
import { Host } from '../../src/platform/host.ts';
import { readMounts } from '../../src/platform/linux/mount-table.ts';
import { findLayout } from '../../src/sources/node/kubelet/layout.ts';
import { readServices } from '../../src/sources/node/services.ts';

const host = new Host({});
const { signal } = new AbortController();
try {
  const kubelet = await findLayout({ read: host.reader({ signal }), readMounts, options: {}, note: () => {} });
  console.log(JSON.stringify({ ...kubelet, units: (await readServices({ host, signal })).units }));
} finally {
  await host.close();
}
