// What a CustomResourceDefinition says of a deletion: its own conditions, and a conversion webhook that fails.
import pMap from 'p-map';
import { groupOf, type ObjectCensus } from '../../evidence/objects/census.ts';
import { discoverKinds } from '../../evidence/objects/discover.ts';
import { shortMessage } from '../../evidence/pods/pod.ts';
import type { ReadContext } from '../../evidence/source.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { Conversion, ServiceName, TerminatingObject } from './deletions.ts';
import { orNote } from './or-note.ts';
import { readOutage } from './read-blockers.ts';

interface ApiDefinition extends ApiObject {
  spec?: { versions?: unknown[]; conversion?: { webhook?: { clientConfig?: { service?: ServiceName } } } };
  status?: { conditions?: { type: string; reason?: string; message?: string }[] };
}

interface Definitions {
  conversions: Conversion[];
  messages: { uid: string; message: string }[];
}

const READS_AT_ONCE = { concurrency: 4 };
/** Kubernetes' own groups have no dot, or are among these. Other groups under k8s.io are add-ons'. */
const BUILT_IN =
  /^[^.]*$|^(apiextensions|apiregistration|admissionregistration|certificates|coordination|discovery|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io$/;

/** `named` are the kinds, as `Kind.group`, whose conversion an error says has failed. */
export async function readDefinitions(
  context: ReadContext,
  suspects: TerminatingObject[],
  named: string[],
  { unconverted = [] }: Partial<ObjectCensus> = {},
): Promise<Definitions> {
  const { api, signal } = context;
  const served = named.length > 0 ? await orNote(context, 'kinds', () => discoverKinds(api(), signal)) : undefined;
  const failing = served?.kinds.filter((kind) => named.includes(`${kind.kind}.${groupOf(kind)}`)) ?? [];
  const kinds = [...unconverted, ...failing, ...suspects.filter((each) => !BUILT_IN.test(groupOf(each)))];
  const deleted = suspects.flatMap(({ kind, name }) => (kind === 'CustomResourceDefinition' ? name : []));

  async function read(name: string): Promise<Definitions> {
    const path = resourcePath('apiextensions.k8s.io/v1', 'customresourcedefinitions', undefined, name);
    const definition = await orNote(context, "kinds' definitions", () => api().get<ApiDefinition>(path, { signal }));
    const { metadata, spec: { versions = [], conversion } = {}, status } = definition ?? {};
    const found = conversion?.webhook?.clientConfig?.service;
    const service = found && { namespace: found.namespace, name: found.name };
    // With one version there is nothing to convert.
    const outage =
      service && versions.length > 1
        ? await orNote(context, "webhooks' endpoints", () => readOutage(api(), service, signal))
        : undefined;
    const message = unconverted.find(({ resource }) => resource === name)?.message;
    const kind = failing.find(({ resource }) => resource === name);
    // The condition stays as it was until the next try.
    const isFailing =
      outage !== undefined || message !== undefined || (kind !== undefined && (!definition || conversion?.webhook));
    const failure = status?.conditions?.find(
      ({ type, reason }) => type === 'Terminating' && reason === 'InstanceDeletionFailed',
    );
    return {
      conversions: isFailing
        ? [
            {
              name,
              kind: kind && `${kind.kind}.${groupOf(kind)}`,
              service,
              outage,
              message: message && shortMessage(message),
            },
          ]
        : [],
      messages: metadata && failure?.message ? [{ uid: metadata.uid, message: failure.message }] : [],
    };
  }

  const all = await pMap(new Set([...kinds.map(({ resource }) => resource), ...deleted]), read, READS_AT_ONCE);
  return {
    conversions: all.flatMap(({ conversions }) => conversions),
    messages: all.flatMap(({ messages }) => messages),
  };
}
