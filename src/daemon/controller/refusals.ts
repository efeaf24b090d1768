import { ApiError, type KubeApi } from '../../platform/kube/api.ts';

const PROXY = 'nodes/proxy';
const HOUR_MS = 3_600_000;
const LONGEST_WAIT_MS = HOUR_MS / 4;

export function isForbidden(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 403;
}

/**
 * Keeps a right that was not granted from filling the audit log. Going without `nodes/proxy` is usual. Any other refusal
 * may pass, as while an API server starts, so its wait starts at one interval and doubles.
 */
export function rememberingRefusals(api: KubeApi, intervalMs: number): KubeApi {
  const refusals = new Map<string, { error: ApiError; waitMs: number; until: number }>();

  async function unlessRefused<Result>(path: string, read: () => Promise<Result>): Promise<Result> {
    const now = performance.now();
    for (const [key, { until }] of refusals) if (now >= until + HOUR_MS) refusals.delete(key);
    // One right covers every kubelet.
    const key = /\/nodes\/[^/]+\/proxy\//.test(path) ? PROXY : path;
    const known = refusals.get(key);
    if (known && now < known.until) throw known.error;
    try {
      const result = await read();
      refusals.delete(key);
      return result;
    } catch (error) {
      const waitMs = key === PROXY ? HOUR_MS : Math.min(known ? 2 * known.waitMs : intervalMs, LONGEST_WAIT_MS);
      if (isForbidden(error)) refusals.set(key, { error, waitMs, until: now + waitMs });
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
