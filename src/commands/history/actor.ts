// Who is acting, and in which cluster. Neither answer is worth holding up an action for.
import { hostname, userInfo } from 'node:os';
import type { ClusterName } from '../../core/past.ts';
import { withDeadline } from '../../platform/abort.ts';
import type { KubeApi } from '../../platform/kube/api.ts';
import type { ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import { askName } from './write-review.ts';

const DEADLINE_MS = 3000;

/** Undefined where there are no credentials. */
export function ifConnected(api: () => KubeApi): KubeApi | undefined {
  try {
    return api();
  } catch {
    return undefined;
  }
}

/** The API server's name for the user, who under impersonation is the impersonated one. Failing that, the login. */
export async function userOf(api: KubeApi | undefined, signal: AbortSignal): Promise<string> {
  const name = api && (await withDeadline(DEADLINE_MS, signal, (limit) => askName(api, limit)));
  return name ?? `${loginName()} (local account on ${hostname()})`;
}

function loginName(): string {
  try {
    return process.env.SUDO_USER ?? userInfo().username;
  } catch {
    return `UID ${process.getuid?.() ?? 'unknown'}`;
  }
}

export async function clusterOf(api: KubeApi | undefined, signal: AbortSignal): Promise<ClusterName | undefined> {
  if (!api) return undefined;
  const path = resourcePath('v1', 'namespaces', undefined, 'kube-system');
  const found = await withDeadline(DEADLINE_MS, signal, (limit) =>
    api.get<ApiObject>(path, { metadataOnly: true, signal: limit }),
  ).catch(() => undefined);
  return { context: api.context, server: api.server, uid: found?.metadata.uid };
}
