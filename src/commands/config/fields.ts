import {
  enum as enumOf,
  NEVER,
  strictObject,
  unknown,
  type core,
  type ZodEnum,
  type ZodObject,
  type ZodType,
} from 'zod';
import { parseDuration } from '../../core/duration.ts';
import { parseQuantity } from '../../core/quantity.ts';
import type { Threshold } from '../../leaks/define.ts';
import { nearest } from '../nearest.ts';

const DECIMAL = String.raw`(\d+(\.\d*)?|\.\d+)`;
const PERCENTAGE = /^(100(\.0+)?|\d{1,2}(\.\d+)?)%$/;

/** How each unit is written in the config. A figure that could be read two ways, such as `10` or `0.8`, is refused. */
export const AMOUNTS: Record<Threshold['unit'], ZodType<number>> = {
  count: amount('a whole number, 0 or more', { type: 'integer', minimum: 0 }, (value) =>
    typeof value === 'number' ? whole(value) : undefined,
  ),
  percent: amount(
    'a percentage from 0% to 100%, such as 80%',
    { type: 'string', pattern: PERCENTAGE.source },
    (value) => (PERCENTAGE.test(String(value)) ? parseFloat(String(value)) : undefined),
  ),
  bytes: amount(
    'a size such as 64Mi or 1.5Gi',
    {
      anyOf: [
        { type: 'integer', minimum: 0 },
        { type: 'string', pattern: String.raw`^\+?${DECIMAL}([KMGTPE]i|[kMGTPE]|[eE]\+?\d+)?$` },
      ],
    },
    (value) => {
      if (typeof value === 'number') return whole(value);
      // To Kubernetes, 64m is 0.064 bytes. Whoever writes it means 64Mi.
      const bytes = /-|[num]$/.test(value) ? undefined : parseQuantity(value);
      return bytes === undefined ? undefined : Math.ceil(bytes);
    },
  ),
  duration: amount(
    'a duration such as 90s, 10m, 1h30m or 7d',
    { anyOf: [{ const: 0 }, { type: 'string', pattern: String.raw`^\+?(0|(${DECIMAL}(ns|[uµμ]s|ms|[smhd]))+)$` }] },
    (value) => parseDuration(String(value)),
  ),
};

/** An object that refuses unknown keys, and suggests the one that was meant. */
export function closedObject<Shape extends core.$ZodShape>(noun: string, shape: Shape): ZodObject<Shape, core.$strict> {
  return strictObject(shape, {
    error: (issue) => {
      if (issue.code !== 'unrecognized_keys') return expected(`${noun}s, each as "name: value"`)(issue);
      const [key = ''] = issue.keys;
      return `unknown ${noun} ${describeValue(key)}; ${suggest(key, Object.keys(shape))}`;
    },
  });
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): ZodEnum<{ [Key in Choice]: Key }> {
  return enumOf(choices, {
    error: ({ input }) =>
      typeof input === 'string'
        ? `unknown value ${describeValue(input)}; ${suggest(input, choices)}`
        : expected(`one of ${choices.join(', ')}`)({ input }),
  });
}

/** For zod's `error` option. */
export function expected(what: string): (issue: { input?: unknown }) => string {
  return ({ input }) => `expected ${what}, found ${describeValue(input)}`;
}

/** "rules.cronjob-pileup.exclude[0]: …" */
export function describeIssue({ path, message }: core.$ZodIssue): string {
  const where = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
  return where === '' ? message : `${where.replace(/^\./, '')}: ${message}`;
}

function describeValue(value: unknown): string {
  if (value === undefined || value === null) return 'nothing';
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}...` : value);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return Array.isArray(value) ? 'a list' : 'a mapping';
}

function suggest(word: string, choices: readonly string[]): string {
  if (choices.length === 0) return 'there are none to set';
  const meant = nearest(word, choices);
  return meant === undefined ? `choose from ${choices.join(', ')}` : `did you mean "${meant}"?`;
}

function amount(
  what: string,
  jsonSchema: object,
  parse: (value: string | number) => number | undefined,
): ZodType<number> {
  return unknown()
    .meta({ ...jsonSchema })
    .transform((input, context) => {
      const value = typeof input === 'string' || typeof input === 'number' ? parse(input) : undefined;
      if (value === undefined) context.addIssue(expected(what)({ input }));
      return value ?? NEVER;
    });
}

function whole(value: number): number | undefined {
  return Number.isSafeInteger(value) && value >= 0 ? value : undefined;
}
