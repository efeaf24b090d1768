// How well-known tools prune what they make. It only words the advice: a flood is found whether or not its tool is here.
import type { Owner } from '../../core/object.ts';
import { groupOf } from './census.ts';

export interface Pruning {
  /** What would bound them. */
  setting: string;
  /** How to be rid of those that are there, where the setting does not do that. */
  prune?: string;
  /** It bounds only these kinds, whatever else the owner has. */
  kinds?: string[];
}

type Typed = Pick<Owner, 'apiVersion' | 'kind'>;

const HISTORY: Pruning = {
  setting: 'set spec.revisionHistoryLimit',
  kinds: ['ReplicaSet', 'ControllerRevision', 'ReplicationController', 'CertificateRequest'],
};

/** By the owner's or the objects' own `Kind.group`, or `group`, or by a label of theirs. */
const TOOLS: Record<string, Pruning> = {
  'Deployment.apps': HISTORY,
  'StatefulSet.apps': HISTORY,
  'DaemonSet.apps': HISTORY,
  'Rollout.argoproj.io': HISTORY,
  'DeploymentConfig.apps.openshift.io': HISTORY,
  'Certificate.cert-manager.io': HISTORY,
  'owner=helm': {
    setting:
      "pass --history-max to helm upgrade, or set the same where Helm is a library, as with Flux's spec.maxHistory",
    prune: 'pass --history-max 10 to its next helm upgrade, which deletes the older revisions',
  },
  'OWNER=TILLER': {
    setting: "set TILLER_HISTORY_MAX in Tiller's environment, which counts from a release's next upgrade",
  },
  'tekton.dev': {
    setting: "turn on Tekton's pruner, with spec.pruner in the TektonConfig",
    prune:
      'delete the old runs with tkn pipelinerun delete --keep 10, and tkn taskrun delete --keep 10; their logs, and the claims that they own, go too',
  },
  'Workflow.argoproj.io': {
    setting: 'set spec.ttlStrategy and spec.podGC on the Workflows',
    prune: 'delete the old Workflows with argo delete --older 7d; their logs, and the claims that they own, go too',
  },
  'serving.knative.dev': { setting: "set max-non-active-revisions in Knative's config-gc" },
  'sparkoperator.k8s.io': { setting: 'set spec.timeToLiveSeconds on the SparkApplications' },
  'ScaledJob.keda.sh': { setting: 'set spec.successfulJobsHistoryLimit and spec.failedJobsHistoryLimit' },
  'airflow-worker': {
    setting: "turn on delete_worker_pods and delete_worker_pods_on_failure in Airflow's config",
    prune:
      'delete them with airflow kubernetes cleanup-pods and its --namespace; that also takes pods that have been Pending for 30 minutes, unless --min-pending-minutes is higher',
  },
};

export function pruningOf(types: (Typed | undefined)[], labels: Record<string, string>): Pruning | undefined {
  const signs = [
    ...Object.entries(labels).flatMap(([name, value]) => [`${name}=${value}`, name]),
    ...types.flatMap((type) => (type ? [`${type.kind}.${groupOf(type)}`, groupOf(type)] : [])),
  ];
  return signs
    .map((sign) => (Object.hasOwn(TOOLS, sign) ? TOOLS[sign] : undefined))
    .find((tool) => tool && (tool.kinds?.some((kind) => types.some((type) => type?.kind === kind)) ?? true));
}

/** As kubectl takes a kind whose plural is not known: `taskrun.tekton.dev`. */
export function kubectlNameOf(type: Typed): string {
  return [type.kind.toLowerCase(), groupOf(type)].filter(Boolean).join('.');
}
