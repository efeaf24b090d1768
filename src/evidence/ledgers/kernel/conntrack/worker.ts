import { flowsByNetlink, flowsByProc } from '../../../../platform/linux/conntrack.ts';
import { readText } from '../../../../platform/linux/files.ts';
import { addressesIn, inNetworkOf } from '../../../../platform/linux/networks.ts';
import { ifSeen, procLink, procList, procText } from '../../../../platform/linux/processes.ts';
import { portKey, tallyFlows, type FlowTally, type Places } from './tally.ts';

const SOCKET_TABLES = { tcp: 6, tcp6: 6, udp: 17, udp6: 17 };
const SOCKET_LINE = /^ *\d+: \w+:(\w{4}) (?:\S+ +){7}([1-9]\d*)/gm;

/** The agent's pod has a network of its own, and so a table of its own. */
function onNodeNetwork<Result>(call: () => Result): Result {
  return procLink(1, 'ns/net') === procLink('self', 'ns/net') ? call() : inNetworkOf('/proc/1/ns/net', call);
}

/** Undefined where conntrack is not loaded. */
export function conntrackTotals(): { used: number; limit: number } | undefined {
  const [used, limit] = onNodeNetwork(() =>
    ['count', 'max'].map((name) => readText(`/proc/sys/net/netfilter/nf_conntrack_${name}`)),
  );
  return used === undefined || limit === undefined ? undefined : { used: Number(used), limit: Number(limit) };
}

export function networkOf(pid: number): { pid: number; namespace: string } | undefined {
  const namespace = procLink(pid, 'ns/net');
  return namespace === undefined ? undefined : { pid, namespace };
}

/** By their inodes. */
export function socketsOf(pid: number): { pid: number; sockets: number[] } {
  const targets = procList(pid, 'fd').map((fd) => procLink(pid, `fd/${fd}`) ?? '');
  return { pid, sockets: targets.filter((to) => to.startsWith('socket:[')).map((to) => parseInt(to.slice(8), 10)) };
}

interface FlowQuery {
  /** A process in each pod's own network, with the pod's UID. */
  pods: Map<number, string>;
  /** The pods' UIDs, by the addresses that the API gives them. */
  listed: Map<string, string>;
  /** The PIDs on the node's own network, by the inodes of their sockets. */
  sockets: Map<number, number>;
  budgetMs: number;
}

export function countFlows({ pods, listed, sockets, budgetMs }: FlowQuery): FlowTally {
  const places: Places = { own: new Set(addressesIn('/proc/1/net')), pods: new Map(listed), ports: new Map() };
  for (const [pid, uid] of pods)
    for (const address of ifSeen(() => addressesIn(`/proc/${pid}/net`)) ?? []) places.pods.set(address, uid);
  for (const address of places.own) places.pods.delete(address);
  for (const [table, protocol] of Object.entries(SOCKET_TABLES)) {
    for (const [, port = '', inode] of (procText(1, `net/${table}`) ?? '').matchAll(SOCKET_LINE)) {
      const [key, pid] = [portKey(protocol, parseInt(port, 16)), sockets.get(Number(inode))];
      if (pid !== undefined && !places.ports.has(key)) places.ports.set(key, pid);
    }
  }
  return onNodeNetwork(() => {
    try {
      return tallyFlows(flowsByNetlink(), places, budgetMs);
    } catch (error) {
      // The file comes second: for each page of it, the kernel walks the table from its start.
      const tally = ifSeen(() => tallyFlows(flowsByProc(), places, budgetMs));
      if (!tally) throw error;
      return tally;
    }
  });
}
