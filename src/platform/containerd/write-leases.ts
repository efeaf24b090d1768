// Nothing here removes a snapshot or a blob. containerd's collector does, under its own lock, if nothing refers to it.
import { randomUUID } from 'node:crypto';
import { isoTime } from '../../core/time.ts';
import { stringMap, type Method } from '../cri/channel.ts';
import { callContainerd, type Containerd } from './methods.ts';

const service = 'containerd.services.leases.v1.Leases';
const id = { id: 1, type: 'string' };
const CREATE: Method = { service, name: 'Create', request: { id, labels: stringMap(3) }, response: {} };
const DELETE: Method = { service, name: 'Delete', request: { id, sync: { id: 2, type: 'bool' } }, response: {} };
const COLLECTION_DEADLINE_MS = 120_000;

/** Returns once the collector has run. */
export async function deleteLease(containerd: Containerd, lease: string): Promise<void> {
  await callContainerd(containerd, DELETE, { id: lease, sync: true }, COLLECTION_DEADLINE_MS);
}

/** No call only collects. The lease expires, in case bilge is killed. */
export async function collectGarbage(containerd: Containerd): Promise<void> {
  const lease = `bilge-${randomUUID()}`;
  const labels = { 'containerd.io/gc.expire': isoTime(Date.now() + 60_000) };
  await callContainerd(containerd, CREATE, { id: lease, labels });
  await deleteLease(containerd, lease);
}
