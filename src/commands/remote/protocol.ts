// What the operator's machine and bilge on the node say to each other: one JSON object a line, over an exec's streams.
// The node greets, gets one order, asks for what it needs of the API, and ends with a result or a failure.
import {
  array,
  boolean,
  discriminatedUnion,
  enum as enumOf,
  int,
  literal,
  number,
  object,
  record,
  strictObject,
  string,
  unknown,
  type output,
  type ZodType,
} from 'zod';
import { ACCOUNTED } from '../../core/account.ts';
import { SEVERITIES } from '../../core/finding.ts';
import type { Exclusion, RuleSettings, Settings } from '../../core/settings.ts';
import { ACTION_NAMES } from '../../engine/actions.ts';
import { reportSchema } from '../../report/schema.ts';
import { planSchema } from '../config/plan-file.ts';

/** Raise it when an older bilge at the other end would misread a message. The greeting's form never changes. */
export const PROTOCOL = 1;

export const ON_NODE_COMMAND = ['bilge', 'on-node'];

const text = string().optional();
const texts = array(string()).optional();

const allowable = enumOf(['disruptive', ...ACTION_NAMES]);

const exclusions = array(
  strictObject({ kind: text, namespace: text, name: text, node: text } satisfies Record<keyof Exclusion, ZodType>),
);

const settings = strictObject({
  minAgeMs: number(),
  failOn: enumOf(SEVERITIES),
  maxActions: int().optional(),
  actionsPerSecond: number(),
  exclude: exclusions,
  rules: record(
    string(),
    strictObject({
      enabled: boolean().optional(),
      minAgeMs: number().optional(),
      thresholds: record(string(), number()).optional(),
      exclude: exclusions.optional(),
    } satisfies Record<keyof RuleSettings, ZodType>),
  ),
} satisfies Record<Exclude<keyof Settings, 'journalFolder'>, ZodType>);

/** Closed throughout: a node that passed over a field that it does not know might do more than was asked. */
const order = strictObject({
  type: literal('order'),
  protocol: literal(PROTOCOL),
  command: enumOf(['scan', 'reclaim', 'relieve', 'undo', 'why']),
  cluster: strictObject({ context: text, server: string(), namespace: string() }),
  flags: strictObject({
    nodeName: string(),
    kubeletRoot: text,
    runtimeEndpoint: text,
    namespace: text,
    selector: text,
    rule: texts,
    skipRule: texts,
    finding: texts,
    target: texts,
    yes: boolean().optional(),
    allow: array(allowable).optional(),
    maxActions: int().optional(),
    savePlan: text,
    id: text,
    resource: enumOf(ACCOUNTED).optional(),
    watch: number().optional(),
  }),
  settings,
  plan: planSchema.optional(),
  /** For the commands that the report prints. */
  carriedFlags: array(string()),
});

const apiCall = discriminatedUnion('verb', [
  strictObject({ verb: literal('get'), path: string(), metadataOnly: boolean().optional() }),
  strictObject({
    verb: literal('list'),
    path: string(),
    labelSelector: text,
    fieldSelector: text,
    consistent: boolean().optional(),
    metadataOnly: boolean().optional(),
  }),
  strictObject({ verb: enumOf(['DELETE', 'POST', 'PUT', 'PATCH']), path: string(), body: unknown().optional() }),
]);

export const toNode = discriminatedUnion('type', [
  order,
  object({ type: literal('answer'), id: int(), body: unknown().optional(), serverTime: number().optional() }),
  /** `status` is set only for the API server's own refusal. */
  object({ type: literal('refusal'), id: int(), message: string(), status: int().optional(), causes: texts }),
  object({ type: enumOf(['stop', 'abandon']), reason: string() }),
]);

export const fromNode = discriminatedUnion('type', [
  object({ type: literal('greeting'), protocol: int(), version: string() }),
  object({ type: literal('progress'), text: string() }),
  object({ type: literal('call'), id: int(), call: apiCall }),
  object({ type: literal('cancel'), id: int() }),
  object({ type: literal('result'), status: literal([0, 1, 2]), report: reportSchema, plan: planSchema.optional() }),
  object({ type: literal('failure'), message: string() }),
]);

export type Order = output<typeof order>;
export type ApiCall = output<typeof apiCall>;
export type ToNode = output<typeof toNode>;
export type FromNode = output<typeof fromNode>;
