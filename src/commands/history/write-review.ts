// A SelfSubjectReview is sent as a write, and stores nothing.
import type { KubeApi } from '../../platform/kube/api.ts';
import { resourcePath } from '../../platform/kube/paths.ts';

export interface SelfReview {
  status?: { userInfo?: { username?: string } };
}

/** The first is served from Kubernetes 1.28, and the second by 1.27. */
export const REVIEW_APIS = ['authentication.k8s.io/v1', 'authentication.k8s.io/v1beta1'];

export async function askName(api: KubeApi, signal: AbortSignal): Promise<string | undefined> {
  for (const apiVersion of REVIEW_APIS) {
    const body = { apiVersion, kind: 'SelfSubjectReview' };
    try {
      const review = await api.send<SelfReview>('POST', resourcePath(apiVersion, 'selfsubjectreviews'), body, {
        signal,
      });
      return review.status?.userInfo?.username;
    } catch (error) {
      if ((error as { status?: number }).status !== 404) break;
    }
  }
  return undefined;
}
