// Runs on the lab's node: `probe SCENARIO JSON` prints what the clients saw. It ends only if they let it.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { messageOf } from '../../../src/core/errors.ts';
import { connectRuntime } from '../../../src/platform/cri/runtime.ts';
import type { KubeApi } from '../../../src/platform/kube/api.ts';
import { connect } from '../../../src/platform/kube/connect.ts';
import type { ApiObject } from '../../../src/platform/kube/metadata.ts';
import { startProxy } from './proxies.ts';

export interface Probe {
  env?: NodeJS.ProcessEnv;
  /** Listens on 127.0.0.1:3128 meanwhile. */
  proxy?: 'http' | 'https' | 'socks5';
  path?: string;
  podUid?: string;
}

const [scenario = '', input = '{}'] = process.argv.slice(2);
const { env = process.env, proxy: proxyKind, path = '', podUid } = JSON.parse(input) as Probe;

async function withApi(use: (api: KubeApi) => Promise<object>): Promise<object> {
  const api = await connect({ env });
  if (!api) return { error: 'no credentials' };
  return use(api).finally(() => api.close());
}

async function whoAmI(api: KubeApi): Promise<object> {
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const reviews = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await api.send<{ status: { userInfo: object } }>('POST', reviews, review)).status.userInfo;
}

const scenarios: Record<string, () => Promise<object>> = {
  identity: () =>
    withApi(async (api) => {
      await Promise.all([api.get('/version'), api.get('/version'), api.get('/version')]);
      return { ...(await whoAmI(api)), context: api.context, namespace: api.namespace };
    }),

  // Moves the clock as the kubelet replaces the token at `path`.
  rotation: () =>
    withApi(async (api) => {
      const before = await whoAmI(api);
      writeFileSync(`${path}.new`, readFileSync(`${path}.next`));
      renameSync(`${path}.new`, path);
      const later = Date.now() + 61_000;
      Date.now = () => later;
      return { before, after: await whoAmI(api) };
    }),

  get: () => withApi(async (api) => ({ found: (await api.get(path, { metadataOnly: true })) ?? null })),

  lists: () =>
    withApi(async (api) => {
      const name = (item: ApiObject): string => item.metadata.name + ('data' in item ? '' : ' (metadata)');
      const labelSelector = 'set in (many)';
      return {
        cached: await api.list(path, { labelSelector }, name),
        paged: await api.list(path, { labelSelector, consistent: true }, name),
        one: await api.list(
          path,
          { fieldSelector: 'metadata.name=m-1100', consistent: true, metadataOnly: true },
          name,
        ),
      };
    }),

  brief: () =>
    withApi(async (api) => {
      const read = (brief: boolean) =>
        api.list(path, { metadataOnly: true, consistent: true, brief }, ({ metadata }: ApiObject) => metadata);
      return { whole: await read(false), brief: await read(true) };
    }),

  writes: () =>
    withApi(async (api) => {
      const patched = await api.send<ApiObject>('PATCH', path, { metadata: { annotations: { note: 'é' } } });
      const remove = (uid: string): Promise<unknown> => api.send('DELETE', path, { preconditions: { uid } });
      const stale = await remove('another').catch((error: unknown) => error);
      await remove(patched.metadata.uid);
      return { annotations: patched.metadata.annotations, stale, after: (await api.get(path)) ?? null };
    }),

  runtime: async () => {
    Object.assign(process.env, env);
    const runtime = await connectRuntime('unix:///run/containerd/containerd.sock');
    try {
      return {
        version: await runtime.version(),
        sandboxes: await runtime.listSandboxes({ podUid }),
        containers: await runtime.listContainers({ podUid }),
      };
    } finally {
      runtime.close();
    }
  },
};

const proxy = proxyKind && (await startProxy(proxyKind));
const result = await scenarios[scenario]?.().catch((error: unknown) => ({ error: messageOf(error) }));
proxy?.server.close();
console.log(JSON.stringify({ ...result, tunnels: proxy && [...proxy.tunnels] }));
