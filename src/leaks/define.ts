import type { Action } from '../actions/action.ts';
import type { Account } from '../core/account.ts';
import type { Finding, Leak, Limit, Spared, Subject } from '../core/finding.ts';
import type { Resource } from '../core/held.ts';
import type { Scope } from '../core/report.ts';
import type { Settings } from '../core/settings.ts';
import type { Signal } from '../core/signal.ts';
import type { LedgerWish, Use } from '../evidence/ledgers/ledger.ts';
import type { Target } from '../evidence/pressure/pressure.ts';
import type { Origin, Snapshot } from '../evidence/snapshot.ts';
import { merged, type PartsOf, type Source } from '../evidence/source.ts';
import type { Change } from '../platform/kube/watching.ts';

export interface Threshold {
  /** In bytes or milliseconds, where it has a unit. The config file takes `64Mi` and `10m`. */
  default: number;
  unit: 'count' | 'percent' | 'bytes' | 'duration';
  description: string;
}

export interface RuleInput<Given = object, Thresholds extends string = never> {
  parts: Given;
  origin: Origin;
  now: number;
  minAgeMs: number;
  thresholds: Record<Thresholds, number>;
  /** For a rule whose one finding covers many pods. Whole findings are excluded without its help. */
  isExcluded: (subject: Subject, node: string) => boolean;
}

export interface RuleResult {
  leaks: Leak[];
  limits?: Limit[];
  spared?: Spared[];
  accounts?: Account[];
}

/** For CronJobs and their Jobs, or for pods' memory volumes. */
export type Defaults = 'run-defaults' | 'volume-defaults';

export interface Rule {
  /** Also names its page. */
  id: string;
  /** One line, for `bilge explain`. */
  title: string;
  scope: Scope;
  /** Without these it does not run. */
  needs: readonly Source[];
  /** Those of `needs` that many roles may not read. A refusal is then a gap in what was covered, and leaves no doubt. */
  mayBeDenied?: readonly Source[];
  /** Without these it runs, and the report says what it lacked. If one should have answered, it gives no all-clear. */
  wants: readonly Source[];
  /** One cause is one finding: its leak is dropped when these rules' leaks account for all of its mounts. */
  yieldsTo?: readonly Rule[];
  thresholds: Record<string, Threshold>;
  /** All that its remedies take. */
  actions: readonly Action[];
  /** Those of a cluster rule's that may need no `--allow`. The chart grants the others' rights only where they are allowed. */
  safeActions?: readonly Action[];
  /** The signals to which its remedies give something back. `relieve` tries them first. */
  relieves?: readonly Signal[];
  /** The holders for which `bilge why` points to it. With `of`, only where their pod is so, or they have none. */
  explains?: { uses: readonly Use[]; of?: readonly ('ended' | 'gone' | 'no pod')[] };
  /** The limits for `bilge why` that only the config knows, from the thresholds that it sets for this rule. */
  tellsLedgers?: (thresholds: Partial<Record<string, number>>) => Pick<LedgerWish, 'databaseQuota'>;
  /** For a cluster rule: how it reads and judges one node's share, on that node. With `--node` it runs only if it is named. */
  forOneNode?: Pick<Rule, 'needs' | 'wants' | 'judge'>;
  /** For the one rule that finds a node short of a signal: the same rule held to `relieve`'s targets, to report those missed. */
  forTargets?: (targets: Target[], run: { areTheKubelets: boolean; hasActed: boolean }) => Rule;
  /** The admission webhook's defaults that prevent its leak. What the config excludes from this rule gets none of them. */
  preventedBy?: Defaults;
  /** The pods that its findings hold have ended: they are objects, and take no slot. */
  holdsEndedPods?: boolean;
  /** A pure function from evidence to leaks. It has no client and no clock. */
  judge(input: RuleInput<object, string>): RuleResult;
}

/** Checks that `judge` asks only for what the rule declares. */
export function defineRule<Needs extends Source, Wants extends Source = never, Thresholds extends string = never>(
  rule: Omit<Rule, 'needs' | 'mayBeDenied' | 'wants' | 'thresholds' | 'actions' | 'judge'> & {
    needs: readonly Needs[];
    mayBeDenied?: readonly NoInfer<Needs>[];
    wants?: readonly Wants[];
    thresholds?: Record<Thresholds, Threshold>;
    actions?: readonly Action[];
    judge: (input: NoInfer<RuleInput<PartsOf<Needs> & Partial<PartsOf<Wants>>, Thresholds>>) => RuleResult;
  },
): Rule {
  return { wants: [], thresholds: {}, actions: [], ...rule };
}

/** What a forecast must know of a limit. Amounts are in the limit's unit. */
export interface LimitKind {
  /** How much of it a finding holds. The finding may be any rule's. */
  heldBy(finding: Finding & Pick<Rule, 'holdsEndedPods'>, limit: Limit, parts: object): number | undefined;
  /** The kubelet evicts when less than this is left. */
  reserve?(limit: Limit, parts: object): number | undefined;
  /** How much of it the kubelet will give back by itself, before it evicts a pod. */
  collectable?(limit: Limit, parts: object): number | undefined;
}

/** For a limit on one resource that findings hold. */
export function limitOn(resource: Resource): LimitKind {
  return { heldBy: ({ held, holdsEndedPods }) => (holdsEndedPods ? 0 : held[resource]) };
}

/** For a limit in bytes whose findings are in counts: every record is taken to be of the same size. */
export function shareOf({ used }: Limit, held: number, all: number): number {
  return all > 0 ? Math.round(used * Math.min(1, held / all)) : 0;
}

/** Work for the controller's leader between its readings. The steps pass the same queue and guards as any others. */
export interface Task {
  /** Proposes the steps, and confirms each just before it is taken. */
  rule: Rule;
  /** By the path of a list that the rule watches. Given each change, and true if it calls for a reading. */
  wakesOn: Record<string, (object: never, type: Change) => boolean>;
  /** While it is, nothing is read. */
  isIdle: () => boolean;
  /** Until a reading is called for with no change. */
  msUntilDue: () => number;
  /** The rule's findings, with only the steps to take. */
  select: (findings: Finding[], snapshot: Snapshot) => Finding[];
  /** The Warning for a finding's subject, once this many of its steps are done. */
  eventFor: (finding: Finding, done: number) => { reason: string; message: string };
}

/** Called at the start of each term as the leader. */
export type StartTask = (settings: Settings) => Task;

/** All that the rest of bilge knows of one folder. */
export interface LeakKind {
  rules: readonly Rule[];
  /** Those that its rules report, by name. A name such as `quota/team/pods` goes by its first part. */
  limits?: Record<string, LimitKind>;
  /**
   * The commands that its findings may advise, as patterns made of the words in advice.ts. A report object is not trusted,
   * so any other command in one is left out.
   */
  advises?: readonly string[];
  /** `option` is the flag of `bilge controller` that turns it on, in camelCase. It is refused while `rule` is turned off. */
  controllerTask?: { option: string; rule: Rule; load: () => Promise<StartTask> };
}

export function defineLeak(leak: LeakKind): LeakKind {
  return leak;
}

/** What must be read for these rules. */
export function sourcesOf(rules: readonly Rule[]): Source[] {
  return merged(rules.flatMap(({ needs, wants }) => [...needs, ...wants]));
}
