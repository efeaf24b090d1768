import type { Limit } from '../core/finding.ts';
import { RESOURCES } from '../core/held.ts';
import type { ObjectRef } from '../core/object.ts';
import type { Report } from '../core/report.ts';
import { keyOf } from '../engine/forecast/limits.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import { RENEWAL_MS, REPORT_API, type ReportObject } from '../report/objects.ts';
import { reportSchema } from '../report/schema.ts';
import { blamedLimits } from '../report/wording/accounts.ts';
import { shareOf } from '../report/wording/limits.ts';
import type { ReportContent } from './report-object.ts';

/** Figures that move are written once in this many readings at most. */
const DRIFT_READINGS = 5;
const LIMIT_DRIFT = 0.05;
const HELD_DRIFT = 0.1;
const DATE_DRIFT = 0.25;
/** A finding's words hold ages, and a plot of growth should not end long ago. */
const REWORD_MS = 3_600_000;

/** Keeps one report object. */
export class ReportWriter {
  readonly kind: ReportObject['kind'];
  readonly #api: KubeApi;
  readonly #name: string;
  readonly #intervalMs: number;
  #stored?: ReportObject;
  /** The last that the schema passed. */
  #checked?: ReportObject;
  /** When `#stored` was last known to be what the API server has. */
  #knownAt = -Infinity;

  constructor(api: KubeApi, kind: ReportObject['kind'], name: string, intervalMs: number) {
    this.kind = kind;
    this.#api = api;
    this.#name = name;
    this.#intervalMs = intervalMs;
  }

  /** The stored report, if there is one that can be understood. */
  async read(signal: AbortSignal): Promise<Report | undefined> {
    this.#stored = await this.#api.get<ReportObject>(this.#path(this.#name), { signal });
    this.#knownAt = performance.now();
    return this.#understood()?.report;
  }

  /** Writes only on change; a ClusterReport, which has no Node to vouch for it, also as a heartbeat. */
  async write(content: ReportContent, signal: AbortSignal, owner?: ObjectRef): Promise<void> {
    // Someone may have deleted it.
    const isDue = performance.now() - this.#knownAt >= RENEWAL_MS[this.kind];
    if (isDue || !this.#belongsTo(owner)) await this.read(signal);
    const stored = this.#belongsTo(owner) ? this.#understood() : undefined;
    const isHeartbeat = isDue && this.kind === 'ClusterReport';
    if (stored && !isHeartbeat && !isWorthWriting(stored, content, this.#intervalMs)) return;

    const resourceVersion = this.#stored?.metadata.resourceVersion;
    const metadata = {
      name: this.#name,
      resourceVersion,
      labels: { 'app.kubernetes.io/name': 'bilge' },
      ownerReferences: owner && [owner],
    };
    const body = { apiVersion: REPORT_API, kind: this.kind, metadata, ...content };
    const [method, name] = resourceVersion === undefined ? ['POST' as const] : ['PUT' as const, this.#name];
    this.#knownAt = -Infinity;
    this.#stored = await this.#api.send<ReportObject>(method, this.#path(name), body, { signal });
    this.#knownAt = performance.now();
  }

  /** A Node that registers anew has another UID, and the garbage collector takes the report of the old one. */
  #belongsTo(owner: ObjectRef | undefined): boolean {
    return !owner || this.#stored?.metadata.ownerReferences?.[0]?.uid === owner.uid;
  }

  #understood(): ReportObject | undefined {
    const stored: Partial<ReportObject> | undefined = this.#stored;
    if (this.#checked !== stored && stored?.summary && reportSchema.safeParse(stored.report).success)
      this.#checked = this.#stored;
    return this.#checked === stored ? this.#checked : undefined;
  }

  #path(name?: string): string {
    return resourcePath(REPORT_API, `${this.kind.toLowerCase()}s`, undefined, name);
  }
}

/** Every reading differs a little from the stored one, and few differ enough. */
export function isWorthWriting(stored: ReportContent, latest: ReportContent, intervalMs: number): boolean {
  if (gistOf(stored) !== gistOf(latest)) return true;
  const [before, after] = [stored.report, latest.report];
  const ageMs = Math.abs(Date.parse(after.observedAt) - Date.parse(before.observedAt));
  const isEventful = after.findings.length > 0 || after.limits.some(({ exhaustedAt }) => exhaustedAt);
  return (isEventful && ageMs >= REWORD_MS) || (ageMs >= DRIFT_READINGS * intervalMs && hasDrifted(before, after));
}

function gistOf({ summary: { mode, critical, warning, info }, staleAfterSeconds, report }: ReportContent): string {
  return JSON.stringify([
    [mode, critical, warning, info, staleAfterSeconds],
    report.findings.map(({ id, severity, remedy, staleSince }) => [id, severity, remedy.risk, staleSince]).sort(),
    report.coverage.rules.map(({ id, status, lacks, faults }) => [id, status, lacks, faults]),
    report.actions.at(-1)?.at,
    report.notes,
    blamedLimits(report).map(({ topHolder }) => topHolder),
    report.accounts === undefined,
  ]);
}

function hasDrifted(before: Report, after: Report): boolean {
  const now = Date.parse(after.observedAt);
  const limits = new Map(before.limits.map((limit) => [keyOf(limit), limit]));
  const holdings = new Map(before.findings.map(({ id, held }) => [id, held]));
  const left = ({ exhaustedAt }: Limit): number =>
    exhaustedAt ? Math.max(0, Date.parse(exhaustedAt) - now) : Infinity;
  return (
    Boolean(before.coverage.young) !== Boolean(after.coverage.young) ||
    after.limits.some((limit) => {
      const old = limits.get(keyOf(limit));
      return (
        !old || Math.abs(shareOf(limit) - shareOf(old)) >= LIMIT_DRIFT || differ(left(old), left(limit), DATE_DRIFT)
      );
    }) ||
    after.findings.some(({ id, held }) =>
      RESOURCES.some((resource) => differ(holdings.get(id)?.[resource] ?? 0, held[resource] ?? 0, HELD_DRIFT)),
    )
  );
}

function differ(a: number, b: number, share: number): boolean {
  return a !== b && Math.abs(a - b) >= share * Math.max(a, b);
}
