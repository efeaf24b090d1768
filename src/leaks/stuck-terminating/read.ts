import { namespacesIn } from '../../core/namespaces.ts';
import { readEventsAbout } from '../../evidence/cluster/events.ts';
import { shortMessage } from '../../evidence/pods/pod.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { finalizersOf } from './collect.ts';
import {
  BUILT_IN_FINALIZERS,
  waitsForKubelet,
  type DeletionParts,
  type Deletions,
  type ServiceName,
  type TerminatingNamespace,
  type UnavailableApi,
} from './deletions.ts';
import type { Request } from './matching.ts';
import { allIn, complaintOf, culpritsIn } from './messages.ts';
import { orNote } from './or-note.ts';
import { readAdmission } from './read-admission.ts';
import { readNamesakes } from './read-blockers.ts';
import { readDefinitions } from './read-definitions.ts';
import { readGone, readHolds } from './read-holders.ts';
import { readStorage } from './read-storage.ts';
import { requestForObject, requestForPod, requestsForHolders } from './requests.ts';

interface WithConditions extends ApiObject {
  status?: { conditions?: { type: string; status: string; message?: string }[] };
}

type ApiService = WithConditions & { spec?: { service?: ServiceName | null } };
type ApiNamespace = WithConditions & { spec?: { finalizers?: string[] } };

/** An older census may have objects that have gone, while the pods that held them are known to have. */
const FRESH_MS = 10_000;

export async function readDeletions(
  context: ReadContext,
  earlier: Pick<DeletionParts, 'pods'> & Partial<Pick<DeletionParts, 'objects'>> & Given<never, 'namespaces'>,
): Promise<Deletions> {
  const { api, signal, now } = context;
  const readAt = now();
  const pods = (earlier.pods.terminating ?? []).filter(({ deletedAt, listedAt }) => deletedAt <= listedAt);
  const { terminating = [], listedAt = readAt } = earlier.objects ?? {};
  const hasNamespace = earlier.namespaces?.some(({ deletedAt }) => deletedAt !== undefined);
  if (pods.length + terminating.length === 0 && !hasNamespace) return { readAt };

  const gone = new Set(readAt - listedAt > FRESH_MS ? await readGone(context, terminating) : []);
  const objects = terminating.filter(({ uid }) => !gone.has(uid));
  const released = pods.filter((pod) => !waitsForKubelet(pod));
  const deletedAt = new Map([...pods, ...objects].map((each) => [each.uid, each.deletedAt]));
  const [all, storage, events = []] = await Promise.all([
    orNote(context, "namespaces' conditions", () => readNamespaces(context)),
    readStorage(context, objects),
    orNote(context, 'Events', () => readEventsAbout(context, [...pods, ...objects], 'type=Warning', (whole) => whole)),
  ]);
  const deleted = all?.filter(({ metadata }) => metadata.deletionTimestamp);
  const namespaces = deleted?.map(trimTerminatingNamespace);
  const warnings = events.filter(({ uid, at }) => at >= (deletedAt.get(uid) ?? 0));
  const said = [...(storage.messages ?? []), ...warnings].map(complaintOf);
  const finalizers = [
    ...[...released, ...objects].flatMap((each) => each.finalizers),
    ...(namespaces ?? []).flatMap((each) => [...each.finalizers, ...each.contentFinalizers.map((name) => ({ name }))]),
  ].filter(({ name }) => !BUILT_IN_FINALIZERS.has(name));

  const unconverted = [...said, ...(namespaces ?? [])].flatMap((each) => each.unconverted ?? []);
  const [holds, { conversions, messages }, unavailableApis, namesakes] = await Promise.all([
    readHolds(context, [...released.map((pod) => ({ ...pod, relatedKinds: [] })), ...objects], storage),
    readDefinitions(context, objects, unconverted, earlier.objects),
    namespaces?.some(({ undiscovered }) => undiscovered.length > 0)
      ? orNote(context, 'APIServices', () =>
          api().list(resourcePath('apiregistration.k8s.io/v1', 'apiservices'), { signal }, trimUnavailable),
        )
      : undefined,
    finalizers.length > 0
      ? orNote(context, "finalizers' controllers", () => readNamesakes(api(), finalizers, signal))
      : undefined,
  ]);

  const complaints = [...messages.map(complaintOf), ...said];
  const admission = await readAdmission(context, {
    requests: [
      ...pods.map(requestForPod),
      ...objects.map(requestForObject),
      ...holds.flatMap(requestsForHolders),
      ...(deleted ?? []).map(requestForNamespace),
    ],
    namespaceLabels: new Map(all?.map(({ metadata }) => [metadata.name, metadata.labels ?? {}])),
    named: [...complaints, ...(namespaces ?? [])].flatMap((each) => [
      ...each.failedWebhooks,
      ...(each.failedPolicies ?? []),
    ]),
  });
  const { attachedClaims } = storage;
  return {
    readAt,
    namespaces,
    unavailableApis,
    ...admission,
    namesakes,
    holds,
    complaints,
    conversions,
    attachedClaims,
    gone: [...gone],
  };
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

function requestForNamespace({ metadata: { name, uid, labels }, spec }: ApiNamespace): Request {
  const subresource = spec?.finalizers?.length ? 'finalize' : undefined;
  return { apiVersion: 'v1', resource: 'namespaces', name, uid, labels, operation: 'UPDATE', subresource };
}

function trimUnavailable({ metadata: { name }, spec, status }: ApiService): UnavailableApi | undefined {
  const failure = status?.conditions?.find((each) => each.type === 'Available' && each.status !== 'True');
  const service = spec?.service ? { namespace: spec.service.namespace, name: spec.service.name } : undefined;
  return failure && { name, service, message: shortMessage(failure.message ?? '') };
}

/** The namespace controller says what it waits for only in prose. */
function trimTerminatingNamespace({ metadata, spec, status }: ApiNamespace): TerminatingNamespace {
  const conditions = (status?.conditions ?? []).filter((condition) => condition.status === 'True');
  const messageOf = (type: string): string => conditions.find((condition) => condition.type === type)?.message ?? '';
  return {
    name: metadata.name,
    finalizers: spec?.finalizers?.includes('kubernetes')
      ? []
      : [...finalizersOf(metadata), ...(spec?.finalizers ?? []).map((name) => ({ name }))],
    conditions: conditions.map(({ type, message = '' }) => ({ type, message: shortMessage(message) })),
    isEmptied: conditions.length === 0 && (status?.conditions ?? []).length > 0,
    remaining: allIn(messageOf('NamespaceContentRemaining'), / (\w\S*?)\.? has \d+ resource/g),
    contentFinalizers: allIn(messageOf('NamespaceFinalizersRemaining'), / (\S+) in \d+ resource/g),
    undiscovered: allIn(
      messageOf('NamespaceDeletionDiscoveryFailure'),
      /[:,] ([a-z\d][a-z\d.-]*)\/(v\w+)(?=: )/g,
      ([, group = '', version = '']) => `${version}.${group}`,
    ),
    ...culpritsIn(messageOf('NamespaceDeletionContentFailure')),
  };
}
