import { ApiError, type KubeApi } from '../../platform/kube/api.ts';

const ASK_AGAIN_MS = 3_600_000;

export function isForbidden(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 403;
}

/** A right that was not granted is asked for once an hour, so that it does not fill the audit log. */
export function rememberingRefusals(api: KubeApi): KubeApi {
  const refusals = new Map<string, { error: ApiError; at: number }>();

  async function unlessRefused<Result>(path: string, read: () => Promise<Result>): Promise<Result> {
    for (const [key, { at }] of refusals) if (performance.now() - at >= ASK_AGAIN_MS) refusals.delete(key);
    // One right covers every kubelet.
    const key = path.replace(/\/nodes\/[^/]+\/proxy\/.*/, '/nodes/proxy');
    const known = refusals.get(key);
    if (known) throw known.error;
    try {
      return await read();
    } catch (error) {
      if (isForbidden(error)) refusals.set(key, { error, at: performance.now() });
      throw error;
    }
  }

  return {
    context: api.context,
    server: api.server,
    namespace: api.namespace,
    get: (path, options) => unlessRefused(path, () => api.get(path, options)),
    list: (path, options, trim) => unlessRefused(path, () => api.list(path, options, trim)),
    fold: (path, options, start, add) => unlessRefused(path, () => api.fold(path, options, start, add)),
    lines: (path, isWanted, options) => unlessRefused(path, () => api.lines(path, isWanted, options)),
    send: () => Promise.reject(new Error('a routine reading changes nothing')),
    close: () => api.close(),
  };
}
