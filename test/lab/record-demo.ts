// Prints a snapshot of every source. It runs on the lab's node; see scripts/record-demo.
import { Host } from '../../src/platform/host.ts';
import { connect } from '../../src/platform/kube/connect.ts';
import { sources } from '../../src/sources/index.ts';
import { readSnapshot } from '../../src/sources/read.ts';

const client = await connect({ env: process.env });
const host = new Host({});
const environment = { api: () => client, host, now: Date.now, signal: new AbortController().signal, consistent: false };
const names = sources.map(({ name }) => name);
const snapshot = await readSnapshot(sources, names, environment, { scopes: ['cluster', 'node'], context: 'demo' });
// The lab's own mounts name folders of the machine that it ran on.
snapshot.parts.mounts = snapshot.parts.mounts.filter(({ path }) => path.startsWith(snapshot.parts.kubelet.root));
console.log(JSON.stringify(snapshot));
await Promise.all([host.close(), client.close()]);
