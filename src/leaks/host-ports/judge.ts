import { groupBy } from '../../core/collections.ts';
import type { Leak, Victim } from '../../core/finding.ts';
import { keepOfVanished, type PodTrace } from '../../core/keep.ts';
import { describeObject } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import type { Step } from '../../core/step.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import type { PortMapping } from './rules.ts';

export interface LivePod {
  namespace: string;
  name: string;
  uid: string;
}

export interface StaleMapping extends PortMapping {
  /** The pod that should get its traffic. */
  victim?: LivePod;
  /** The pod that has since been given its address, and so gets that traffic. */
  heir?: LivePod;
}

/** A sandbox that has rules and does not run. */
export interface StaleSandbox {
  id: string;
  /** Why its rules are, or may be, in use all the same. */
  inUse?: string;
  /** Why its address is not known to lead nowhere. */
  doubt?: string;
  /** The runtime has it as stopped. */
  isListed: boolean;
  /** A rule has no date, so this is unset once the runtime and libcni have both forgotten the sandbox. */
  mappedAt?: number;
  trace: PodTrace;
  mappings: StaleMapping[];
}

export interface UnmapHostPortsStep extends Step {
  action: 'unmap-host-ports';
}

const MOST_SHOWN = 5;

const nameOf = ({ namespace, name }: LivePod): string => `${namespace}/${name}`;
const portOf = ({ hostPort, protocol }: PortMapping): string => `${hostPort}/${protocol}`;

export function portsOf(mappings: PortMapping[]): string[] {
  return [...new Set(mappings.map(portOf))];
}

/** What makes removing a sandbox's rules disruptive. Undefined if they lead nowhere. */
export function hazardOfUnmapping({ mappings, doubt }: StaleSandbox): string | undefined {
  const misled = mappings.find(({ heir }) => heir);
  return misled?.heir
    ? `port ${portOf(misled)} now reaches ${nameOf(misled.heir)}, and a client may have come to rely on that`
    : doubt;
}

export function judgeStaleHostPorts({
  parts,
  now,
  minAgeMs,
  isExcluded,
}: RuleInput<Given<'node-pods'> & { 'stale-ports': StaleSandbox[] }>): RuleResult {
  const { node } = parts['node-pods'];
  const whySpared = ({
    inUse,
    mappedAt = 0,
    mappings,
    trace: { namespace, name = '' },
  }: StaleSandbox): string | undefined => {
    if (inUse !== undefined) return inUse;
    // A pod that runs and gets no traffic is proof enough.
    if (Math.max(0, now - mappedAt) < minAgeMs && !mappings.some(({ victim }) => victim))
      return 'it is younger than --min-age';
    return namespace !== undefined && isExcluded({ kind: 'Pod', namespace, name }, node)
      ? 'the config excludes it'
      : undefined;
  };
  const stale = parts['stale-ports'].filter((sandbox) => whySpared(sandbox) === undefined);
  const spared = parts['stale-ports'].flatMap((sandbox) => {
    const reason = whySpared(sandbox);
    return reason === undefined ? [] : { identity: sandbox.id, reason };
  });
  return { leaks: stale.length > 0 ? [leakOf(node, stale)] : [], spared };
}

function leakOf(node: string, stale: StaleSandbox[]): Leak {
  const harmOf = ({ victim, heir }: StaleMapping): number => 2 * Number(Boolean(victim)) + Number(Boolean(heir));
  const rules = stale
    .flatMap((sandbox) => sandbox.mappings.map((mapping) => ({ sandbox, mapping })))
    .sort((a, b) => harmOf(b.mapping) - harmOf(a.mapping));
  const mappings = rules.map(({ mapping }) => mapping);
  const shadowed = podsIn(mappings, 'victim', (ports) => `gets no traffic on host port ${ports}`);
  const misled = podsIn(
    mappings,
    'heir',
    (ports) => `gets the traffic of host port ${ports}, which it did not ask for`,
  );
  const steps = stale.map((sandbox): UnmapHostPortsStep => {
    const hazard = hazardOfUnmapping(sandbox);
    return {
      action: 'unmap-host-ports',
      risk: hazard === undefined ? 'safe' : 'disruptive',
      detail: hazard,
      target: `host port ${listed(portsOf(sandbox.mappings))} of sandbox ${sandbox.id.slice(0, 13)}`,
      identity: sandbox.id,
      keep: keepOfVanished(sandbox.trace, sandbox.mappedAt ?? 0),
    };
  });
  const ports = portsOf(mappings);
  const loser =
    shadowed.length > 0 ? `, and not to ${listed(shadowed.map(({ subject }) => describeObject(subject)))}` : '';
  const udp = mappings.some(({ protocol }) => protocol === 'udp')
    ? '; a UDP sender that never pauses keeps its old route until its conntrack entry is deleted'
    : '';
  const risks = new Set(steps.map(({ risk }) => risk));
  return {
    severity: shadowed.length > 0 ? 'critical' : 'warning',
    node,
    subject: { kind: 'Node', name: node },
    summary: `${ports.length > 1 ? 'Host ports' : 'Host port'} ${listed(ports)} still ${ports.length > 1 ? 'lead' : 'leads'} to the address of a dead sandbox${loser}.`,
    cause: "a sandbox went without portmap's DEL removing its rules, and the first rule for a port wins",
    evidence: [
      ...rules.slice(0, MOST_SHOWN).map(({ sandbox, mapping }) => describeRule(sandbox, mapping)),
      ...(rules.length > MOST_SHOWN ? [`and ${counted(rules.length - MOST_SHOWN, 'more rule')}`] : []),
    ],
    victims: [...shadowed, ...misled],
    held: { hostPorts: stale.reduce((sum, sandbox) => sum + portsOf(sandbox.mappings).length, 0) },
    remedy: {
      summary: `removes the rules of ${counted(risks.size > 1 ? steps.filter(({ risk }) => risk === 'safe').length : steps.length, 'sandbox', 'sandboxes')}${udp}`,
      further: risks.size > 1 ? 'also removes those whose address another pod has been given' : undefined,
      steps,
    },
    prevention:
      "look in the runtime's log for a CNI DEL that failed, and drain a node before its CNI config or its kind of iptables changes",
  };
}

function podsIn(mappings: StaleMapping[], role: 'victim' | 'heir', describe: (ports: string) => string): Victim[] {
  return [...groupBy(mappings, (mapping) => mapping[role]?.uid).values()].flatMap((own) => {
    const pod = own[0]?.[role];
    return pod ? { subject: { kind: 'Pod', ...pod }, what: describe(listed(portsOf(own))) } : [];
  });
}

function describeRule({ id, isListed, trace, doubt }: StaleSandbox, mapping: StaleMapping): string {
  const { backend, address, port, heir } = mapping;
  const owner = trace.name === undefined ? '' : ` of ${trace.namespace ?? ''}/${trace.name}`;
  const where = heir ? `now the address of ${nameOf(heir)}` : `which nothing ${doubt === undefined ? 'has' : 'shows'}`;
  return `${backend} sends ${portOf(mapping)} to port ${port} of ${address}, ${where}, for the ${isListed ? 'stopped' : 'removed'} sandbox ${id.slice(0, 13)}${owner}`;
}
