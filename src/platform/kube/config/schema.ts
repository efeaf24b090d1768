import { array, boolean, enum as oneOf, object, record, string, stringbool, union, unknown } from 'zod';
import type { output } from 'zod';

const text = string().optional();
const texts = array(string()).optional();
// kubectl reads YAML 1.1, in which `yes` and `on` are true.
const flag = union([boolean(), stringbool()], 'expected true or false').optional();

const cluster = object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: array(object({ name: text, extension: unknown().optional() })).optional(),
});

const exec = object({
  apiVersion: text,
  command: text,
  args: texts,
  env: array(object({ name: string(), value: text })).optional(),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: oneOf(['Never', 'IfAvailable', 'Always', ''], 'expected Never, IfAvailable or Always').optional(),
});

const user = object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': record(string(), array(string())).optional(),
  exec: exec.optional(),
  'auth-provider': object({ name: string(), config: record(string(), string()).default({}) }).optional(),
});

const context = object({ cluster: text, user: text, namespace: text });

const name = string().default('');

/** An empty string means unset, as it does to kubectl. */
export const kubeconfigSchema = object({
  kind: oneOf(['Config', ''], 'expected Config').optional(),
  'current-context': text,
  clusters: array(object({ name, cluster: cluster.default({}) })).default([]),
  users: array(object({ name, user: user.default({}) })).default([]),
  contexts: array(object({ name, context: context.default({}) })).default([]),
});

export type KubeconfigFile = output<typeof kubeconfigSchema>;
export type Cluster = output<typeof cluster>;
export type User = output<typeof user>;
export type Exec = output<typeof exec>;
export type Context = output<typeof context>;
