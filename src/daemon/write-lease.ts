import { messageOf } from '../core/errors.ts';
import { isoTime } from '../core/time.ts';
import { follow, pause } from '../platform/abort.ts';
import { ApiError, type KubeApi } from '../platform/kube/api.ts';
import { resourcePath } from '../platform/kube/paths.ts';

interface LeaseOptions {
  namespace: string;
  name: string;
  /** No two live processes may share it. */
  holder: string;
  durationMs: number;
  /** How much longer than that others must wait for a holder that has fallen silent. */
  lingerMs?: number;
}

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

interface ApiLease {
  metadata: { name: string; resourceVersion?: string };
  spec?: LeaseSpec;
}

const API_VERSION = 'coordination.k8s.io/v1';
const RELEASE_DEADLINE_MS = 3000;

// Shares of the duration. The holder gives up a third of it before anyone else may take over.
const TRUSTED_FOR = 2 / 3;
const RENEWED_EVERY = 1 / 6;

/** One party's view of a Lease. No two machines' clocks are compared: a holder expires once seen unchanged for long. */
export class Lease {
  readonly #api: KubeApi;
  readonly #options: LeaseOptions;
  readonly #path: string;
  #seen: { version: string | undefined; spec: LeaseSpec; at: number } | undefined;
  #heldUntil = -Infinity;

  constructor(api: KubeApi, options: LeaseOptions) {
    this.#api = api;
    this.#options = options;
    this.#path = resourcePath(API_VERSION, 'leases', options.namespace, options.name);
  }

  /** Takes or renews it. False when another holds it or wrote first. Throws when the API server does not say. */
  async tryAcquire(signal: AbortSignal): Promise<boolean> {
    const { namespace, name, holder, durationMs, lingerMs = 0 } = this.#options;
    const found = await this.#api.get<ApiLease>(this.#path, { signal });
    if (this.#isAnothers(found)) {
      this.#heldUntil = -Infinity;
      return false;
    }

    const sentAt = performance.now();
    const now = isoTime(Date.now()).replace('Z', '000Z');
    const before = found?.spec ?? {};
    const taking = { holderIdentity: holder, acquireTime: now, leaseTransitions: (before.leaseTransitions ?? -1) + 1 };
    const renewal = { renewTime: now, leaseDurationSeconds: Math.ceil((durationMs + lingerMs) / 1000) };
    const spec = { ...before, ...(before.holderIdentity !== holder && taking), ...renewal };
    try {
      const list = resourcePath(API_VERSION, 'leases', namespace);
      if (found) await this.#api.send('PUT', this.#path, { ...found, spec }, { signal });
      else await this.#api.send('POST', list, { metadata: { name }, spec }, { signal });
    } catch (error) {
      if (isConflict(error)) return false;
      throw error;
    }
    this.#heldUntil = sentAt + durationMs * TRUSTED_FOR;
    return this.isHeld();
  }

  /** By the clock, so it is right even just after the process was frozen, before any timer has fired. */
  isHeld(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /**
   * Renews an acquired Lease until the signal aborts or it is lost, and never rejects. `onLost` is called at most once,
   * before anyone else may take over, however long a request hangs.
   */
  async hold(signal: AbortSignal, onLost: (reason: string) => void): Promise<void> {
    const holding = new AbortController();
    const unfollow = follow(signal, holding);
    let problem = 'the API server did not answer in time';
    let deadline: NodeJS.Timeout | undefined;
    while (!holding.signal.aborted && this.isHeld()) {
      clearTimeout(deadline);
      deadline = setTimeout(() => holding.abort(), this.#heldUntil - performance.now());
      await pause(this.#options.durationMs * RENEWED_EVERY, holding.signal);
      try {
        await this.tryAcquire(holding.signal);
        if (this.#heldUntil === -Infinity) problem = `${this.#seen?.spec.holderIdentity ?? 'another'} holds it`;
      } catch (error) {
        if (error !== holding.signal.reason) problem = messageOf(error);
      }
    }
    clearTimeout(deadline);
    unfollow();
    if (signal.aborted) return;
    this.#heldUntil = -Infinity;
    onLost(`could not renew the Lease ${this.#options.name}: ${problem}`);
  }

  /** Frees it, if it is still this holder's. It never rejects: a Lease that was not freed expires. */
  async release(): Promise<void> {
    this.#heldUntil = -Infinity;
    const signal = AbortSignal.timeout(RELEASE_DEADLINE_MS);
    for (;;) {
      try {
        const found = await this.#api.get<ApiLease>(this.#path, { signal });
        if (found?.spec?.holderIdentity !== this.#options.holder) return;
        await this.#api.send('PUT', this.#path, { ...found, spec: { ...found.spec, holderIdentity: '' } }, { signal });
        return;
      } catch (error) {
        // A renewal that was abandoned can still land between the read and the write.
        if (!isConflict(error)) return;
      }
    }
  }

  /** Deleting a Lease does not stop its holder, who is given its time like any other. */
  #isAnothers(found: ApiLease | undefined): boolean {
    const version = found?.metadata.resourceVersion;
    if (!this.#seen || this.#seen.version !== version) {
      this.#seen = { version, spec: (found ?? this.#seen)?.spec ?? {}, at: performance.now() };
    }
    const { holderIdentity, leaseDurationSeconds } = this.#seen.spec;
    if (!holderIdentity || holderIdentity === this.#options.holder) return false;
    const durationMs = leaseDurationSeconds ? leaseDurationSeconds * 1000 : this.#options.durationMs;
    return performance.now() - this.#seen.at < durationMs;
  }
}

/** Another has written first. */
export function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.status === 409;
}
