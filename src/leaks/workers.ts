// The second list: the leaks' calls that run in the worker process. Only the worker imports it.
import { cgroupOperations } from './cgroups/worker.ts';
import { inotifyOperations } from './inotify/worker.ts';
import { leaseOperations } from './ip-leases/worker.ts';
import { leaseWriteOperations } from './ip-leases/write-leases.ts';
import { mountCopyOperations } from './mount-copies/worker.ts';
import { podMountOperations } from './pod-mounts/worker.ts';
import { shimOperations } from './shims/worker.ts';
import { unitFileOperations } from './systemd-units/worker.ts';
import { zombieOperations } from './zombies/worker.ts';

export const leakOperations = {
  ...cgroupOperations,
  ...inotifyOperations,
  ...leaseOperations,
  ...leaseWriteOperations,
  ...mountCopyOperations,
  ...podMountOperations,
  ...shimOperations,
  ...unitFileOperations,
  ...zombieOperations,
};
