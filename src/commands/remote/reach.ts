import { KEEP_ANNOTATION } from '../../core/keep.ts';
import type { Notice } from '../../core/notice.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { groupPath, resourcePath } from '../../platform/kube/paths.ts';
import type { ApiCall, Order } from './protocol.ts';

type Read = Extract<ApiCall, { verb: 'get' | 'list' }>;

interface Body extends ApiObject {
  spec?: {
    nodeName?: string;
    volumeName?: string;
    volumes?: { name: string; ephemeral?: object; persistentVolumeClaim?: { claimName: string } }[];
  };
}

/** With no `plural`, the list of what a group serves. */
interface ApiPath {
  apiVersion: string;
  plural?: string;
  namespace?: string;
  name?: string;
}

const WORKLOAD_GROUPS = ['apps/v1', 'batch/v1'];

/** It repeats the whole object, which a read of metadata is not meant to give. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const WORD = '[a-z0-9][a-z0-9.-]*';
const PATH = new RegExp(
  `^/(?:api/(v1)|apis/(${WORD}/${WORD}))(?:(?:/namespaces/(${WORD}))?/(${WORD})(?:/([\\w%.~-]+))?)?$`,
);

/** The API server reads these as verbs, and what follows as the resource. */
const VERBS = ['watch', 'proxy'];

/** What a run on one node may read: the Node, its pods, and what the API server's own answers about those lead to. */
export class Reach {
  readonly #node: string;
  /** Only a command that plans steps has guards, which look for the keep annotation on owners and namespaces. */
  readonly #hasGuards: boolean;
  readonly #paths: Set<string>;
  readonly #owners = new Set<string>();
  readonly #pods = new Set<string>();

  constructor({ command, flags: { nodeName } }: Pick<Order, 'command' | 'flags'>) {
    this.#node = nodeName;
    this.#hasGuards = command === 'reclaim' || command === 'relieve';
    this.#paths = new Set([
      resourcePath('v1', 'nodes', undefined, nodeName),
      resourcePath('storage.k8s.io/v1', 'csinodes', undefined, nodeName),
    ]);
  }

  includes(call: Read): boolean {
    const target = parseApiPath(call.path);
    if (!target || (target.apiVersion === 'v1' && target.plural === 'secrets')) return false;
    if (call.verb === 'list' && isNamespaces(target)) return call.metadataOnly === true && target.name === undefined;
    if (call.verb === 'list')
      return isPods(target) && target.name === undefined && call.fieldSelector === `spec.nodeName=${this.#node}`;
    return this.#paths.has(call.path) || (this.#hasGuards && this.#isForGuards(target, call.metadataOnly));
  }

  /** Whether the API server has shown this very pod on the node. */
  hasPod(namespace: string, name: string, uid: string): boolean {
    return this.#pods.has(`${namespace}/${name}/${uid}`);
  }

  /** Whether the run can have changed this object, or one of the node's pods that it owns or holds. */
  concerns({ apiVersion, kind, namespace, name, uid = '' }: Notice['about']): boolean {
    if (kind === 'Node') return name === this.#node && namespace === undefined;
    if (kind === 'Namespace') return name === namespace && [...this.#pods].some((pod) => pod.startsWith(`${name}/`));
    if (namespace === undefined) return false;
    return kind === 'Pod'
      ? this.hasPod(namespace, name, uid)
      : this.#owners.has(ownerKey({ apiVersion, namespace, name }));
  }

  /** Takes in an object that `call` has read, and returns as much of it as the node may have. */
  follow(call: Read, object: unknown): unknown {
    const target = parseApiPath(call.path);
    if (object === undefined || target?.plural === undefined) return object;
    const { metadata, spec } = object as Body;
    // Of a list of namespaces, the node learns only which of them keep.
    if (call.verb === 'list' && isNamespaces(target)) {
      const keep = metadata.annotations?.[KEEP_ANNOTATION];
      return keep === undefined
        ? undefined
        : { metadata: { name: metadata.name, annotations: { [KEEP_ANNOTATION]: keep } } };
    }
    for (const { apiVersion, name } of metadata.ownerReferences ?? []) {
      // An owner is in its dependent's namespace, or in none.
      this.#owners.add(ownerKey({ apiVersion, name })).add(ownerKey({ ...metadata, apiVersion, name }));
    }
    if (call.metadataOnly || (isPods(target) && spec?.nodeName !== this.#node)) {
      const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
      return { metadata: { ...metadata, annotations: Object.fromEntries(annotations) } };
    }
    if (isPods(target)) this.#followPod({ metadata, spec });
    if (target.plural === 'persistentvolumeclaims' && spec?.volumeName)
      this.#paths.add(resourcePath('v1', 'persistentvolumes', undefined, spec.volumeName));
    return object;
  }

  #followPod({ metadata: { namespace = '', name, uid, ownerReferences = [] }, spec }: Body): void {
    this.#pods.add(`${namespace}/${name}/${uid}`);
    for (const volume of spec?.volumes ?? []) {
      const claim = volume.ephemeral ? `${name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
      if (claim !== undefined) this.#paths.add(resourcePath('v1', 'persistentvolumeclaims', namespace, claim));
    }
    // Before an eviction, the owner's template tells whether the pod would come straight back.
    for (const owner of this.#hasGuards ? ownerReferences : []) {
      if (WORKLOAD_GROUPS.includes(owner.apiVersion) || owner.kind === 'ReplicationController')
        this.#paths.add(resourcePath(owner.apiVersion, `${owner.kind.toLowerCase()}s`, namespace, owner.name));
    }
  }

  #isForGuards(target: ApiPath, metadataOnly = false): boolean {
    if (target.plural === undefined) return true;
    if (target.name === undefined) return false;
    // The runtime's records name pods that may have moved. Of one that is elsewhere, `follow` leaves only the metadata.
    if (isPods(target)) return true;
    return metadataOnly && (isNamespaces(target) || this.#owners.has(ownerKey(target)));
  }
}

function isPods({ apiVersion, plural }: ApiPath): boolean {
  return apiVersion === 'v1' && plural === 'pods';
}

function isNamespaces({ apiVersion, plural }: ApiPath): boolean {
  return apiVersion === 'v1' && plural === 'namespaces';
}

function ownerKey({ apiVersion, namespace = '', name = '' }: ApiPath): string {
  return `${apiVersion} ${namespace} ${name}`;
}

/** The inverse of `resourcePath`. Undefined for all else: a subresource, a query, another spelling. */
function parseApiPath(path: string): ApiPath | undefined {
  const [, core, grouped, namespace, plural, encoded] = PATH.exec(path) ?? [];
  const apiVersion = core ?? grouped;
  if (apiVersion === undefined || VERBS.includes(plural ?? '')) return undefined;
  // Of what needs encoding, only the colon is found in objects' names.
  const name = encoded?.replaceAll('%3A', ':');
  if (name === '.' || name === '..') return undefined;
  const spelt = plural === undefined ? groupPath(apiVersion) : resourcePath(apiVersion, plural, namespace, name);
  return spelt === path ? { apiVersion, plural, namespace, name } : undefined;
}
