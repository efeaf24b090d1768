import { groupBy } from '../../core/collections.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Leak } from '../../core/finding.ts';
import { refOf } from '../../core/object.ts';
import { listed } from '../../core/prose.ts';
import { formatBytes } from '../../core/quantity.ts';
import { kubectlCommand, operand } from '../../core/shell.ts';
import type { Step } from '../../core/step.ts';
import { isoTime } from '../../core/time.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { RuleInput, RuleResult } from '../define.ts';

export interface ExecProbe {
  /** Its field in the container's spec. */
  kind: string;
  /** The first word of its program. */
  command: string;
  periodSeconds: number;
  /** The program's name has a space: its arguments were most likely written into it. */
  hasSpace: boolean;
  /** The end of the log names its program again and again. */
  hasFailed: boolean;
  /** And has done so just now. */
  isFailing: boolean;
}

export interface RuntimeLog {
  /** The container's. */
  id: string;
  path: string;
  inode: string;
  bytes: number;
  pod: { namespace: string; name: string; podUid: string };
  container: string;
  createdAt: number;
  /** The end of its last line. */
  message: string;
  /** While its last lines were written. */
  bytesPerHour: number;
  probes: ExecProbe[];
}

/** containerd's state folder, with its filesystem's size, and the containers' logs that are not nearly empty. */
export interface RuntimeLogs {
  folder: string;
  usedBytes: number;
  bytes: number;
  isInMemory: boolean;
  logs: RuntimeLog[];
}

export interface TrimRuntimeLogStep extends Step {
  action: 'trim-runtime-log';
}

export const STATE_LIMIT = 'runtime-state-bytes';
/** Several times what a trim leaves. */
const WORTH_TRIMMING_BYTES = 64 * 1024;
const HOUR_MS = 3_600_000;
const FURTHEST_MS = 90 * 24 * HOUR_MS;

type Input = RuleInput<Given<'kubelet', 'node-pods'> & { 'runtime-logs': RuntimeLogs }, 'bytes' | 'fullShare'>;

interface Room {
  isFull: boolean;
  outlook?: string;
}

const isGrowing = ({ probes }: RuntimeLog): boolean => probes.some(({ isFailing }) => isFailing);

export function judgeGrowingRuntimeLog(input: Input): RuleResult {
  const { parts, now, minAgeMs, thresholds } = input;
  const { folder, usedBytes, bytes, logs } = parts['runtime-logs'];
  const node = parts['node-pods']?.node ?? parts.kubelet.nodeName;
  // A tmpfs with no limit has no size.
  const isFull = bytes > 0 && usedBytes * 100 >= bytes * thresholds.fullShare;
  // On a full filesystem no log grows any more, and many small ones may have filled it.
  const leastBytes = isFull
    ? Math.min(thresholds.bytes, Math.max(WORTH_TRIMMING_BYTES, bytes / 1000))
    : thresholds.bytes;
  const leaking = logs.filter(
    (log) => log.bytes >= leastBytes || (isGrowing(log) && Math.max(0, now - log.createdAt) >= minAgeMs),
  );

  const perHour = leaking.filter(isGrowing).reduce((sum, log) => sum + log.bytesPerHour, 0);
  const leftMs = bytes > 0 && perHour > 0 ? ((bytes - usedBytes) / perHour) * HOUR_MS : Infinity;
  const isNear = leftMs < FURTHEST_MS;
  const failure = 'no container can start and no exec can run';
  const outlook = isNear ? `${folder} is full in about ${formatDuration(leftMs)}, and then ${failure}` : undefined;
  const room = { isFull, outlook: bytes > 0 && usedBytes >= bytes ? `${folder} is full, so ${failure}` : outlook };
  const limit = {
    name: STATE_LIMIT,
    node,
    used: usedBytes,
    limit: bytes,
    detail: `the filesystem of ${folder}`,
    ...(isNear && { exhaustedAt: isoTime(now + leftMs), trend: { shape: 'linear' as const, perHour } }),
  };
  return {
    leaks: [...groupBy(leaking, ({ pod }) => pod.podUid).values()].flatMap((own) =>
      own[0] ? leakOf(own[0].pod, own, node, room, input) : [],
    ),
    limits: bytes > 0 ? [limit] : [],
  };
}

function leakOf(
  { namespace, name, podUid }: RuntimeLog['pod'],
  logs: RuntimeLog[],
  node: string,
  { isFull, outlook }: Room,
  { parts, origin }: Input,
): Leak {
  const { folder, isInMemory } = parts['runtime-logs'];
  const pod = parts['node-pods']?.pods.find(({ uid, staticUid }) => (staticUid ?? uid) === podUid);
  const resource = isInMemory ? 'memoryBytes' : 'diskBytes';
  const bytes = logs.reduce((sum, log) => sum + log.bytes, 0);
  const blamed = logs.flatMap(({ container, probes }) =>
    probes.filter(({ hasFailed }) => hasFailed).map(({ kind }) => `the ${kind} of container ${container}`),
  );
  const grows = logs.some(isGrowing);
  const steps = logs
    .filter((log) => log.bytes >= WORTH_TRIMMING_BYTES)
    .map(({ path, inode, createdAt }): TrimRuntimeLogStep => ({
      action: 'trim-runtime-log',
      risk: 'safe',
      target: path,
      identity: `${path}@${inode}`,
      keep: { object: pod && refOf('v1', 'Pod', pod), namespace, since: createdAt },
    }));
  const repair =
    blamed.length > 0 ? `correct the command of ${listed(blamed)}` : 'find what keeps failing to exec in it';
  return {
    severity: isFull ? 'critical' : 'warning',
    node,
    subject: { kind: 'Pod', namespace, name, uid: pod?.uid ?? podUid },
    labels: pod?.labels,
    drives: [`${resource} on ${node}`],
    summary: `The runtime's log of ${listed(logs.map(({ container }) => `container ${container}`))} holds ${formatBytes(bytes)} in ${folder}${grows ? ', and grows for as long as it runs' : ''}.`,
    cause:
      blamed.length > 0
        ? `${listed(blamed)} cannot be started, and the runtime logs each try in a file that nothing rotates`
        : 'the runtime logs each exec that fails in a file that nothing rotates',
    evidence: logs.flatMap(evidenceOf),
    held: { [resource]: bytes },
    outlook,
    growsBySchedule: grows || undefined,
    remedy: {
      summary: steps.length > 0 ? `trims the log to its last lines; to stop it growing, ${repair}` : repair,
      steps,
      commands: [kubectlCommand(origin.context, '-n', operand(namespace), 'describe', 'pod', operand(name))],
    },
    prevention:
      'probe with a program that the image has, with each argument as an item of its own, or over HTTP, TCP or gRPC',
  };
}

function evidenceOf(log: RuntimeLog): string[] {
  const { path, bytes, bytesPerHour, message, probes } = log;
  const failed = probes.filter(({ hasFailed }) => hasFailed);
  const growth = isGrowing(log) ? `, growing by ${formatBytes(bytesPerHour * 24)} a day` : '';
  return [
    `${path} is ${formatBytes(bytes)}${growth}${message && `; it ends with: ${message}`}`,
    ...(failed.length > 0 ? failed : probes).map(
      ({ kind, command, periodSeconds, hasSpace, hasFailed }) =>
        `${kind} runs ${command} every ${periodSeconds}s${hasSpace ? ", with its arguments as part of the program's name" : ''}${hasFailed ? '' : ', but the log does not name it'}`,
    ),
  ];
}
