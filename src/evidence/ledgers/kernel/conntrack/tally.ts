// Puts each connection down to one end of it.
import { SocketAddress } from 'node:net';
import type { Endpoint, Flow } from '../../../../platform/linux/conntrack.ts';
import type { Detail } from '../../ledger.ts';
import { largest } from '../owners.ts';

export interface Places {
  /** The node's addresses. */
  own: Set<string>;
  /** Pods' UIDs, by address. */
  pods: Map<string, string>;
  /** PIDs on the node's own network, by `portKey`. */
  ports: Map<number, number>;
}

/** `closed`: the node's, with no socket left. `forwarded`: neither end is here. */
type End = `pod ${string}` | number | 'closed' | 'forwarded';

export interface FlowTally {
  /** A number is a PID. */
  ends: { end: End; amount: number; parts: Detail[] }[];
  isPartial: boolean;
}

const PROTOCOLS: Partial<Record<number, string>> = { 1: 'icmp', 6: 'tcp', 17: 'udp', 58: 'icmpv6', 132: 'sctp' };
/** For each end. A port scan has as many peers as connections. */
const MOST_PEERS = 1000;
const BETWEEN_CLOCK_READINGS = 4096;

export function portKey(protocol: number, port: number): number {
  return protocol * 0x10000 + port;
}

export function tallyFlows(flows: Iterable<Flow>, places: Places, budgetMs: number): FlowTally {
  const endsAt = performance.now() + budgetMs;
  const tallies = new Map<End, { amount: number; peers: Map<string, number> }>();
  let [count, isPartial] = [0, false];
  for (const flow of flows) {
    const { end, isInbound } = endOf(flow, places);
    const tally = tallies.get(end) ?? { amount: 0, peers: new Map<string, number>() };
    tallies.set(end, tally);
    tally.amount += 1;
    const { address, port } = isInbound ? { address: '', port: flow.server.port } : flow.destination;
    const peer = `${flow.protocol} ${address} ${port}`;
    if (tally.peers.size >= MOST_PEERS && !tally.peers.has(peer)) forgetRarest(tally.peers);
    tally.peers.set(peer, (tally.peers.get(peer) ?? 0) + 1);
    isPartial = ++count % BETWEEN_CLOCK_READINGS === 0 && performance.now() >= endsAt;
    if (isPartial) break;
  }
  const ends = [...tallies].map(([end, { amount, peers }]) => {
    const parts = largest([...peers].map(([name, amount]) => ({ kind: 'Peer', name, amount })));
    return { end, amount, parts: parts.map(({ name = '', amount }) => ({ ...describePeer(name), amount })) };
  });
  return { ends, isPartial };
}

/** A pod before the node, and of two ends here the one that opened it. The server is the address after DNAT. */
function endOf({ protocol, source, server }: Flow, { own, pods, ports }: Places): { end: End; isInbound: boolean } {
  const [from, to] = [pods.get(source.address), pods.get(server.address)];
  if (from !== undefined) return { end: `pod ${from}`, isInbound: false };
  if (to !== undefined) return { end: `pod ${to}`, isInbound: true };
  const isOwn = ({ address }: Endpoint): boolean => own.has(address) || address.startsWith('127.');
  const pidAt = (side: Endpoint): number | undefined =>
    isOwn(side) ? ports.get(portKey(protocol, side.port)) : undefined;
  const [client, listener] = [pidAt(source), pidAt(server)];
  if (client !== undefined) return { end: client, isInbound: false };
  if (listener !== undefined) return { end: listener, isInbound: true };
  return { end: isOwn(source) || isOwn(server) ? 'closed' : 'forwarded', isInbound: false };
}

function forgetRarest(peers: Map<string, number>): void {
  for (const [peer] of [...peers].sort((a, b) => a[1] - b[1]).slice(0, peers.size / 2)) peers.delete(peer);
}

/** `udp/10.96.0.10:53` for whom it calls, and `tcp/8080` for where it is called. */
function describePeer(peer: string): Pick<Detail, 'kind' | 'name'> {
  const [number = '', address = '', port = ''] = peer.split(' ');
  const protocol = PROTOCOLS[Number(number)] ?? number;
  if (address === '') return { kind: 'Port', name: port === '0' ? protocol : `${protocol}/${port}` };
  const host = address.includes(':') ? `[${new SocketAddress({ address, family: 'ipv6' }).address}]` : address;
  return { kind: 'Peer', name: `${protocol}/${host}${port === '0' ? '' : `:${port}`}` };
}
