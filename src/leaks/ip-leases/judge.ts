// What the sources give, and the findings that follow from it. Pure: it also judges a saved snapshot.
import type { ReverseStep } from '../../actions/action.ts';
import ipaddr from 'ipaddr.js';
import type { Leak } from '../../core/finding.ts';
import { keepOfVanished, type PodTrace } from '../../core/keep.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import { kubectlCommand } from '../../core/shell.ts';
import type { Step } from '../../core/step.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

/** One of host-local's files, which is named after its address. */
export interface Lease {
  address: string;
  /** The container ID that the plugin was called with. Empty between the file's making and its writing. */
  owner: string;
  changedAt: number;
}

/** One of host-local's ranges, as its config gives it. */
export interface AddressRange {
  subnet: string;
  rangeStart?: string;
  rangeEnd?: string;
  gateway?: string;
}

export interface LeaseNetwork {
  name: string;
  configFile: string;
  folder: string;
  /** A pod gets one address from each set. A set that the config does not spell out is left out. */
  rangeSets: AddressRange[][];
  /** Set when a plugin of it, or the runtime, maps host ports. `program` is unset unless that is portmap, and was found. */
  portMapper?: { program?: string };
  /** The name of a runtime that is not containerd. None tells where its config is, so the usual folder was read. */
  otherRuntime?: string;
}

export interface IpLeases extends LeaseNetwork {
  leases: Lease[];
  /** Where runtimes keep a folder for each sandbox or container, named by its ID. */
  recordFolders: string[];
}

/** A lease whose owner the runtime does not list. */
export interface UnlistedLease extends Lease, PodTrace {
  /** Why it is, or may be, in use all the same. */
  inUse?: string;
  /** Why its address is not known to be free. */
  doubt?: string;
}

export interface IpLeaseParts {
  'ip-leases': IpLeases;
  'leaked-leases': UnlistedLease[];
}

export interface ReleaseAddressStep extends Step {
  action: 'release-address';
}

export interface RestoreAddressStep extends ReverseStep {
  action: 'restore-address';
  lease: { address: string; text: string };
}

/** What makes releasing an address of this network disruptive. Undefined if it is safe. */
export function hazardOfReleasing(
  { portMapper, otherRuntime }: LeaseNetwork,
  { doubt }: UnlistedLease,
): string | undefined {
  if (doubt !== undefined) return doubt;
  if (portMapper && portMapper.program === undefined)
    return "any host ports of its sandbox would stay, and lead to the address's next pod: bilge removes them only through the portmap plugin";
  return otherRuntime === undefined
    ? undefined
    : `bilge does not know what ${otherRuntime} keeps for an address, such as host ports that would lead to its next pod`;
}

/** How much of one set of ranges is taken. */
interface Use {
  subnets: string;
  leases: Lease[];
  size: number;
}

export function judgeLeakedIpLeases({
  parts,
  origin,
  now,
  minAgeMs,
  thresholds,
  isExcluded,
}: RuleInput<Given<'runtime' | 'node-pods'> & IpLeaseParts, 'fullShare'>): RuleResult {
  const { 'ip-leases': network, 'leaked-leases': unlisted } = parts;
  const { node, onlyNamespace } = parts['node-pods'];
  const whySpared = ({ inUse, changedAt, namespace, name = '' }: UnlistedLease): string | undefined => {
    if (inUse !== undefined) return inUse;
    if (Math.max(0, now - changedAt) < minAgeMs) return 'it is younger than --min-age';
    return namespace !== undefined && isExcluded({ kind: 'Pod', namespace, name }, node)
      ? 'the config excludes it'
      : undefined;
  };
  const leaked = unlisted.filter((lease) => whySpared(lease) === undefined);
  const spared = unlisted.flatMap((lease) => {
    const reason = whySpared(lease);
    return reason === undefined ? [] : { identity: leaseIdentity(network.folder, lease), reason };
  });

  // Only all of the node's pods can show that a folder with no lease is the right one.
  const use = onlyNamespace !== undefined && network.leases.length === 0 ? undefined : fullestSet(network);
  const isFull = (leases: Lease[]): boolean =>
    use !== undefined && leases.length * 100 >= use.size * thresholds.fullShare;
  const sandboxes = new Set(parts.runtime.sandboxes.map(({ id }) => id));
  const owned = use?.leases.filter(({ owner }) => sandboxes.has(owner)) ?? [];

  const leaks: Leak[] = [];
  if (leaked.length > 0) {
    const severity = isFull(use?.leases ?? []) ? 'critical' : 'warning';
    leaks.push({ ...lostAddresses(node, network, leaked), severity, outlook: use && outlookOf(use) });
  }
  if (use && isFull(owned)) leaks.push(crowdedRange(node, network, use, owned.length, origin.context));
  const limits = use && [
    { name: 'pod-addresses', node, used: use.leases.length, limit: use.size, detail: `in ${use.subnets}` },
  ];
  return { leaks, limits, spared };
}

/** A pod needs an address from every set, so the fullest is the limit. */
function fullestSet({ rangeSets, leases }: IpLeases): Use | undefined {
  const uses = rangeSets.flatMap((ranges): Use[] => {
    const pool = poolOf(ranges);
    if (!pool || pool.size === 0) return [];
    const subnets = listed(ranges.map(({ subnet }) => subnet));
    return [{ subnets, leases: leases.filter(({ address }) => pool.has(address)), size: pool.size }];
  });
  return uses.sort((a, b) => b.leases.length / b.size - a.leases.length / a.size)[0];
}

function outlookOf({ subnets, leases, size }: Use): string {
  if (leases.length >= size) return `${subnets} is used up, so no new pod gets an address`;
  return `${formatCount(size - leases.length)} of the ${formatCount(size)} addresses in ${subnets} left`;
}

function lostAddresses(node: string, network: IpLeases, leaked: UnlistedLease[]): Omit<Leak, 'severity'> {
  const { name, folder, configFile, portMapper } = network;
  const addresses = counted(leaked.length, 'address', 'addresses');
  const steps = leaked.map((lease): ReleaseAddressStep => {
    const hazard = hazardOfReleasing(network, lease);
    return {
      action: 'release-address',
      risk: hazard === undefined ? 'safe' : 'disruptive',
      detail: hazard,
      target: `${folder}/${lease.address}`,
      identity: leaseIdentity(folder, lease),
      keep: keepOfVanished(lease, lease.changedAt),
    };
  });
  return {
    node,
    subject: { kind: 'Network', name, path: folder },
    drives: [`addresses on ${node}`],
    summary: `Network ${name} has ${addresses} leased to no sandbox.`,
    cause: 'a sandbox went without a successful CNI DEL, as when a chained plugin fails, and host-local never collects',
    evidence: [
      `${listed(leaked.map(({ address }) => address))} in ${folder}`,
      'no sandbox, running CNI plugin or network namespace has them',
    ],
    held: { addresses: leaked.length },
    remedy: {
      summary: `releases ${addresses}${portMapper?.program ? ', with any host ports' : ''}; the journal keeps each lease`,
      steps,
    },
    prevention: `look for a plugin of ${configFile} that fails, in the events with reason FailedCreatePodSandBox`,
  };
}

function crowdedRange(node: string, { name, configFile }: IpLeases, use: Use, owned: number, context?: string): Leak {
  return {
    severity: use.leases.length >= use.size ? 'critical' : 'warning',
    node,
    subject: { kind: 'AddressRange', name: use.subnets },
    suffers: [`addresses on ${node}`],
    summary: `Sandboxes hold ${formatCount(owned)} of the ${formatCount(use.size)} pod addresses in ${use.subnets}.`,
    cause: 'the node has nearly as many sandboxes as its range has addresses',
    evidence: [`network ${name}, from ${configFile}`],
    held: {},
    outlook: outlookOf(use),
    remedy: {
      summary: 'remove or move the pods that the node does not need',
      steps: [],
      commands: [
        kubectlCommand(context, 'get', 'pods', '--all-namespaces', '--field-selector', `spec.nodeName=${node}`),
      ],
    },
    prevention: "keep the kubelet's maxPods below the size of the range, or give nodes a larger one",
  };
}

/** An address is leased again and again, so its path alone does not name a lease. */
export function leaseIdentity(folder: string, { address, owner }: Lease): string {
  return `${folder}/${address}@${owner}`;
}

/** What a set of ranges can hand out. Undefined if one is not a range, such as Calico's `usePodCidr`. */
export function poolOf(ranges: AddressRange[]): { size: number; has: (address: string) => boolean } | undefined {
  const spans = ranges.flatMap((range) => spanOf(range) ?? []);
  if (spans.length === 0 || spans.length < ranges.length) return undefined;
  const covers = ({ first, last }: Span, address: bigint): boolean => first <= address && address <= last;
  const size = spans.reduce((sum, span) => sum + span.last - span.first + (covers(span, span.gateway) ? 0n : 1n), 0n);
  return {
    size: Math.min(Number(size), Number.MAX_SAFE_INTEGER),
    has: (address) => spans.some((span) => covers(span, addressNumber(address) ?? -1n)),
  };
}

interface Span {
  first: bigint;
  last: bigint;
  gateway: bigint;
}

/** host-local hands out neither the network's address, nor the gateway's, nor IPv4's broadcast address. */
function spanOf({ subnet, rangeStart = '', rangeEnd = '', gateway = '' }: AddressRange): Span | undefined {
  const [, base = '', prefix] = /^(.+)\/(\d{1,3})$/.exec(subnet) ?? [];
  const address = addressNumber(base);
  const isV6 = base.includes(':');
  const hostBits = (isV6 ? 128 : 32) - Number(prefix);
  if (address === undefined || hostBits < 2) return undefined;
  const size = 1n << BigInt(hostBits);
  const network = address - (address % size);
  const first = addressNumber(rangeStart) ?? network + 1n;
  const last = addressNumber(rangeEnd) ?? network + size - (isV6 ? 1n : 2n);
  return first > last ? undefined : { first, last, gateway: addressNumber(gateway) ?? network + 1n };
}

/** IPv4 is mapped into IPv6, so that the two never meet. Undefined for text that is no address. */
export function addressNumber(text: string): bigint | undefined {
  // Like host-local, this takes none of the short, octal and hexadecimal forms of IPv4.
  const v6 = ipaddr.IPv4.isValidFourPartDecimal(text) ? `::ffff:${text}` : text;
  if (!ipaddr.IPv6.isValid(v6)) return undefined;
  return ipaddr.IPv6.parse(v6).parts.reduce((sum, part) => (sum << 16n) + BigInt(part), 0n);
}
