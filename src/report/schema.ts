import {
  array,
  boolean,
  enum as enumOf,
  int,
  iso,
  lazy,
  literal,
  number,
  object,
  record,
  string,
  tuple,
  type ZodType,
} from 'zod';
import { ACCOUNTED, type Account, type Holding } from '../core/account.ts';
import { RISKS, SEVERITIES, type Limit, type Subject, type Victim } from '../core/finding.ts';
import { RESOURCES, type Held } from '../core/held.ts';
import { NODE_TYPES } from '../core/node-type.ts';
import {
  RULE_STATUSES,
  UNREPORTED_STATUSES,
  VERDICTS,
  type ActionTotals,
  type Coverage,
  type Report,
  type ReportedAction,
  type ReportedFinding,
  type ReportedRemedy,
  type ReportedVerdict,
  type RuleCoverage,
  type SourceStatus,
} from '../core/report.ts';
import { SIGNALS } from '../core/signal.ts';
import { ACTION_NAMES } from '../engine/actions.ts';

/** Stops compiling when a field is added to the type, or removed from it, and not here. */
type Shape<Type> = { [Field in keyof Required<Type>]: ZodType<Type[Field]> };

// Making these takes a tenth of a scan, which seldom meets a report to check, so the larger are made when first used.
const time = iso.datetime({ offset: true });
const count = int().min(0);
const texts = array(string());

const held: ZodType<Held> = object(Object.fromEntries(RESOURCES.map((resource) => [resource, number()])))
  .partial()
  .catchall(number())
  .describe('Amounts by resource. More resources may be added.');

const subject = lazy(() =>
  object({
    kind: string(),
    namespace: string().optional(),
    name: string(),
    uid: string().optional(),
    path: string().optional().describe('A byte that is not UTF-8 is the lone surrogate U+DC00 plus that byte.'),
    file: string().optional().describe('Where a linted spec is.'),
    line: count.optional(),
    column: count.optional(),
  } satisfies Shape<Subject>),
);

const remedy = lazy(() =>
  object({
    risk: enumOf(RISKS),
    summary: string(),
    command: string().optional().describe('The bilge command that carries it out, unless it is manual.'),
    further: object({ summary: string(), command: string() })
      .optional()
      .describe('The disruptive rest of a safe remedy.'),
    commands: texts.optional().describe('For a person to type.'),
    lines: texts.optional().describe('YAML to add to the spec.'),
  } satisfies Shape<ReportedRemedy>),
);

const victim = lazy(() =>
  object({
    subject,
    what: string(),
    count: count.optional().describe('How many times, such as the runs that were missed.'),
  } satisfies Shape<Victim>),
);

const finding = lazy(() =>
  object({
    id: string().describe('The same leak has the same id in every run.'),
    rule: string(),
    severity: enumOf(SEVERITIES),
    node: string().optional(),
    subject,
    summary: string(),
    cause: string(),
    evidence: texts,
    victims: array(victim).optional().describe('What suffers from it, where that can be known. The worst off first.'),
    moreVictims: count.optional().describe('How many more there are than victims lists.'),
    held,
    outlook: string().optional().describe('Which limit it runs into, and when.'),
    remedy,
    prevention: string(),
    causedBy: texts.optional().describe('The ids of the findings that explain this one. They stand before it.'),
    causes: texts.optional().describe('The ids of those that this one explains.'),
    labels: record(string(), string()).optional().describe("In a report object: the subject's labels."),
    staleSince: time.optional().describe("It comes from a node's report that nothing has vouched for since this time."),
  } satisfies Shape<ReportedFinding>),
);

const limit = lazy(() =>
  object({
    name: string(),
    node: string().optional(),
    namespace: string().optional(),
    used: number(),
    limit: number(),
    exhaustedAt: time.optional(),
    detail: string().optional().describe('A related figure, in words.'),
    trend: object({ shape: enumOf(['linear', 'multiplying']), perHour: number() })
      .optional()
      .describe('What is added in an hour, or for multiplying the factor by which it grows in an hour.'),
    drivenBy: string().optional().describe('The id of the finding that drives the growth.'),
    topHolder: string().optional().describe('Who holds the most of it, or adds the most, in words.'),
    history: array(tuple([number(), number()]))
      .optional()
      .describe('Past readings, oldest first: seconds since the epoch, and what was used.'),
  } satisfies Shape<Limit>),
);

const holding: ZodType<Holding> = object({
  subject,
  what: string(),
  amount: number(),
  perHour: number().optional().describe('What it added in an hour, between two readings.'),
  command: string().optional().describe('The bilge command that reclaims it.'),
  bound: string().optional().describe('The setting that would bound it.'),
  parts: array(lazy(() => holding))
    .optional()
    .describe('They add up to its amount.'),
} satisfies Shape<Holding>).meta({ id: 'holder' });

const account = lazy(() =>
  object({
    resource: enumOf(ACCOUNTED),
    node: string().optional(),
    name: string().describe('The mount point, or for a limit that is per user, the user.'),
    unit: string().describe('What is counted, such as bytes or watches.'),
    used: number(),
    limit: number(),
    unaccounted: number().describe("What is used, less the holders' amounts. It may be negative."),
    holders: array(holding).describe('The largest first, or between two readings the fastest growing.'),
    signals: texts.optional().describe("The kubelet's signals that measure it."),
    evictsAt: number().optional().describe('The kubelet evicts when this much is used.'),
    perHour: number().optional(),
    exhaustedAt: time.optional().describe('When evictsAt, or else the limit, is reached at that rate.'),
    detail: string().optional().describe('Which limit this is, or how it was counted.'),
    partial: boolean().optional().describe('The count was cut short, so each holder has at least its amount.'),
    countedAt: time.optional().describe("In a node's report: when it was counted."),
  } satisfies Shape<Account>),
);

const source = lazy(() =>
  object({
    name: string(),
    status: enumOf(['ok', 'absent', 'failed']).describe('absent: known not to be there. failed: unknown.'),
    detail: string().optional(),
    code: enumOf(['forbidden', 'unavailable', 'error'])
      .optional()
      .describe('Why it failed, or with ok why a part is missing.'),
    line: count.optional().describe("Where the fault is, if the name is a file's."),
    column: count.optional(),
  } satisfies Shape<SourceStatus>),
);

export const actionSchema = object({
  finding: string().describe("The finding's id."),
  action: string().meta({ description: 'More actions may be added.', examples: [...ACTION_NAMES] }),
  risk: enumOf(['safe', 'disruptive']),
  target: string(),
  detail: string().optional(),
  outcome: enumOf(['planned', 'done', 'skipped', 'failed']),
  reason: string().optional().describe('Why it was skipped or failed.'),
  freed: held.optional(),
  remains: string().optional().describe('What the second reading found still held, and by whom.'),
  reading: object({ signal: enumOf(SIGNALS), before: number(), after: number() })
    .optional()
    .describe('What was available of the signal that the step was to relieve.'),
  id: string().optional().describe('What `bilge undo` takes.'),
  at: time.optional().describe('For a past action: when it was taken.'),
  by: string().optional().describe("The API's name for the user, bilge-agent, bilge-controller or unknown."),
  rule: string().optional().describe("The finding's rule, or the command whose own step it was."),
  namespace: string().optional(),
  node: string().optional().describe('For an action on a node: which.'),
  context: string().optional().describe('For one that was taken in another cluster: the context that led there.'),
  about: string().optional().describe("The finding's subject, in words."),
  why: string().optional().describe("What was wrong, in the finding's words."),
  undo: string().optional().describe('The command that plans its reverse.'),
  whyNoUndo: string().optional().describe('Why there is no such command.'),
  undoes: string().optional().describe('The id of the action that it reverses.'),
  undoneBy: string().optional().describe('The id of the action that has reversed it.'),
} satisfies Shape<ReportedAction>);

const actionTotals = lazy(() =>
  object({
    since: time.describe('When the count began.'),
    done: count,
    failed: count,
    freed: held,
  } satisfies Shape<ActionTotals>).describe(
    'All that the daemons have done, of which `actions` lists only the latest.',
  ),
);

const ruleCoverage = lazy(() =>
  object({
    id: string(),
    status: enumOf(RULE_STATUSES).describe(
      'blind: a source that it needs failed. skipped: one is out of reach, as for many roles. idle: one is absent.',
    ),
    lacks: texts.optional().describe('The sources that it went without.'),
    faults: texts.optional().describe('It ran, but these sources failed when they should have answered.'),
    blindOn: texts.optional().describe('The nodes whose agents say that it was blind.'),
  } satisfies Shape<RuleCoverage>),
);

const coverage = lazy(() =>
  object({
    scopes: array(enumOf(['cluster', 'node'])),
    context: string().optional(),
    server: string().optional(),
    as: string().optional().describe('The user that --as named.'),
    asGroups: array(string()).optional(),
    namespace: string().optional().describe('The only namespaces that were looked at, joined by commas.'),
    selector: string().optional(),
    node: string().optional().describe('The machine that was inspected.'),
    nodes: object({ inspected: count, total: count.optional() }),
    unreported: array(
      object({
        node: string(),
        status: enumOf(UNREPORTED_STATUSES),
        nodeType: enumOf(NODE_TYPES).optional().describe('Why no agent can run there.'),
        since: time.optional(),
      }),
    )
      .optional()
      .describe('Where agents are installed: the nodes for which no current report stands.'),
    controllerAt: time
      .optional()
      .describe("The cluster's rules are from the controller's report, which was read at this time."),
    omitted: count.optional().describe('Findings that a report object had no room for.'),
    rules: array(ruleCoverage),
    linted: object({
      files: count,
      workloads: count,
      skipped: count.optional(),
      ignored: count.optional(),
      known: count.optional().describe('Findings and faults that the baseline has too.'),
      mayBeEmpty: boolean().optional().describe('--allow-empty was given.'),
    }).optional(),
    excluded: count.optional().describe("Findings that the config's exclusions hid."),
    young: count.optional().describe('What would be findings with no minimum age.'),
    filtered: count.optional().describe('Findings that --finding, -l or -n hid.'),
    onlyFindings: texts.optional().describe('The ids given to --finding.'),
    onlyRules: texts.optional().describe('The ids given to --rule.'),
    rulesOff: texts.optional().describe('Those that --skip-rule or the config turned off.'),
  } satisfies Shape<Coverage>).describe('What was looked at. Nothing outside it has an all-clear.'),
);

const verdict = lazy(() =>
  object({
    status: enumOf(VERDICTS).describe('Exit status 0, 1 and 2.'),
    failOn: enumOf(SEVERITIES).describe('The least severity that counts as found.'),
    summary: string().describe('The Result line.'),
  } satisfies Shape<ReportedVerdict>),
);

/** The source of schemas/report.schema.json. Its objects are open, because fields may be added. */
export const reportSchema = object({
  schemaVersion: literal(1),
  command: string(),
  observedAt: time,
  recording: string().optional().describe('Set when the evidence is a recording: says of what.'),
  verdict: verdict.optional(),
  stopped: boolean().optional().describe('The run ended before its plan did.'),
  coverage,
  findings: array(finding).describe('After `reclaim --yes`, those that remain.'),
  limits: array(limit),
  accounts: array(account).optional().describe('Who holds what.'),
  sources: array(source),
  actions: array(actionSchema),
  actionTotals: actionTotals.optional(),
  freed: held.optional(),
  journal: string().optional().describe('Where the actions were recorded.'),
  notes: texts,
} satisfies Shape<Report>).meta({ title: 'bilge report' });
