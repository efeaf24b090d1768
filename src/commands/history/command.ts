import { joinNamespaces, namespacesIn } from '../../core/namespaces.ts';
import { rules } from '../../leaks/index.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import { connect } from '../../platform/kube/connect.ts';
import { requireNamespaces } from '../namespaces.ts';
import type { HistoryFlags, LookingFlags } from '../options.ts';
import { print } from '../publish.ts';
import { noCredentials } from '../scopes.ts';
import { named, settingsOf } from '../selection.ts';
import { inSession, type Session } from '../session.ts';
import { ifConnected } from './actor.ts';
import { readHistory } from './report.ts';

/** The commands whose own steps stand under their name, as a remedy's do under its rule's. */
const PURPOSES = ['relieve', 'teardown', 'undo'].map((id) => ({ id }));

export async function history(flags: HistoryFlags): Promise<number> {
  for (const id of flags.rule ?? []) named('rule', [...rules, ...PURPOSES], id);
  const settings = await settingsOf(flags);
  const report = await withAnyCluster(flags, async (session) => {
    const read = await readHistory(flags, settings, session);
    // A namespace that has been deleted still has its history.
    const unheard = namespacesIn(flags.namespace).filter(
      (name) => !read.actions.some((each) => each.namespace === name),
    );
    const api = ifConnected(session.api);
    if (api && unheard.length > 0) await requireNamespaces(api, joinNamespaces(unheard), session.stop);
    return read;
  });
  return print(report, flags, settings);
}

/** A journal can be read with no credentials, and on a machine that is no longer a node. */
export async function withAnyCluster<Result>(
  flags: LookingFlags,
  use: (session: Session & { api: () => KubeApi }) => Promise<Result>,
): Promise<Result> {
  const client = flags.caller?.api ?? (await connect({ ...flags, env: process.env }));
  const api = (): KubeApi => {
    if (!client) throw noCredentials();
    return client;
  };
  return inSession({ ...flags, api: client }, (session) => use({ ...session, api })).finally(() => client?.close());
}
