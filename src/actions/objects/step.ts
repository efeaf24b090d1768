import type { ApiPod } from '../../evidence/pods/trim-pod.ts';
import type { ApiMetadata, ApiObject } from '../../platform/kube/metadata.ts';
import type { ReverseStep } from '../action.ts';

/** The fields that are not carried over as they stand. */
export interface JournalledJob extends ApiObject {
  spec: {
    suspend?: boolean;
    manualSelector?: boolean;
    selector?: object;
    template: { metadata?: Pick<ApiMetadata, 'labels'> };
  };
}

export interface CreateJobStep extends ReverseStep {
  action: 'create-job';
  job: JournalledJob;
  /** Those that went with it. */
  pods: ApiPod[];
  /** The journal says so. */
  isThisCluster: boolean;
}
