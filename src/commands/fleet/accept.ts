// Checks a report object, which is input from a node or from another version of bilge.
import { number, object } from 'zod';
import type { Report } from '../../core/report.ts';
import { rules } from '../../leaks/index.ts';
import { reportSchema } from '../../report/schema.ts';

export interface Accepted {
  report: Report;
  staleAfterMs: number;
}

export interface Malformed {
  problem: string;
}

const WEEK_SECONDS = 7 * 86_400;
/** Far above what bilge writes. Without them, one object could fill a page. */
const MOST = { findings: 1000, limits: 200, actions: 1000, characters: 512 * 1024, depth: 32 };
export const CLUSTER_RULES = new Set(rules.filter(({ scope }) => scope === 'cluster').map(({ id }) => id));

const objectSchema = object({ staleAfterSeconds: number().positive().max(WEEK_SECONDS), report: reportSchema });

/** `node` is the object's name, and unset for the ClusterReport. */
export function accept(body: unknown, node: string | undefined): Accepted | Malformed {
  if (isDeeperThan(body, MOST.depth)) return { problem: 'it is nested too deeply' };
  const { data, error } = objectSchema.safeParse(body);
  if (!data) return { problem: `${error.issues[0]?.path.join('.').slice(0, 80) ?? 'it'} is not valid` };
  const { report } = data;
  const problem = flawOf(report) ?? (node === undefined ? undefined : trespassOf(report, node));
  return problem === undefined ? { report, staleAfterMs: data.staleAfterSeconds * 1000 } : { problem };
}

/** Holders have parts, and checking those without end would overflow the stack. */
function isDeeperThan(value: unknown, most: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return most === 0 || Object.values(value).some((inner) => isDeeperThan(inner, most - 1));
}

function flawOf(report: Report): string | undefined {
  const { findings, coverage } = report;
  const isLong = (['findings', 'limits', 'actions'] as const).some((list) => report[list].length > MOST[list]);
  if (isLong || coverage.rules.length > 100 || JSON.stringify(report).length > MOST.characters)
    return 'it is too large';
  if (findings.some(({ id }) => !/^[0-9a-f]{10}$/.test(id))) return "a finding's id is not ten hex digits";
  const ids = [...coverage.rules.map(({ id }) => id), ...findings.map(({ rule }) => rule)];
  return ids.every((id) => /^[a-z][a-z0-9-]{0,62}$/.test(id)) ? undefined : "a rule's id is not valid";
}

function trespassOf({ coverage, findings, limits, actions, accounts = [] }: Report, node: string): string | undefined {
  const isOfAnother =
    [coverage, ...findings, ...limits, ...actions, ...accounts].some(
      (each) => each.node !== undefined && each.node !== node,
    ) || findings.some(({ subject }) => subject.kind === 'Node' && subject.name !== node);
  if (isOfAnother) return 'it speaks for another node';
  const ids = [...coverage.rules.map(({ id }) => id), ...findings.map(({ rule }) => rule)];
  return ids.some((id) => CLUSTER_RULES.has(id)) ? 'it speaks for the cluster' : undefined;
}
