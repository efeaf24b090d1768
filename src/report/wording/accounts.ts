import { REST, type Account, type Holding } from '../../core/account.ts';
import { formatDuration } from '../../core/duration.ts';
import type { Limit } from '../../core/finding.ts';
import { counted, listed } from '../../core/prose.ts';
import type { Report } from '../../core/report.ts';
import {
  coreOf,
  describeHolder,
  describePart,
  folded,
  formatIn,
  nameHolder,
  nearnessOf,
  topHolderOf,
} from '../../evidence/accounts/blame.ts';

export interface HolderRow {
  amount: string;
  share: string;
  name: string;
  /** "+1.9 GiB/h" */
  growth?: string;
  parts: { amount: string; text: string }[];
  command?: string;
  bound?: string;
}

export interface WordedAccount {
  /** "Disk /var on node-1 (nodefs, imagefs)" */
  title: string;
  usage: string;
  detail?: string;
  isNear: boolean;
  rows: HolderRow[];
}

const NOUNS: Record<Account['resource'], string> = {
  disk: 'Disk',
  inodes: 'Inodes',
  memory: 'Memory',
  pids: 'PIDs',
  files: 'Open files',
  inotify: 'inotify',
  conntrack: 'conntrack',
  mounts: 'Mounts',
  database: 'Database',
};

const NEAR = 0.9;
/** From this share of what is used, a holder is worth its parts and its advice. */
const NOTABLE = 0.05;
const WORTH_RECLAIMING = 0.005;
const MOST = { accounts: 10, inFull: 3, holders: 8, holdersInBrief: 2, parts: 3 };

/** The first few in full, and the next in brief. Only `why` prints accounts; other commands' findings quote them. */
export function wordAccounts(report: Report): { shown: WordedAccount[]; further: number } {
  const accounts = report.command === 'why' ? (report.accounts ?? []) : [];
  const inUse = accounts.filter(({ used }, index) => used > 0 || index === 0);
  const shown = inUse.slice(0, MOST.accounts).map((account, index) => {
    const isFull = index === 0 || (index < MOST.inFull && nearnessOf(account) >= 0.5) || account.signals !== undefined;
    const rows = folded(account.holders, isFull ? MOST.holders : MOST.holdersInBrief).map((holder) =>
      rowOf(account, holder, isFull),
    );
    const rest = { subject: REST, what: 'not accounted for', amount: account.unaccounted };
    return {
      ...headOf(account, report),
      rows: isFull || account.unaccounted !== 0 ? [...rows, rowOf(account, rest, false)] : rows,
    };
  });
  return { shown, further: accounts.length - shown.length };
}

export function headOf(account: Account, { observedAt }: Report): Omit<WordedAccount, 'rows'> {
  const { used, limit, evictsAt, perHour, exhaustedAt, partial, detail, unit } = account;
  const when =
    exhaustedAt && `in about ${formatDuration(Math.max(1000, Date.parse(exhaustedAt) - Date.parse(observedAt)))}`;
  const outlook =
    evictsAt === undefined
      ? when && `full ${when}`
      : [`the kubelet evicts at ${formatIn(account, evictsAt)}`, used >= evictsAt ? 'which has been passed' : when]
          .filter(Boolean)
          .join(', ');
  const amounts = `${formatIn(account, used)} of ${formatIn(account, limit)}${unit === 'bytes' ? '' : ` ${unit}`}`;
  const usage = [
    `${amounts} (${percentOf(used, limit)})`,
    perHour === undefined ? undefined : (growthOf(account, perHour) ?? 'not growing'),
    outlook,
    partial && 'PARTIAL: the count was cut short, so each holder has at least this',
  ];
  return {
    title: titleOf(account),
    usage: usage.filter(Boolean).join('; '),
    detail,
    isNear: nearnessOf(account) >= NEAR,
  };
}

function titleOf({ resource, name, node, signals = [] }: Account): string {
  const roles = signals.filter((signal) => /^\w+fs\./.test(signal)).map((signal) => signal.replace(/\..*/, ''));
  return [
    NOUNS[resource],
    name !== 'node' && (/^(pids|files|inotify|mounts)$/.test(resource) ? `of ${name}` : name),
    node && `on ${node}`,
    roles.length > 0 && `(${roles.join(', ')})`,
  ]
    .filter(Boolean)
    .join(' ');
}

function rowOf(account: Account, holder: Holding, isFull: boolean): HolderRow {
  const { amount, perHour = 0, command, bound } = holder;
  const isNotable =
    isFull && (amount >= NOTABLE * account.used || (perHour >= NOTABLE * (account.perHour ?? Infinity) && perHour > 0));
  const parts = isNotable
    ? (holder.parts ?? []).filter((part, index) => index === 0 || part.amount >= amount / 100)
    : [];
  return {
    amount: formatIn(account, amount),
    share: percentOf(amount, account.used),
    name: describeHolder(holder),
    growth: growthOf(account, perHour),
    parts: parts
      .filter(({ subject }) => subject.kind !== REST.kind)
      .slice(0, MOST.parts)
      .map((part) => ({ amount: formatIn(account, part.amount), text: partText(account, part, holder) })),
    command: isFull && amount >= WORTH_RECLAIMING * account.used ? command : undefined,
    bound: isNotable && command === undefined ? bound : undefined,
  };
}

/** "writable layer of app, /tmp/render (41,203 files)" */
function partText(account: Account, part: Holding, holder: Holding): string {
  const core = coreOf(part);
  const share = core && core.amount < NEAR * part.amount ? `${formatIn(account, core.amount)} in ` : '';
  const text = [describePart(part, holder), core && share + describePart(core, part)].filter(Boolean).join(', ');
  return [text, growthOf(account, part.perHour)].filter(Boolean).join('  ');
}

export function growthOf(account: Account, perHour = 0): string | undefined {
  return perHour === 0 ? undefined : `${perHour > 0 ? '+' : ''}${formatIn(account, perHour)}/h`;
}

export function percentOf(amount: number, whole: number): string {
  return `${whole > 0 ? Math.round((100 * amount) / whole) || 0 : 0}%`;
}

export function describeFurtherAccounts(further: number): string {
  return `and ${counted(further, 'account')} further from the limit`;
}

/** The Result line of `why`. It runs no rule, so it never says that there is no leak. */
export function summariseAccounts({ accounts: [first] = [] }: Report): string[] {
  if (!first) return [];
  const top = topHolderOf(first);
  const blame =
    top &&
    (top.isGrowing
      ? `the fastest growing share is that of ${nameHolder(top.holder)}`
      : `the largest share ${top.holder.amount < first.unaccounted ? 'that is known ' : ''}is that of ${nameHolder(top.holder)}`);
  const lead = `${titleOf({ ...first, signals: undefined })} is ${percentOf(first.used, first.limit)} used`;
  return [[lead, blame].filter(Boolean).join(', and ')];
}

/** Why the books of `why` may not be whole. */
export function accountDoubts({ accounts = [], sources }: Report): string[] {
  const absent = sources.find(({ status }) => status === 'absent')?.detail;
  const faults = sources.filter(({ code }) => code === 'error').map(({ name }) => name);
  return [
    accounts.length === 0 && `nothing was counted${absent === undefined ? '' : ` (${absent})`}`,
    accounts.some(({ partial }) => partial) && 'the count is partial',
    faults.length > 0 && `${listed(faults)} could not be read`,
  ].filter((doubt) => doubt !== false);
}

/** The limits that are short or forecast to run out, and whose top holder is known. */
export function blamedLimits(report: Report): Limit[] {
  return report.limits.filter(
    (limit) => limit.topHolder && (limit.exhaustedAt !== undefined || isShort(limit, report)),
  );
}

export function isShort({ name, node }: Limit, { findings }: Report): boolean {
  return findings.some(
    ({ subject, ...finding }) => subject.kind === 'Signal' && subject.name === name && finding.node === node,
  );
}
