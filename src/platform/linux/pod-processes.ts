import type { ContainerProcesses, ProcessCensus } from '../../model/teardown.ts';
import { allPids, describeProcess, procLink, procList, procText } from './processes.ts';

/** Anchored, so that the pods of a cluster that itself runs in a container here, such as kind's, do not match. */
const POD_CGROUP =
  /^\d+:[^:\n]*:(?:\/system\.slice\/[^/\n]+\.service)?\/kubepods.*?([^/:\n]*?([0-9a-f]{64})(?:\.scope)?)(?:\/|$)/m;

export function isInPod(pid: number | 'self'): boolean {
  return POD_CGROUP.test(procText(pid, 'cgroup') ?? '');
}

export function findPodProcesses(): ProcessCensus {
  const containers = new Map<string, ContainerProcesses>();
  const foreignNetworks = new Set<string>();
  const hostNetwork = procLink(1, 'ns/net');
  for (const pid of allPids()) {
    const network = procLink(pid, 'ns/net');
    const [, leaf = '', containerId] = POD_CGROUP.exec(procText(pid, 'cgroup') ?? '') ?? [];
    if (containerId === undefined) {
      if (network !== undefined) foreignNetworks.add(network);
      continue;
    }
    if (hasEnded(pid)) continue;
    const { command, podUid = '' } = describeProcess(pid);
    const unit = leaf.endsWith('.scope') ? leaf : undefined;
    const container = containers.get(containerId) ?? {
      podUid,
      containerId,
      unit,
      pid,
      command,
      servesFuse: false,
      hostNetwork: network === hostNetwork,
    };
    container.servesFuse ||= procList(pid, 'fd').some((fd) => procLink(pid, `fd/${fd}`) === '/dev/fuse');
    containers.set(containerId, container);
  }
  return { containers: [...containers.values()], foreignNetworks: [...foreignNetworks] };
}

/** A zombie with threads left is still waiting in the kernel, perhaps to write. */
function hasEnded(pid: number): boolean {
  const status = procText(pid, 'status');
  return status === undefined || (/^State:\s+[ZX]/m.test(status) && /^Threads:\s+[01]$/m.test(status));
}
