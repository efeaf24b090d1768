import { InputError } from '../core/errors.ts';
import { kubelet } from '../evidence/index.ts';
import { readSnapshot } from '../evidence/read.ts';
import type { Origin, Snapshot } from '../evidence/snapshot.ts';
import { alreadyRead, type Source } from '../evidence/source.ts';
import type { KubeApi } from '../platform/kube/api.ts';
import { connect } from '../platform/kube/connect.ts';
import type { Timing } from '../platform/kube/timing.ts';
import type { Choices } from './choices.ts';
import { requireNamespaces } from './namespaces.ts';
import { observerOf, type ExtraReading, type Observe } from './observer.ts';
import type { LookingFlags } from './options.ts';
import { chooseScopes, noCredentials } from './scopes.ts';
import { inSession, type Session } from './session.ts';

/** The live cluster and machine, for the length of one command. */
export interface Inspection extends Session {
  api: () => KubeApi;
  observe: Observe;
}

/** `justRead` stands in for what was read to settle the scopes, in a reading that follows at once. */
export async function inspecting<Result>(
  flags: LookingFlags & { timing?: Partial<Timing> },
  choices: Choices,
  use: (inspection: Inspection, justRead: Source[]) => Promise<Result>,
  extra?: ExtraReading,
): Promise<Result> {
  const client = flags.caller?.api ?? (await connect({ ...flags, env: process.env }));
  return inSession({ ...flags, api: client }, async (session) => {
    const api = (): KubeApi => {
      if (!client) throw noCredentials(layout);
      return client;
    };
    const environment = { ...session, api, signal: session.stop, consistent: false };
    const layout =
      flags.scope === 'cluster' ? undefined : await readSnapshot([kubelet], environment, { scopes: ['node'] });
    const { scopes, notes } = chooseScopes(flags.scope, client !== undefined, layout);
    if (client) await requireNamespaces(client, flags.namespace, session.stop);
    const origin: Origin = { scopes, context: client?.context, server: client?.server, namespace: flags.namespace };
    const rules = choices.rules.filter(({ scope }) => scopes.includes(scope));
    if (rules.length === 0 && !extra)
      throw new InputError(
        `none of the chosen rules looks at the ${scopes.join(' or ')}; check --rule, --skip-rule and --scope`,
      );

    const observe = observerOf({ ...choices, rules }, origin, { ...session, api }, extra);
    return use({ ...session, api, observe, notes: () => [...notes, ...session.notes()] }, standInsFor(layout));
  }).finally(() => client?.close());
}

/** A reading that failed, or had something to remark, is made again. */
function standInsFor(layout?: Snapshot): Source[] {
  const isPlain = layout?.sources.every(({ status, detail }) => status === 'ok' && detail === undefined);
  return isPlain ? [alreadyRead(kubelet, layout?.parts.kubelet)] : [];
}
