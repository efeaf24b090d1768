import { groupBy } from '../../core/collections.ts';
import type { Finding, Leak, Limit, Subject } from '../../core/finding.ts';
import { nameProcess, subjectOfProcess, type NodeProcess } from '../../core/node/holder.ts';
import { describeObject } from '../../core/object.ts';
import { counted, formatCount, listed } from '../../core/prose.ts';
import { shellCommand } from '../../core/shell.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

export const UNITS = ['instances', 'watches'] as const;
type Unit = (typeof UNITS)[number];
type Amounts = Record<Unit, number>;
type Holder = Amounts & { process: NodeProcess };

interface User {
  /** Its UID, where the node has no name for it. */
  name: string;
  holders: Holder[];
}

/** A pod whose log says that it got none. */
export interface Refusal {
  namespace: string;
  name: string;
  podUid: string;
  lacks: Unit;
}

export interface InotifyUse {
  /** Each user's. */
  limits: Amounts;
  users: User[];
  refused: Refusal[];
}

/** The processes of one pod or unit, the one with the most first. */
interface Home {
  subject: Subject;
  holders: Holder[];
}

type Input = RuleInput<
  Given<'kubelet', 'node-pods'> & { 'inotify-use': InotifyUse },
  'share' | 'criticalShare' | 'processShare'
>;

const WORDS = {
  instances: { one: 'instance', error: 'too many open files', held: 'inotifyInstances', ample: 1024 },
  watches: { one: 'watch', error: 'no space left on device', held: 'inotifyWatches', ample: 524_288 },
} as const;
/** The limits of a user other than root are reported from this share. */
const WORTH_A_FORECAST = 0.1;
/** A program needs one instance, or a few. A shim has one or two for each container of its pod. */
const MANY_INSTANCES = 32;
const MOST_SHOWN = 4;
const SHIM = 'containerd-shim';

export function judgeInotify(input: Input): RuleResult {
  const { limits, users } = input.parts['inotify-use'];
  const node = input.parts['node-pods']?.node ?? input.parts.kubelet.nodeName;
  const leaks: Leak[] = [];
  for (const user of users.toSorted((a, b) => fullestShare(b, limits) - fullestShare(a, limits))) {
    const leak = judgeUser(user, input, leaks);
    if (leak) leaks.push({ ...leak, node });
  }
  const reported = users.flatMap(({ name, holders }) =>
    UNITS.map((unit) => ({
      name: `inotify-${unit}/${name}`,
      node,
      used: totalOf(holders, unit),
      limit: limits[unit],
    })).filter(({ used, limit }) => name === 'root' || used >= limit * WORTH_A_FORECAST),
  );
  return { leaks, limits: reported };
}

function judgeUser(user: User, { parts, thresholds }: Input, earlier: Leak[]): Leak | undefined {
  const { limits, refused } = parts['inotify-use'];
  const percentOf = (unit: Unit, holders = user.holders): number => (100 * totalOf(holders, unit)) / limits[unit];
  const hasHoarder = user.holders.some(
    (one) => one.instances >= MANY_INSTANCES && percentOf('instances', [one]) >= thresholds.processShare,
  );
  const short = UNITS.filter(
    (unit) => percentOf(unit) >= thresholds.share || (unit === 'instances' && hasHoarder),
  ).sort((a, b) => percentOf(b) - percentOf(a));
  const [unit] = short;
  if (!unit) return undefined;

  const pods = new Map(parts['node-pods']?.pods.map((pod) => [pod.staticUid ?? pod.uid, pod]));
  const homes = homesOf(user, unit, (process) => subjectOfProcess(process, pods));
  const [top] = homes;
  const [worst] = top?.holders ?? [];
  if (!top || !worst) return undefined;
  const isDominant = 2 * totalOf(top.holders, unit) >= totalOf(user.holders, unit);
  // A pod that runs as two users must not give two findings one id.
  const isSubject = isDominant && !earlier.some(({ subject }) => keyOf(subject) === keyOf(top.subject));
  const held = isSubject ? top.holders : user.holders;
  const isLeaking = isDominant && 2 * worst[unit] >= totalOf(top.holders, unit) && worst[unit] >= MANY_INSTANCES;
  const victims = refused.filter(({ lacks }) => short.includes(lacks));
  const raised = (one: Unit): number => Math.max(WORDS[one].ample, 4 * limits[one]);
  const usage = short.map(
    (one) => `${formatCount(totalOf(user.holders, one))} of its ${formatCount(limits[one])} inotify ${one}`,
  );

  return {
    severity: percentOf(unit) >= thresholds.criticalShare || victims.length > 0 ? 'critical' : 'warning',
    subject: isSubject ? top.subject : { kind: 'User', name: user.name },
    labels: isSubject ? pods.get(top.subject.uid ?? '')?.labels : undefined,
    summary: `User ${user.name} has ${listed(usage)}. At the limit, its programs fail with "${WORDS[unit].error}"${
      user.name === 'root' ? ', and kubectl logs cannot follow' : ''
    }.`,
    cause: isLeaking
      ? `${nameProcess(worst.process)} holds ${counted(worst[unit], WORDS[unit].one, unit)}`
      : spreadCause(homes, unit),
    evidence: homes.slice(0, MOST_SHOWN).map((home) => describeHome(home, unit)),
    victims:
      victims.length === 0
        ? undefined
        : victims.map(({ podUid: uid, namespace, name, lacks }) => ({
            subject: { kind: 'Pod', namespace, name, uid },
            what: `its log says that it got no inotify ${WORDS[lacks].one}`,
          })),
    held: Object.fromEntries(short.map((one) => [WORDS[one].held, totalOf(held, one)])),
    remedy: {
      summary: isLeaking
        ? 'raise the limit, which disturbs nothing but only buys time if that process leaks; restarting it frees all that it holds'
        : 'raise the limit, which disturbs nothing, and restart what has failed',
      steps: [],
      commands: [
        ...short.map((one) => shellCommand('sysctl', '-w', `fs.inotify.max_user_${one}=${raised(one)}`)),
        ...(isLeaking ? [shellCommand('ps', '-o', 'pid,user,lstart,comm', '-p', String(worst.process.pid))] : []),
      ],
    },
    prevention: `set ${listed(short.map((one) => `fs.inotify.max_user_${one}`))} in /etc/sysctl.d on every node${
      isLeaking && top.subject.kind === 'Pod' ? '; with a runAsUser of its own, a pod can use up only its own' : ''
    }`,
  };
}

/** The one with the most first. */
function homesOf({ holders }: User, unit: Unit, subjectOf: (process: NodeProcess) => Subject): Home[] {
  const ranked = holders.filter((holder) => holder[unit] > 0).sort((a, b) => b[unit] - a[unit]);
  return [...groupBy(ranked, ({ process }) => keyOf(subjectOf(process))).values()]
    .flatMap((own) => (own[0] ? { subject: subjectOf(own[0].process), holders: own } : []))
    .sort((a, b) => totalOf(b.holders, unit) - totalOf(a.holders, unit));
}

function spreadCause(homes: Home[], unit: Unit): string {
  const holders = homes.flatMap((home) => home.holders);
  const shims = holders.filter(({ process }) => process.command === SHIM);
  return unit === 'instances' && 2 * totalOf(shims, unit) >= totalOf(holders, unit)
    ? `on cgroup v2 containerd's shims take instances for every container, to hear of OOM kills, and the limit is too low for ${counted(shims.length, 'pod')}`
    : `the limit is one for all pods and services that run as this user, and ${counted(holders.length, 'process has', 'processes have')} some`;
}

function describeHome({ subject, holders }: Home, unit: Unit): string {
  const [first] = holders;
  const amount = `${describeObject(subject)} has ${counted(totalOf(holders, unit), WORDS[unit].one, unit)}`;
  if (!first || subject.kind === 'Process') return amount;
  return holders.length === 1
    ? `${amount}, in ${nameProcess(first.process)}`
    : `${amount} in ${formatCount(holders.length)} processes, at most ${formatCount(first[unit])} in ${nameProcess(first.process)}`;
}

function keyOf({ kind, uid, name }: Subject): string {
  return `${kind} ${uid ?? name}`;
}

function totalOf(holders: Holder[], unit: Unit): number {
  return holders.reduce((sum, holder) => sum + holder[unit], 0);
}

export function fullestShare({ holders }: User, limits: Amounts): number {
  return Math.max(...UNITS.map((unit) => totalOf(holders, unit) / limits[unit]));
}

/** A finding holds nothing of another user's limit. */
export function heldOfLimit({ subject, held }: Finding, { name }: Limit, parts: object): number {
  const unit = name.startsWith('inotify-watches/') ? 'watches' : 'instances';
  const { users = [] } = (parts as Partial<Input['parts']>)['inotify-use'] ?? {};
  const user = users.find((each) => name === `inotify-${unit}/${each.name}`);
  if (!user || held[WORDS[unit].held] === undefined) return 0;
  const isOwn = ({ process }: Holder): boolean =>
    subject.kind === 'User'
      ? subject.name === user.name
      : keyOf(subjectOfProcess(process, new Map())) === keyOf(subject);
  return totalOf(user.holders.filter(isOwn), unit);
}
