// The second list: the leaks' calls that run in the worker process. Only the worker imports it.
import { blockLoopOperations } from './block-loops/worker.ts';
import { cgroupOperations } from './cgroups/worker.ts';
import { inotifyOperations } from './inotify/worker.ts';
import { hostPortOperations } from './host-ports/worker.ts';
import { hostPortWriteOperations } from './host-ports/write-rules.ts';
import { leaseOperations } from './ip-leases/worker.ts';
import { leaseWriteOperations } from './ip-leases/write-leases.ts';
import { mountCopyOperations } from './mount-copies/worker.ts';
import { podMountOperations } from './pod-mounts/worker.ts';
import { runtimeLogOperations } from './runtime-logs/worker.ts';
import { runtimeLogWriteOperations } from './runtime-logs/write-log.ts';
import { shimOperations } from './shims/worker.ts';
import { unitFileOperations } from './systemd-units/worker.ts';
import { zombieOperations } from './zombies/worker.ts';

export const leakOperations = {
  ...blockLoopOperations,
  ...cgroupOperations,
  ...inotifyOperations,
  ...hostPortOperations,
  ...hostPortWriteOperations,
  ...leaseOperations,
  ...leaseWriteOperations,
  ...mountCopyOperations,
  ...podMountOperations,
  ...runtimeLogOperations,
  ...runtimeLogWriteOperations,
  ...shimOperations,
  ...unitFileOperations,
  ...zombieOperations,
};
