import { messageOf } from '../../core/errors.ts';
import { namespacesIn } from '../../core/namespaces.ts';
import { shortMessage } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { finalizersOf } from './collect.ts';
import {
  BUILT_IN_FINALIZERS,
  waitsForKubelet,
  type BlockingWebhook,
  type DeletionParts,
  type Deletions,
  type ServiceName,
  type TerminatingNamespace,
  type UnavailableApi,
} from './deletions.ts';
import { readNamesakes, readOutage, readWebhooks } from './read-blockers.ts';

interface WithConditions extends ApiObject {
  status?: { conditions?: { type: string; status: string; message?: string }[] };
}

type ApiService = WithConditions & { spec?: { service?: ServiceName | null } };
type ApiNamespace = WithConditions & { spec?: { finalizers?: string[] } };

export async function readDeletions(
  context: ReadContext,
  earlier: Pick<DeletionParts, 'pods'> & Given<never, 'namespaces'>,
): Promise<Deletions> {
  const { api, signal, now } = context;
  const readAt = now();
  const pods = (earlier.pods.terminating ?? []).filter(({ deletedAt, listedAt }) => deletedAt <= listedAt);
  if (pods.length === 0 && !earlier.namespaces?.some(({ deletedAt }) => deletedAt !== undefined)) return { readAt };

  const all = await orNote(context, "namespaces' conditions", () => readNamespaces(context));
  const namespaces = all?.filter(({ metadata }) => metadata.deletionTimestamp).map(trimTerminatingNamespace);
  const namespaceLabels = new Map(all?.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
  const named = namespaces?.flatMap(({ failedWebhooks }) => failedWebhooks) ?? [];
  const finalizers = [
    ...pods.flatMap((pod) => (waitsForKubelet(pod) ? [] : pod.finalizers)),
    ...(namespaces ?? []).flatMap((each) => [...each.finalizers, ...each.contentFinalizers.map((name) => ({ name }))]),
  ].filter(({ name }) => !BUILT_IN_FINALIZERS.has(name));

  const [unavailableApis, webhooks, namesakes] = await Promise.all([
    namespaces?.some(({ undiscovered }) => undiscovered.length > 0)
      ? orNote(context, 'APIServices', () =>
          api().list(resourcePath('apiregistration.k8s.io/v1', 'apiservices'), { signal }, trimUnavailable),
        )
      : undefined,
    pods.length + named.length > 0
      ? orNote(context, 'webhooks', async () =>
          keepFailing(context, await readWebhooks(api(), { pods, namespaceLabels, named }, signal), named),
        )
      : undefined,
    finalizers.length > 0
      ? orNote(context, "finalizers' controllers", () => readNamesakes(api(), finalizers, signal))
      : undefined,
  ]);
  return { readAt, namespaces, unavailableApis, webhooks, namesakes };
}

async function orNote<Result>(
  { note, signal }: ReadContext,
  what: string,
  read: () => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await read();
  } catch (error) {
    signal.throwIfAborted();
    note(`${what} were not checked: ${messageOf(error)}`, error);
    return undefined;
  }
}

async function readNamespaces({ api, namespace, signal }: ReadContext): Promise<ApiNamespace[]> {
  const get = async (name: string): Promise<ApiNamespace | []> =>
    (await api().get<ApiNamespace>(resourcePath('v1', 'namespaces', undefined, name), { signal })) ?? [];
  if (namespace !== undefined) return (await Promise.all(namespacesIn(namespace).map(get))).flat();
  return api().list(resourcePath('v1', 'namespaces'), { signal }, (each: ApiNamespace) =>
    each.metadata.deletionTimestamp
      ? each
      : { metadata: { ...each.metadata, annotations: undefined, managedFields: undefined } },
  );
}

function trimUnavailable({ metadata: { name }, spec, status }: ApiService): UnavailableApi | undefined {
  const failure = status?.conditions?.find((each) => each.type === 'Available' && each.status !== 'True');
  const service = spec?.service ? { namespace: spec.service.namespace, name: spec.service.name } : undefined;
  return failure && { name, service, message: shortMessage(failure.message ?? '') };
}

async function keepFailing(
  context: ReadContext,
  webhooks: BlockingWebhook[],
  named: string[],
): Promise<BlockingWebhook[]> {
  const failing: BlockingWebhook[] = [];
  for (const webhook of webhooks) {
    const { service } = webhook;
    const outage =
      service &&
      (await orNote(context, "webhooks' endpoints", () => readOutage(context.api(), service, context.signal)));
    if (outage || named.includes(webhook.name)) failing.push({ ...webhook, outage });
  }
  return failing;
}

/** The namespace controller says what it waits for only in prose. */
function trimTerminatingNamespace({ metadata, spec, status }: ApiNamespace): TerminatingNamespace {
  const conditions = (status?.conditions ?? []).filter((condition) => condition.status === 'True');
  const named = (type: string, pattern: RegExp, nameOf = (match: string[]): string => match[1] ?? ''): string[] => {
    const message = conditions.find((condition) => condition.type === type)?.message ?? '';
    return [...new Set([...message.matchAll(pattern)].map(nameOf))];
  };
  return {
    name: metadata.name,
    finalizers: spec?.finalizers?.includes('kubernetes')
      ? []
      : [...finalizersOf(metadata), ...(spec?.finalizers ?? []).map((name) => ({ name }))],
    conditions: conditions.map(({ type, message = '' }) => ({ type, message: shortMessage(message) })),
    remaining: named('NamespaceContentRemaining', / (\w\S*?)\.? has \d+ resource/g),
    contentFinalizers: named('NamespaceFinalizersRemaining', / (\S+) in \d+ resource/g),
    undiscovered: named(
      'NamespaceDeletionDiscoveryFailure',
      /[:,] ([a-z\d][a-z\d.-]*)\/(v\w+)(?=: )/g,
      ([, group = '', version = '']) => `${version}.${group}`,
    ),
    failedWebhooks: named('NamespaceDeletionContentFailure', /failed calling webhook \\?"([^"\\]+)/g),
  };
}
