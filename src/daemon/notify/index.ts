// The controller's notices: new critical findings, its own and the agents', and its own actions, posted to a webhook.
import { accept } from '../../commands/fleet/accept.ts';
import type { Report } from '../../core/report.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { REPORT_API } from '../../report/objects.ts';
import type { Term } from '../controller/election.ts';
import type { Daemon } from '../daemon.ts';
import { Informer } from '../informer.ts';
import type { ControllerFlags } from '../options.ts';
import { messageFor } from './message.ts';
import { criticalsOf, type Critical } from './news.ts';
import { Notifier } from './notifier.ts';
import { post } from './post.ts';
import { PostedStore } from './write-posted.ts';

interface Watched {
  metadata: { name: string };
  criticals?: Critical[];
}

interface Leading {
  report: () => Report | undefined;
  earlier?: Report;
  onGivingUp: (message: string) => Promise<void>;
}

const GATHER_MS = 15_000;

/** For one term. Never rejects. */
export async function notify(
  { client, log }: Daemon,
  flags: ControllerFlags,
  term: Term,
  leading: Leading,
): Promise<void> {
  const { notifyUrlFile: file, notifyFormat = 'slack', clusterName = client.context } = flags;
  if (file === undefined) return;
  const agents = new Informer(client, { path: resourcePath(REPORT_API, 'nodereports'), keep: onlyCriticals }, log);
  const notifier = new Notifier({
    ...leading,
    ofAgents: () => [...agents.items()].flatMap(({ criticals = [] }) => criticals),
    post: (news, signal) => post(file, messageFor(news, notifyFormat, clusterName), signal),
    store: new PostedStore(client, `${flags.name}-notices`),
    gatherMs: Math.min(GATHER_MS, flags.interval),
    log,
  });
  await Promise.all([agents.run(term.stop), notifier.run(term)]);
}

function onlyCriticals(body: Watched): Watched {
  const { name } = body.metadata;
  const accepted = accept(body, name);
  return { metadata: { name }, criticals: 'report' in accepted ? criticalsOf(accepted.report, name) : undefined };
}
