import { InputError } from '../model/errors.ts';
import type { Intent } from '../model/outcome.ts';
import type { Origin, SourceName } from '../model/snapshot.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { connect } from '../platform/kube/connect.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import { assess, type Assessment } from '../rules/assess.ts';
import { sources } from '../sources/index.ts';
import { readSnapshot } from '../sources/read.ts';
import type { Source } from '../sources/source.ts';
import type { Choices } from './choices.ts';
import type { LookingFlags } from './flags.ts';
import { chooseScopes, noCredentials } from './scopes.ts';
import { inSession, type Session } from './session.ts';

/** The live cluster and machine, for the length of one command. */
export interface Inspection extends Session {
  api: () => KubeApi;
  observe: (focus?: Intent) => Promise<Assessment>;
}

/** What a plan needs in each reading besides the rules' sources. It acts on that directly, so it is read consistently. */
interface ExtraReading {
  sources: readonly Source[];
  names: readonly SourceName[];
}

export async function inspecting<Result>(
  flags: LookingFlags,
  choices: Choices,
  use: (inspection: Inspection) => Promise<Result>,
  extra?: ExtraReading,
): Promise<Result> {
  const client = await connect({ kubeconfig: flags.kubeconfig, context: flags.context, env: process.env });
  return inSession(flags, async (session) => {
    const api = (): KubeApi => {
      if (!client) throw noCredentials(layout);
      return client;
    };
    const environment = { ...session, api, signal: session.stop, consistent: false };
    const layout =
      flags.scope === 'cluster'
        ? undefined
        : await readSnapshot(sources, ['kubelet'], environment, { scopes: ['node'] });
    const { scopes, notes } = chooseScopes(flags.scope, client !== undefined, layout);
    if (client && flags.namespace !== undefined) await requireNamespace(client, flags.namespace, session.stop);
    const origin: Origin = { scopes, context: client?.context, server: client?.server, namespace: flags.namespace };
    const rules = choices.rules.filter(({ scope }) => scopes.includes(scope));
    if (rules.length === 0 && !extra)
      throw new InputError(
        `none of the chosen rules looks at the ${scopes.join(' or ')}; check --rule, --skip-rule and --scope`,
      );

    async function observe(focus?: Intent): Promise<Assessment> {
      const asked = rules.filter(({ id }) => !focus || id === focus.rule);
      // A node's rule must see every pod on it to know that one has gone, whichever namespace that one was in.
      const namespace =
        flags.namespace ?? (asked.every(({ scope }) => scope === 'cluster') ? focus?.namespace : undefined);
      session.progress(focus ? `Checking ${focus.rule} again` : `Reading the ${scopes.join(' and the ')}`);
      const names = asked.flatMap(({ needs, wants }) => [...needs, ...wants]);
      const also = focus ? undefined : extra;
      const snapshot = await readSnapshot(
        also?.sources ?? sources,
        [...names, ...(also?.names ?? [])],
        { ...environment, namespace, consistent: (focus ?? also) !== undefined },
        { ...origin, namespace },
      );
      return assess(snapshot, asked, choices.settings, choices.isSelected);
    }

    return use({ ...session, api, observe, notes: () => [...notes, ...session.notes()] });
  }).finally(() => client?.close());
}

/** A namespace that does not exist lists as empty, which would read as an all-clear. Other failures show in the sources. */
async function requireNamespace(api: KubeApi, name: string, signal: AbortSignal): Promise<void> {
  const found = await api.get(resourcePath('v1', 'namespaces', undefined, name), { signal }).catch(() => 'unknown');
  if (found === undefined) throw new InputError(`there is no namespace ${name} at ${api.server}`);
}
