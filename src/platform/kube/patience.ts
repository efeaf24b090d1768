import { ConnectionFailure } from './http/failures.ts';
import type { Request } from './http/transport.ts';
import { NoPulse } from './pulse.ts';
import type { Timing } from './timing.ts';

const OBJECT_PATH = /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(\/[^/]+)?(\/[^/]+)?$/;
const EVERY_READ = 'GET';

interface Outage {
  since: number;
  error: Error;
  heldUntil: number;
}

/**
 * Remembers what has kept failing, so that a run pays for an outage once: not again for each source that waited its
 * turn, and for each of hundreds of steps.
 */
export class Patience {
  readonly #timing: Timing;
  readonly #outages = new Map<string, Outage>();
  #shortUntil = 0;

  constructor(timing: Timing) {
    this.#timing = timing;
  }

  /** Some request has just been waited for in vain. */
  get isShort(): boolean {
    return performance.now() < this.#shortUntil;
  }

  /** How long after its first try a read may be made again. */
  get retryWindowMs(): number {
    return this.isShort ? 2 * this.#timing.doubtMs : this.#timing.retryMs;
  }

  get silenceMs(): number {
    const { silenceMs, doubtMs } = this.#timing;
    // Long enough for a probe to fail first, which spares every later read its wait.
    return this.isShort ? Math.min(2.5 * doubtMs, silenceMs) : silenceMs;
  }

  shorten(): void {
    this.#shortUntil = performance.now() + this.#timing.holdMs;
  }

  /** Why a request is not to be sent. A write may be what undoes an earlier one, so only its own kind holds it back. */
  whyHeld(request: Request): Error | undefined {
    const outage = [request.method, kindOf(request)]
      .map((kind) => this.#outages.get(kind))
      .find((each) => each && performance.now() < each.heldUntil);
    if (!outage || request.method === 'GET') return outage?.error;
    const message = `not sent, because changes like it keep failing: ${outage.error.message}`;
    return new ConnectionFailure(message, { sent: false, transient: false });
  }

  answered(request: Request): void {
    if (this.#outages.size > 0) this.#outages.delete(kindOf(request));
  }

  gaveUp(request: Request, startedAt: number, error: Error): void {
    const { doubtMs, holdMs } = this.#timing;
    if (holdMs === 0) return;
    const now = performance.now();
    const kind = kindOf(request);
    const since = this.#outages.get(kind)?.since ?? startedAt;
    // A timer can fire a little early by this clock.
    const isLasting = now - since >= doubtMs * 0.9;
    const outage = { since, error, heldUntil: isLasting ? now + holdMs : 0 };
    this.#outages.set(kind, outage);
    if (error instanceof NoPulse) this.#outages.set(EVERY_READ, outage);
    if (now - startedAt >= 2 * doubtMs) this.shorten();
  }
}

/** The same for the same question about another object. A whole list can fail while one node's part of it works. */
function kindOf({ method, path }: Request): string {
  const [route = '', query] = path.split('?');
  const [, group, resource, name, part = ''] = OBJECT_PATH.exec(route) ?? [];
  const what = group ? `${group}/${resource ?? ''}${name ? '/*' : ''}${part}` : route;
  const parameters = new URLSearchParams(query);
  const fields = parameters.get('fieldSelector')?.replace(/=[^,]*/g, '') ?? '';
  return `${method} ${what} ${[...parameters.keys()].join()} ${fields}`;
}
