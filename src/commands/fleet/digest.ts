// Cuts a report down to what one command wants of it, while the rest still stream in.
import type { Account } from '../../core/account.ts';
import type { Limit } from '../../core/finding.ts';
import type { ActionTotals, ReportedAction, ReportedFinding, RuleCoverage } from '../../core/report.ts';
import type { Accepted } from './accept.ts';
import { pastActionsOf } from './actions.ts';
import { withAimedCommands, withoutStrangeCode, type Aim } from './commands.ts';

export interface Wishes {
  hasRule: (id: string) => boolean;
  isSelected: (finding: ReportedFinding) => boolean;
  isExcluded: (finding: ReportedFinding) => boolean;
  aim: Aim;
  /** Keep the limits' history, the accounts and the recent actions, which only a page shows. */
  withPast: boolean;
}

export interface Digest {
  observedAt: number;
  staleAfterMs: number;
  rules: RuleCoverage[];
  findings: ReportedFinding[];
  limits: Limit[];
  accounts: Account[];
  actions: ReportedAction[];
  actionTotals?: ActionTotals;
  excluded: number;
  young: number;
  filtered: number;
  omitted: number;
  /** Its notes, and the sources that it could not read. */
  caveats: string[];
}

const MOST_POINTS = 64;
const MOST_CAVEATS = 8;
const MOST_ACCOUNTS = 8;

/** `node` is the report's author, and unset for the controller. */
export function digestOf({ report, staleAfterMs }: Accepted, node: string | undefined, wishes: Wishes): Digest {
  const { coverage, sources, notes } = report;
  const rules = coverage.rules
    .filter(({ id }) => wishes.hasRule(id))
    .map((rule) => (node !== undefined && rule.faults ? asBlind(rule) : rule));
  const found = report.findings
    .filter(({ rule }) => wishes.hasRule(rule))
    .map((finding) => ({ ...finding, node: node ?? finding.node }));
  const selected = found.filter((finding) => wishes.isSelected(finding));
  const shown = selected.filter((finding) => !wishes.isExcluded(finding));
  const amongShown = (ids?: string[]): string[] | undefined => {
    const kept = ids?.filter((id) => shown.some((finding) => finding.id === id));
    return kept?.length ? kept : undefined;
  };
  const lacked = new Set(rules.flatMap(({ status, lacks = [] }) => (status === 'idle' ? [] : lacks)));
  const unread = sources
    .filter(({ name, status }) => (status === 'failed' ? lacked.has(name) : status === 'ok'))
    .map(({ name, status, detail = '' }) => `${name} was ${status === 'ok' ? 'read in part' : 'not read'}: ${detail}`);

  return {
    observedAt: Date.parse(report.observedAt),
    staleAfterMs,
    rules,
    findings: shown.map((finding) => ({
      ...withAimedCommands(finding, node, wishes.aim),
      labels: undefined,
      causedBy: amongShown(finding.causedBy),
      causes: amongShown(finding.causes),
    })),
    limits: report.limits.map(({ history, ...limit }) => {
      if (node !== undefined) limit.node = node;
      return wishes.withPast && history?.length ? withPacked(limit, history) : limit;
    }),
    accounts: wishes.withPast
      ? (report.accounts ?? []).slice(0, MOST_ACCOUNTS).map((one) => packedAccount(one, node))
      : [],
    actions: wishes.withPast ? pastActionsOf(report, node) : [],
    actionTotals: wishes.withPast ? report.actionTotals : undefined,
    excluded: selected.length - shown.length + (coverage.excluded ?? 0),
    young: coverage.young ?? 0,
    filtered: found.filter((finding) => !wishes.isSelected(finding) && !wishes.isExcluded(finding)).length,
    omitted: coverage.omitted ?? 0,
    caveats: [...unread, ...notes].slice(0, MOST_CAVEATS).map((text) => withoutStrangeCode(text.slice(0, 600), node)),
  };
}

/** A fleet's report has one entry for each rule, which tells nodes apart only by whether the rule could see. */
function asBlind({ id, faults }: RuleCoverage): RuleCoverage {
  return { id, status: 'blind', lacks: faults };
}

const PACKED = Symbol('packed');
const UNPACKING = {
  enumerable: true,
  get(this: { [PACKED]: string }): unknown {
    return JSON.parse(Buffer.from(this[PACKED], 'latin1').toString());
  },
};

/** As arrays, a large fleet's histories take four times the memory, and a page plots a dozen of them. */
function withPacked(limit: Limit, history: NonNullable<Limit['history']>): Limit {
  return Object.defineProperties(limit, { [PACKED]: pack(history.slice(-MOST_POINTS)), history: UNPACKING });
}

/** An agent gives its holders no command, and one that a node wrote is not to be pasted. */
function packedAccount({ holders, ...account }: Account, node: string | undefined): Account {
  const packed = pack(holders, (key, value) => (key === 'command' ? undefined : value));
  return Object.defineProperties({ ...account, node }, { [PACKED]: packed, holders: UNPACKING }) as Account;
}

function pack(data: unknown, replacer?: (key: string, value: unknown) => unknown): PropertyDescriptor {
  return { value: Buffer.from(JSON.stringify(data, replacer)).toString('latin1') };
}
