import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { eventOf, type Notice } from '../../core/notice.ts';
import type { Outcome } from '../../core/outcome.ts';
import { counted } from '../../core/prose.ts';
import { withDeadline } from '../../platform/abort.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { changeNotices } from '../../report/wording/events.ts';

/** For all of a run's together. */
const DEADLINE_MS = 3000;
export const MOST_EVENTS = 200;

/** Records a command's changes, once it has made them all. Never rejects: returns a note on what was not recorded. */
export async function recordEvents(api: KubeApi, outcomes: Outcome[], signal: AbortSignal): Promise<string[]> {
  const notices = changeNotices(outcomes);
  const problems = notices.slice(MOST_EVENTS).map(() => `one run records ${MOST_EVENTS} at most`);
  await withDeadline(DEADLINE_MS, signal, (limit) => {
    async function write(notice: Notice): Promise<void> {
      const event = eventOf(`bilge.${randomBytes(10).toString('hex')}`, notice, { component: 'bilge' });
      const path = resourcePath('v1', 'events', notice.about.namespace ?? 'default');
      await api.send('POST', path, event, { signal: limit }).catch((error: unknown) => {
        problems.push(messageOf(limit.aborted ? limit.reason : error));
      });
    }
    return pMap(notices.slice(0, MOST_EVENTS), write, { concurrency: 8 });
  });
  const [problem] = problems;
  return problem === undefined ? [] : [`${counted(problems.length, 'Event')} could not be recorded: ${problem}`];
}
