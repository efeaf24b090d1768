// What a reading has to say that the one before did not, as Events.
import { groupBy } from '../core/collections.ts';
import { formatDuration } from '../core/duration.ts';
import type { Limit, Subject } from '../core/finding.ts';
import { describeHeld, sumHeld } from '../core/held.ts';
import { describeObject } from '../core/object.ts';
import { counted } from '../core/prose.ts';
import type { Report, ReportedAction, ReportedFinding } from '../core/report.ts';
import type { Notice } from './write-events.ts';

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

/** One for each finding that was acted on, and one for each whose remedy failed. */
export function actionNotices(
  actions: ReportedAction[],
  subjectOf: (finding: string) => Subject | undefined,
  about: About,
): Notice[] {
  return [...groupBy(actions, ({ finding }) => finding)].flatMap(([key, steps]) => {
    const subject = subjectOf(key);
    const notice = (type: Notice['type'], reason: string, words: string): Notice => {
      const message = `${subject ? describeObject(subject) : key}: ${words}`;
      return { about: about(subject), type, reason, key, message };
    };
    const done = steps.filter(({ outcome }) => outcome === 'done');
    const failure = steps.find(({ outcome }) => outcome === 'failed');
    const freed = describeHeld(sumHeld(done.map((step) => step.freed)));
    return [
      ...(done.length > 0 ? [notice('Normal', 'Reclaimed', `${counted(done.length, 'action')} freed ${freed}`)] : []),
      ...(failure
        ? [notice('Warning', 'ReclaimFailed', `${failure.action} ${failure.target}: ${failure.reason ?? ''}`)]
        : []),
    ];
  });
}

/** The object to record an Event on. Undefined for a subject that is no one object, such as a family of Jobs. */
export function aboutOf({ kind, namespace, name, uid }: Subject): Notice['about'] | undefined {
  if (kind === 'Node') return aboutNode(name);
  const [apiVersion] = Object.entries(KINDS).find(([, kinds]) => kinds.includes(kind)) ?? [];
  return apiVersion && uid ? { apiVersion, kind, namespace, name, uid } : undefined;
}

/** The kubelet's own Events give a Node's name as its UID, and kubectl describe looks for that. */
export function aboutNode(name: string): Notice['about'] {
  return { apiVersion: 'v1', kind: 'Node', name, uid: name };
}
