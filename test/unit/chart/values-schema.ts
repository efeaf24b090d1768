// The source of chart/values.schema.json. It takes the rules, the actions and the config file's schema from the
// product, so that Helm refuses what would otherwise stop a daemon as it starts.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { configSchema } from '../../../src/commands/config/schema.ts';
import { SIGNALS } from '../../../src/core/signal.ts';
import { NOTICE_FORMATS } from '../../../src/daemon/options.ts';
import { ACTION_NAMES } from '../../../src/engine/actions.ts';
import { rules } from '../../../src/leaks/index.ts';
import { checks } from '../../../src/lint/checks/index.ts';
import * as z from 'zod';

const alertsFile = new URL('../../../chart/files/alerts.yaml', import.meta.url);
export const alertNames: string[] = parse(readFileSync(alertsFile, 'utf8')).rules.map(
  ({ alert }: { alert: string }) => alert,
);

const flag = z.boolean();
const count = z.int().min(1).max(1_000_000);
const matching = (pattern: string): z.ZodString => z.string().regex(new RegExp(`^(${pattern})$`));
const duration = matching('([0-9]+[smhd])+');
const positiveDuration = '(0+[smhd])*0*[1-9][0-9]*[smhd]([0-9]+[smhd])*';
const name = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const labels = z.record(z.string(), z.string());
const anyObject = z.looseObject({});
const quantities = z.record(z.string(), z.union([z.string(), z.number(), z.null()])).nullish();

const reclaim = (scope: string) => ({
  rules: z.array(z.enum(['all', ...rules.filter((rule) => rule.scope === scope).map(({ id }) => id)])),
  allow: z.array(z.enum(['disruptive', ...ACTION_NAMES])),
});

const daemon = {
  enabled: flag,
  interval: matching(positiveDuration),
  priorityClassName: z.string().optional(),
  resources: z.strictObject({ requests: quantities, limits: quantities }).optional(),
  nodeSelector: labels,
  affinity: anyObject.optional(),
  tolerations: z.array(anyObject).optional(),
  podLabels: labels,
  podAnnotations: labels,
};

const values = z.strictObject({
  // Helm passes it to a subchart.
  global: anyObject.optional(),
  image: z.strictObject({
    repository: z.string().min(1),
    tag: z.string(),
    digest: matching('|sha256:[0-9a-f]{64}'),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
  }),
  imagePullSecrets: z.array(z.strictObject({ name: z.string() })),
  fullnameOverride: matching('|[a-z]([-a-z0-9]*[a-z0-9])?').max(45),
  config: configSchema([...rules, ...checks]),
  logLevel: z.enum(['debug', 'info', 'warn', 'error']),
  agent: z.strictObject({
    ...daemon,
    reclaim: z.strictObject({ ...reclaim('node'), maxActingNodes: z.int().min(1).max(500), pause: duration }),
    relieve: z.strictObject({
      enabled: flag,
      targets: z.array(matching(`(${SIGNALS.join('|').replaceAll('.', '\\.')}) *(>=|>|<) *[0-9.]+(%|[kMGT]|[KMGT]i)?`)),
    }),
    kubeletRoot: matching('|/.*'),
    runtimeEndpoint: matching('|(unix://)?/.*'),
    confineToNode: flag,
    maxUnavailable: z.union([count, matching('[1-9][0-9]?%|100%')]),
  }),
  controller: z.strictObject({
    ...daemon,
    replicas: z.int().min(0).max(100),
    reclaim: z.strictObject(reclaim('cluster')),
    trimCronJobs: flag,
    // `helm upgrade --reuse-values` brings none from a release that had none.
    notices: z
      .strictObject({
        secret: matching(`|${name}(\\.${name})*`),
        format: z.enum(NOTICE_FORMATS),
        clusterName: z.string(),
      })
      .partial()
      .optional(),
  }),
  admission: z.strictObject({
    lintWarnings: flag,
    cronJobCap: z.strictObject({ enabled: flag, limit: count }),
    defaults: z.strictObject({
      activeDeadline: matching(`|${positiveDuration}`),
      concurrencyPolicy: z.enum(['', 'Forbid', 'Replace']),
      memorySizeLimit: matching('|[0-9]+(\\.[0-9]+)?[MGT]i?'),
    }),
    skipNamespaces: z.array(matching(name)),
    timeoutSeconds: z.int().min(1).max(30),
  }),
  monitoring: z.strictObject({
    tokenSecret: matching(`|${name}(\\.${name})*`).optional(),
    anonymous: flag.optional(),
    podMonitor: z.strictObject({ enabled: flag, interval: matching(positiveDuration), labels }),
    alerts: z.strictObject({ enabled: flag, labels, skip: z.array(z.enum(alertNames)), silentAfterSeconds: count }),
    dashboard: z.strictObject({ enabled: flag, labels, annotations: labels }),
  }),
});

export function valuesSchema(): string {
  return JSON.stringify(z.toJSONSchema(values, { io: 'input', target: 'draft-7', reused: 'ref' }));
}
