import { formatDuration } from '../../core/duration.ts';
import type { Leak, Spared } from '../../core/finding.ts';
import { CRI_NAMESPACE } from '../../core/node/containerd.ts';
import { counted, listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { operand, shellCommand } from '../../core/shell.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';
import {
  heldByAll,
  identityOfLease,
  isOnlyPull,
  whyCollectingMayHarm,
  whyMayBePulling,
  type CollectGarbageStep,
  type DeleteLeaseStep,
  type Hold,
  type ImageLeftovers,
  type Leftover,
} from './leftovers.ts';

type Input = RuleInput<Given<'kubelet', 'node-pods'> & { 'image-leftovers': ImageLeftovers }, 'bytes' | 'keptBytes'>;
type Cause = Pick<Leak, 'severity' | 'cause' | 'remedy' | 'prevention'>;

const MOST_SHOWN = 3;

export function judgeOrphanedImageData(input: Input): RuleResult {
  const { parts, now, minAgeMs, thresholds } = input;
  const store = parts['image-leftovers'];
  const node = parts['node-pods']?.node ?? parts.kubelet.nodeName;
  const isYoung = (since: number): boolean => Math.max(0, now - since) < minAgeMs;
  const whySpared = (hold: Hold): string | undefined =>
    (hold.kind === 'pull' ? whyMayBePulling(hold, store, now) : undefined) ??
    (isYoung(hold.activeAt) ? 'it is younger than --min-age' : undefined);
  const holdsOf = ({ holds }: Leftover): Hold[] => holds.flatMap((index) => store.holds[index] ?? []);

  // A thing goes only with the last that holds it, so it counts for the one that lasts longest.
  const settled = store.leftovers.filter((each) => !isYoung(each.createdAt) && !holdsOf(each).some(whySpared));
  const isKept = (each: Leftover): boolean => !holdsOf(each).every(isOnlyPull);
  const groups: [string, Leftover[], (holds: Hold[], bytes: number, input: Input) => Cause][] = [
    ['uncollected', settled.filter(({ holds }) => holds.length === 0), uncollected],
    ['interrupted-pulls', settled.filter((each) => each.holds.length > 0 && !isKept(each)), interrupted],
    ['kept', settled.filter(isKept), kept],
  ];

  const leaks = groups.flatMap(([name, leftovers, explain]): Leak[] => {
    const held = heldByAll(leftovers);
    if (leftovers.length === 0 || held.diskBytes < thresholds.bytes) return [];
    const bytesUnder = new Map<Hold, number>();
    for (const each of leftovers)
      for (const hold of holdsOf(each)) bytesUnder.set(hold, (bytesUnder.get(hold) ?? 0) + each.diskBytes);
    const largest = [...bytesUnder].sort(([, a], [, b]) => b - a);
    const evidence = [
      ...largest.slice(0, MOST_SHOWN).map(([hold, bytes]) => describeHold(hold, bytes, now)),
      ...(largest.length > MOST_SHOWN ? [`and ${counted(largest.length - MOST_SHOWN, 'smaller one')}`] : []),
      `the largest: ${listed(
        leftovers.toSorted((a, b) => b.diskBytes - a.diskBytes).map((each) => `${each.kind} ${each.name}`),
        2,
      )}`,
    ];
    return [
      {
        node,
        subject: { kind: 'ImageData', name },
        drives: [`diskBytes on ${node}`, `inodes on ${node}`],
        summary: `containerd has ${formatBytes(held.diskBytes)} in ${countKinds(leftovers)} that no image or container owns.`,
        evidence,
        held,
        ...explain(
          largest.map(([hold]) => hold),
          held.diskBytes,
          input,
        ),
      },
    ];
  });
  const spared = store.holds.flatMap((hold): Spared | [] => {
    const reason = hold.kind === 'pull' ? whySpared(hold) : undefined;
    return reason === undefined ? [] : { identity: identityOfLease(hold), reason };
  });
  return { leaks, spared };
}

function countKinds(leftovers: Leftover[]): string {
  const nouns = { snapshot: 'snapshot', blob: 'blob', ingest: 'half-written blob' };
  return listed(
    Object.entries(nouns).flatMap(([kind, noun]) => {
      const count = leftovers.filter((each) => each.kind === kind).length;
      return count > 0 ? counted(count, noun) : [];
    }),
  );
}

function describeHold({ kind, name, activeAt, expiresAt }: Hold, bytes: number, now: number): string {
  const until = expiresAt === undefined ? 'for good' : `for another ${formatDuration(Math.max(0, expiresAt - now))}`;
  const what = kind === 'pin' ? `the label containerd.io/gc.root on ${name}` : `lease ${name}`;
  return `${what} keeps ${formatBytes(bytes)} ${until}, and last grew ${formatDuration(Math.max(0, now - activeAt))} ago`;
}

function uncollected(_holds: Hold[], _bytes: number, { parts, now }: Input): Cause {
  const hazard = whyCollectingMayHarm(parts['image-leftovers']);
  const step: CollectGarbageStep = {
    action: 'collect-image-data',
    risk: hazard === undefined ? 'safe' : 'disruptive',
    detail: hazard,
    target: `containerd's namespace ${CRI_NAMESPACE}`,
    identity: `garbage of ${CRI_NAMESPACE}`,
    keep: { since: now },
  };
  return {
    severity: 'warning',
    cause:
      "nothing holds them any more, but containerd's collector runs only after a removal or many changes, and never by the clock",
    remedy: { summary: "runs containerd's own garbage collector", steps: [step] },
    prevention: 'if they stay after that, look for "garbage collection failed" in the log of containerd',
  };
}

function interrupted(holds: Hold[]): Cause {
  const steps = holds.map((hold): DeleteLeaseStep => ({
    action: 'delete-pull-lease',
    risk: 'disruptive',
    detail: 'a pull that has only stalled would fail, and the next one must fetch it all again',
    target: `lease ${hold.name}`,
    identity: identityOfLease(hold),
    keep: { since: hold.activeAt },
  }));
  return {
    severity: 'warning',
    cause: 'a pull or an import was cut short, and its lease keeps what it had fetched until that expires',
    remedy: { summary: `deletes ${counted(steps.length, 'lease')}, and containerd collects what they kept`, steps },
    prevention: 'find why pulls end early: a restart of containerd, or a timeout that is too short for the image',
  };
}

function kept(holds: Hold[], bytes: number, { parts, thresholds }: Input): Cause {
  const socket = parts.kubelet.runtimeEndpoint?.replace(/^unix:\/\//, '');
  const ctr = (...words: string[]): string =>
    shellCommand('ctr', ...(socket === undefined ? [] : ['--address', socket]), '--namespace', CRI_NAMESPACE, ...words);
  const commands = holds.slice(0, MOST_SHOWN).map(({ kind, name, snapshotter }) => {
    if (snapshotter === undefined) return ctr(kind === 'pin' ? 'content' : 'leases', 'list');
    return ctr('snapshots', '--snapshotter', operand(snapshotter), 'info', operand(name));
  });
  return {
    severity: bytes < thresholds.keptBytes ? 'info' : 'warning',
    cause: 'a program or a person keeps them with a lease or a pin of their own, which the kubelet knows nothing of',
    remedy: {
      summary:
        'find whose they are; if nothing mounts or needs them, delete the lease, or remove the pinned snapshot or blob, with ctr',
      steps: [],
      commands: [...new Set(commands)],
    },
    prevention: 'have tools that use containerd directly take leases that expire, in a namespace of their own',
  };
}
