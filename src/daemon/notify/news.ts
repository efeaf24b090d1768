// What has not been posted yet. It is worked out afresh each time, so no queue can grow or be lost.
import { createHash } from 'node:crypto';
import { pastActionsOf } from '../../commands/fleet/actions.ts';
import type { PastAction, Report, ReportedFinding } from '../../core/report.ts';

export type Critical = Pick<ReportedFinding, 'id' | 'rule' | 'node' | 'subject' | 'summary' | 'cause' | 'outlook'>;

/** What has been posted. */
export interface Posted {
  /** By a finding's key: when it went, in epoch seconds, or 0 while it lasts. */
  findings: Record<string, number>;
  /** The ids of those that the report still lists. */
  actions: string[];
  /** How many the controller had done or failed. */
  tried: number;
}

export interface News {
  findings: Critical[];
  actions: PastAction[];
  /** Further actions, for which the report had no room. */
  unlisted: number;
}

/** A finding that is back sooner, as after a restart or from one reading to the next, is no news. */
const REMEMBERED_SECONDS = 3600;
/** They fit in an annotation. Beyond them, a finding waits until others have gone. */
const MOST_FINDINGS = 8000;
/** So that no one node can use up that room. */
const MOST_OF_A_NODE = 20;
const LONGEST_TEXT = 500;

/** `node` is the report's author, and unset for the controller. */
export function criticalsOf({ findings }: Report, node: string | undefined): Critical[] {
  const short = (text: string): string => text.slice(0, LONGEST_TEXT);
  return findings
    .filter(({ severity }) => severity === 'critical')
    .slice(0, node === undefined ? Infinity : MOST_OF_A_NODE)
    .map(({ id, rule, subject: { kind, namespace, name }, summary, cause, outlook, ...rest }) => ({
      ...{ id, rule, node: node ?? rest.node },
      subject: { kind: short(kind), namespace: namespace && short(namespace), name: short(name) },
      ...{ summary: short(summary), cause: short(cause), outlook: outlook && short(outlook) },
    }));
}

/** What the controller did before notices were turned on is no news. */
export function nothingPosted(earlier: Report | undefined): Posted {
  return { findings: {}, actions: triedIn(earlier).map(({ id }) => id), tried: countOf(earlier) };
}

/** `next` is what to remember once the news has been posted. Undefined `news`: there is none. */
export function newsOf(
  posted: Posted,
  criticals: Critical[],
  report: Report,
  now: number,
): { news?: News; next: Posted } {
  const seconds = Math.floor(now / 1000);
  const current = new Map(criticals.map((finding) => [keyOf(finding), finding]));
  const known = new Map(
    Object.entries(posted.findings)
      .map(([key, goneAt]) => [key, current.has(key) ? 0 : goneAt || seconds] as const)
      .filter(([, goneAt]) => goneAt === 0 || seconds - goneAt < REMEMBERED_SECONDS),
  );
  const fresh = [...current].filter(([key]) => !known.has(key)).slice(0, Math.max(0, MOST_FINDINGS - known.size));
  for (const [key] of fresh) known.set(key, 0);

  const listed = triedIn(report);
  const actions = listed.filter(({ id }) => !posted.actions.includes(id));
  const unlisted = Math.max(0, countOf(report) - posted.tried - actions.length);
  const hasNews = fresh.length + actions.length + unlisted > 0;
  return {
    news: hasNews ? { findings: fresh.map(([, finding]) => finding), actions, unlisted } : undefined,
    next: { findings: Object.fromEntries(known), actions: listed.map(({ id }) => id), tried: countOf(report) },
  };
}

/** With its node, so that one cannot silence another's finding by claiming its id. */
function keyOf({ id, node }: Critical): string {
  return createHash('sha256')
    .update(`${id} ${node ?? ''}`)
    .digest('base64url')
    .slice(0, 10);
}

function triedIn(report: Report | undefined): PastAction[] {
  return report ? pastActionsOf(report, undefined).filter(({ outcome }) => outcome !== 'skipped') : [];
}

function countOf(report: Report | undefined): number {
  return (report?.actionTotals?.done ?? 0) + (report?.actionTotals?.failed ?? 0);
}
