import { sharedLabels } from '../../core/object.ts';
import { detached } from '../../platform/documents/excerpt.ts';
import type { ApiMetadata } from '../../platform/kube/metadata.ts';

interface Listed {
  kind?: string;
  metadata: Partial<ApiMetadata>;
  spec?: { nodeName?: string; containers?: unknown };
  status?: {
    phase?: string;
    active?: number | { uid?: string }[];
    conditions?: { type?: string; status?: string }[];
    allocatable?: unknown;
  };
}

/** One object says that another exists. */
interface Claim {
  by: string;
  namespace: string;
  madeAt: number;
}

/** kubectl lists one kind after another, so what is younger than this may have come or gone in between. */
const SETTLED_MS = 2 * 60_000;

/** A list does not say whether `-l` or `--field-selector` made it. But its objects name each other, which can show that. */
export class CrossCheck {
  readonly #nodes = new Set<string>();
  readonly #readyNodes = new Set<string>();
  readonly #jobs = new Set<string>();
  readonly #podOwners = new Set<string>();
  /** By the UID of the Job, or the name of the node. */
  readonly #claimed = {
    pods: new Map<string, Claim>(),
    jobs: new Map<string, Claim>(),
    nodes: new Map<string, Claim>(),
  };
  #podLabels?: Record<string, string>;

  add({ kind, metadata, spec, status = {} }: Listed): void {
    const { namespace = '', name = '', uid = '', labels = {}, creationTimestamp = '', deletionTimestamp } = metadata;
    const claim = (): Claim => ({
      by: detached(`${kind ?? 'Pod'} ${namespace}/${name}`),
      namespace: detached(namespace),
      madeAt: Date.parse(creationTimestamp),
    });
    const { phase, active, conditions } = status;
    // The items of a list such as a PodList have no kind.
    if (kind === 'Pod' || (kind === undefined && spec?.containers)) {
      this.#podLabels = sharedLabels([{ labels: this.#podLabels ?? labels }, { labels }]);
      const owner = metadata.ownerReferences?.find(
        ({ apiVersion, kind }) => apiVersion === 'batch/v1' && kind === 'Job',
      );
      if (owner) this.#podOwners.add(detached(owner.uid));
      if (deletionTimestamp) return;
      if (owner) this.#claimed.jobs.set(detached(owner.uid), claim());
      if (phase === 'Running' && spec?.nodeName) this.#claimed.nodes.set(detached(spec.nodeName), claim());
    } else if (kind === 'Node' || (kind === undefined && status.allocatable)) {
      this.#nodes.add(detached(name));
      if (conditions?.some((each) => each.type === 'Ready' && each.status === 'True'))
        this.#readyNodes.add(detached(name));
    } else if (kind === 'Job' || (kind === undefined && !Array.isArray(active))) {
      this.#jobs.add(detached(uid));
      if (active && !deletionTimestamp) this.#claimed.pods.set(detached(uid), claim());
    } else if (Array.isArray(active)) {
      // Of its last run alone, the status may be ahead of the list.
      for (const job of active.slice(0, -1)) this.#claimed.jobs.set(detached(job.uid ?? ''), claim());
    }
  }

  /** An object that shows that the dump lacks one of that kind, among those in a namespace for which it `speaks`. */
  witness(plural: 'pods' | 'jobs' | 'nodes', now: number, speaks: (namespace: string) => boolean): string | undefined {
    const present = { pods: this.#podOwners, jobs: this.#jobs, nodes: this.#nodes }[plural];
    for (const [key, { by, madeAt, namespace }] of this.#claimed[plural])
      if (!present.has(key) && now - madeAt > SETTLED_MS && speaks(namespace)) return by;
    return undefined;
  }

  /** Why the pods look chosen. In a whole list they have no label in common, and every Ready node runs one. */
  whyPodsSeemChosen(): string | undefined {
    const [label] = Object.entries(this.#podLabels ?? {});
    if (label) return `every pod has the label ${label.join('=')}`;
    const idle = [...this.#readyNodes].find((node) => !this.#claimed.nodes.has(node));
    return idle && `no pod is running on node ${idle}`;
  }
}
