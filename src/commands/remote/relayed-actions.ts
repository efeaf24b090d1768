import type { Report } from '../../core/report.ts';
import { isoTime } from '../../core/time.ts';
import { openJournal } from '../../engine/journal.ts';
import { newActionId } from '../../engine/stamp.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { asHearsay, ownIdOf } from '../fleet/actions.ts';
import { clusterOf, userOf } from '../history/actor.ts';
import type { Session } from '../session.ts';

/** Notes what a node says that it did, so that the operator's own history has it. No report object will. */
export async function journalRelayed(
  { actions }: Report,
  { node, folder }: { node: string; folder?: string },
  api: KubeApi,
  { now, signal }: Session,
): Promise<void> {
  const begun = actions.filter(({ outcome }) => outcome === 'done' || outcome === 'failed');
  if (begun.length === 0) return;
  const [by, cluster] = await Promise.all([userOf(api, signal), clusterOf(api, signal)]);
  const at = isoTime(now());
  const journal = openJournal({ folder, onNode: false, env: process.env, stderr: process.stderr, now });
  const told = begun.map((each) => asHearsay(each, { id: ownIdOf(each) ?? newActionId(), at, by, node }));
  await Promise.all(told.map((action) => journal.write({ event: 'relayed', action, cluster })));
  await journal.close();
}
