import type { Account } from '../../core/account.ts';
import { groupBy } from '../../core/collections.ts';
import type { Leak } from '../../core/finding.ts';
import { listed } from '../../core/prose.ts';
import { shellCommand } from '../../core/shell.ts';
import { amountOf, resourceOf, type Reading, type Scarce, type Target } from '../../evidence/pressure/pressure.ts';
import {
  DEFAULT_MARGIN_PERCENT,
  defaultTargets,
  evictionPoint,
  formatAmount,
  formatTarget,
  isSignal,
  twinsOf,
} from '../../evidence/pressure/threshold.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import { accountsOf, explainShortage, withTopHolders } from './accounts.ts';
import { logsOf, sharesOf, type Share } from './holders.ts';
import { describeThresholds, nodeOf, podSlotLimits, signalLimits, type PressureEvidence } from './limits.ts';

interface Shortage {
  reading: Reading;
  target: Target;
  wanted: number;
}

/** With no threshold to pass, it is critical when less than this is left. */
const ALL_BUT_GONE = 0.01;

const WORDING: Record<Scarce, { noun: string; prevention: string }> = {
  memoryBytes: {
    noun: 'memory',
    prevention: "set memory requests near real use, and reserve the system's share with systemReserved",
  },
  diskBytes: {
    noun: 'disk space',
    prevention: 'set ephemeral-storage limits on pods, and lower imageGCHighThresholdPercent or containerLogMaxSize',
  },
  inodes: {
    noun: 'inodes',
    prevention:
      'set imageMaximumGCAge, since a lack of inodes starts no image collection; keep small files on a volume',
  },
  pids: { noun: 'PIDs', prevention: "set podPidsLimit in the kubelet's config" },
};

const PODS_MEMORY = { noun: 'memory for pods', prevention: 'set memory requests near real use, and limits near those' };

const RESOURCES: Partial<Record<string, Scarce[]>> = {
  MemoryPressure: ['memoryBytes'],
  DiskPressure: ['diskBytes', 'inodes'],
  PIDPressure: ['pids'],
};

export function judgeNodePressure({
  parts,
  thresholds,
}: RuleInput<PressureEvidence & Given<'eviction-thresholds'>, 'margin'>): RuleResult {
  // The minimum reclaim says where evictions stop, not where they start.
  const starts = { ...parts['eviction-thresholds'], minimumReclaim: {} };
  const targets = defaultTargets(starts, parts.signals, thresholds.margin);
  const relief = defaultTargets(parts['eviction-thresholds'], parts.signals, DEFAULT_MARGIN_PERCENT);
  const accounts = accountsOf(parts);
  const shortages = pressureLeaks(parts, targets, relief, accounts);
  return {
    leaks: [...shortages, ...unexplainedPressure(parts, shortages)],
    limits: [...withTopHolders(signalLimits(parts), accounts), ...podSlotLimits(parts)],
    accounts,
  };
}

/** One for each starved resource. `usual` are those that a bare `bilge relieve` aims for, where they are known. */
export function pressureLeaks(
  parts: PressureEvidence,
  targets: Target[],
  usual: Target[] = [],
  accounts: Account[] = [],
): Leak[] {
  const shortages = shortagesOf(parts, targets);
  const groups = groupBy(shortages, ({ reading }) => twinsOf(parts, reading)[0]);
  const covered = shortagesOf(parts, usual);
  return [...groups.values()].flatMap(([worst]) => {
    if (!worst) return [];
    const isUsual = covered.some(({ reading, wanted }) => reading === worst.reading && wanted >= worst.wanted);
    return leakOf(parts, worst, accounts, isUsual ? [] : ['--target', formatTarget(worst.target)]);
  });
}

/** The highest target first. */
function shortagesOf({ signals }: PressureEvidence, targets: Target[]): Shortage[] {
  return signals
    .flatMap((reading) =>
      targets
        .filter(({ signal }) => signal === reading.signal)
        .map((target) => ({ reading, target, wanted: amountOf(target.amount, reading) })),
    )
    .filter(({ reading, wanted }) => reading.available < wanted)
    .sort((a, b) => b.wanted - a.wanted);
}

function leakOf(parts: PressureEvidence, { reading, wanted }: Shortage, accounts: Account[], flags: string[]): Leak {
  const { signal, available, capacity } = reading;
  const { noun, prevention } = signal === 'allocatableMemory.available' ? PODS_MEMORY : WORDING[resourceOf(signal)];
  const format = (amount: number): string => formatAmount(signal, amount);
  const node = nodeOf(parts);
  const twins = twinsOf(parts, reading).map((twin) => twin.signal);
  const place = reading.filesystem === undefined ? '' : ` on ${listed(twins.map((twin) => twin.replace(/\..*/, '')))}`;
  const percent = Math.floor((available * 1000) / capacity) / 10;
  const point = evictionPoint(parts, reading);
  const shares = sharesOf(parts, reading);
  const logs = logsOf(parts, reading);
  const rest = capacity - available - shares.reduce((sum, { amount }) => sum + amount, 0);
  const top = surelyLargest(shares, rest);
  // A leak is a cause only if it is a good part of what is missing. Zombies' own rule judges that for PIDs.
  const isLeaking =
    signal === 'pid.available' || shares.some(({ isLeak, amount }) => isLeak && amount >= (wanted - available) / 4);
  return {
    suffers: isLeaking ? [`${resourceOf(signal)} on ${node}`] : undefined,
    severity: available < (point ?? capacity * ALL_BUT_GONE) ? 'critical' : 'warning',
    node,
    subject: { kind: 'Signal', name: twins[0] ?? signal },
    summary: `The node is short of ${noun}${place}: ${format(available)} of ${format(capacity)} free (${percent}%), where ${format(wanted)} is wanted.`,
    cause: top ? `the largest share is in ${top.label}` : causeOutside(shares, parts.usage !== undefined),
    evidence: [
      ...shares.map(
        ({ label, amount, isPartial, largest }) =>
          `${isPartial ? 'at least ' : ''}${format(amount)} in ${label}${largest && `: ${largest}`}`,
      ),
      ...(logs > 0 ? [`${format(logs)} of what pods hold is their logs`] : []),
      ...(rest > 0 ? [`${format(rest)} not accounted for`] : []),
    ],
    ...explainShortage(reading, accounts, top !== undefined),
    // What holds the resource is in use, or is another rule's finding.
    held: {},
    outlook: outlookOf(parts, reading, point),
    remedy: {
      summary: 'see what can be freed, least harmful first',
      steps: [],
      commands: [shellCommand('bilge', 'relieve', ...flags)],
    },
    prevention,
  };
}

/** What is not accounted for may all belong to a share that was measured only in part. */
function surelyLargest([first, ...others]: Share[], rest: number): Share | undefined {
  const rival = rest + (others.find(({ isPartial }) => isPartial)?.amount ?? 0);
  return first && first.amount >= rival ? first : undefined;
}

function causeOutside(shares: Share[], arePodsMeasured: boolean): string {
  return arePodsMeasured && !shares.some(({ isPartial }) => isPartial)
    ? 'the largest share is outside the pods, images, logs and leaks that bilge measures'
    : 'not known, since not all that pods hold could be measured';
}

function outlookOf(parts: PressureEvidence, reading: Reading, point: number | undefined): string | undefined {
  const thresholds = describeThresholds(parts, reading);
  if (thresholds === undefined) return undefined;
  if (parts['eviction-thresholds']?.isUnknown) return `the kubelet's ${thresholds}`;
  if (point === undefined) return 'the kubelet has no threshold for this, and will let it run out';
  const room = reading.available - point;
  return `the kubelet ${thresholds}, ${room < 0 ? 'which has been passed' : `${formatAmount(reading.signal, room)} from now`}`;
}

/** One for each pressure that the kubelet reports, and that none of `shortages` explains. */
export function unexplainedPressure(parts: PressureEvidence, shortages: Leak[]): Leak[] {
  const short = shortages.flatMap(({ subject: { name } }) => (isSignal(name) ? resourceOf(name) : []));
  return (parts['node-pods']?.pressures ?? []).flatMap((condition): Leak | [] => {
    const resources = RESOURCES[condition] ?? [];
    if (resources.some((resource) => short.includes(resource))) return [];
    const readings = parts.signals.filter(
      (reading) => resources.includes(resourceOf(reading.signal)) && twinsOf(parts, reading)[0] === reading,
    );
    return {
      severity: 'warning',
      node: nodeOf(parts),
      subject: { kind: 'Condition', name: condition },
      summary: `The kubelet reports ${condition}, and bilge cannot tell why: no signal that it reads is short now.`,
      cause:
        'not known; the kubelet keeps the condition until its minimum reclaim is met and for 5 minutes more, or it goes by something that bilge does not see',
      evidence: readings.map(
        (reading) =>
          `${reading.signal} is ${formatAmount(reading.signal, reading.available)}; ${describeThresholds(parts, reading) ?? 'its threshold is not known'}`,
      ),
      held: {},
      remedy: {
        summary: "if it lasts, look in the kubelet's log for the threshold that was met",
        steps: [],
        commands: [shellCommand('journalctl', '--unit', 'kubelet', '--lines', '100')],
      },
      prevention: "alert on the Node's conditions as well as on its signals",
    };
  });
}
