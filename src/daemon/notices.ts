// What a reading has to say that the one before did not, as Events.
import { formatDuration } from '../core/duration.ts';
import type { Limit, Subject } from '../core/finding.ts';
import type { Notice } from '../core/notice.ts';
import { aboutNode, describeObject } from '../core/object.ts';
import type { Report, ReportedFinding } from '../core/report.ts';

/** The object on which an Event about this subject is recorded. */
export type About = (subject?: Subject) => Notice['about'];

const NEAR_MS = 24 * 3_600_000;
const KINDS = {
  v1: ['Pod', 'Namespace', 'PersistentVolume', 'ReplicationController'],
  'apps/v1': ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet'],
  'batch/v1': ['Job', 'CronJob'],
};

export function findingNotices(before: Report | undefined, after: Report, about: About): Notice[] {
  const [known, current] = [before, after].map(
    (report) => new Map(report?.findings.filter(({ severity }) => severity !== 'info').map((each) => [each.id, each])),
  ) as [Map<string, ReportedFinding>, Map<string, ReportedFinding>];
  const appeared = [...current.values()].filter(({ id, severity }) => known.get(id)?.severity !== severity);
  const gone = [...known.values()].filter(({ id }) => !after.findings.some((finding) => finding.id === id));
  const notice = (finding: ReportedFinding, type: Notice['type'], reason: string, words: string): Notice => ({
    about: about(finding.subject),
    type,
    reason,
    key: finding.id,
    message: `${finding.rule} ${describeObject(finding.subject)}: ${words}`,
  });
  return [
    ...appeared.map((each) => notice(each, 'Warning', 'LeakFound', `${each.summary} Cause: ${each.cause}`)),
    ...gone.map((each) => notice(each, 'Normal', 'LeakGone', 'no longer found')),
  ];
}

export function limitNotices(before: Report | undefined, after: Report, about: About): Notice[] {
  const left = ({ exhaustedAt = '' }: Limit, { observedAt }: Report): number =>
    Date.parse(exhaustedAt) - Date.parse(observedAt);
  const near = (report: Report): Limit[] => report.limits.filter((limit) => left(limit, report) < NEAR_MS);
  const nameOf = ({ name, namespace }: Limit): string => (namespace === undefined ? name : `${name} in ${namespace}`);
  const known = new Set(before && near(before).map(nameOf));
  return near(after)
    .filter((limit) => !known.has(nameOf(limit)))
    .map((limit) => {
      const driver = after.findings.find(({ id }) => id === limit.drivenBy);
      const holder = limit.topHolder === undefined ? '' : `; its top holder is ${limit.topHolder}`;
      const cause = driver ? `, driven by ${driver.rule} ${describeObject(driver.subject)}` : holder;
      const when = left(limit, after) > 0 ? `runs out in about ${formatDuration(left(limit, after))}` : 'has run out';
      const message = `${nameOf(limit)} ${when}${cause}`;
      return { about: about(driver?.subject), type: 'Warning', reason: 'LimitNear', key: nameOf(limit), message };
    });
}

/** The object to record an Event on. Undefined for a subject that is no one object, such as a family of Jobs. */
export function aboutOf({ kind, namespace, name, uid }: Subject): Notice['about'] | undefined {
  if (kind === 'Node') return aboutNode(name);
  const [apiVersion] = Object.entries(KINDS).find(([, kinds]) => kinds.includes(kind)) ?? [];
  return apiVersion && uid ? { apiVersion, kind, namespace, name, uid } : undefined;
}
