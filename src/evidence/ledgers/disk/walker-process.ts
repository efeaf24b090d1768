import { nodeEntry } from '../../../platform/linux/node-entry.ts';
import { builtProgram, Child } from '../../../platform/workers/child.ts';
import { LEAN_HEAP, SMALL_HEAP } from '../../../platform/workers/heap.ts';
import { resultOf } from '../../../platform/workers/protocol.ts';
import type { WalkerLink } from './count.ts';
import type { Order, Progress } from './walker.ts';

export class WalkerProcess implements WalkerLink {
  readonly #signal: AbortSignal;
  readonly #isLean: boolean;
  #child?: Child;
  #ready?: Promise<void>;

  constructor(signal: AbortSignal, isLean: boolean) {
    [this.#signal, this.#isLean] = [signal, isLean];
  }

  /** It starts by itself when it is needed. This lets it do so while other things are read. */
  start(): Child {
    if (this.#child?.takesCalls) return this.#child;
    const nodeFlags = this.#isLean ? LEAN_HEAP : SMALL_HEAP;
    const name = 'the process that walks it';
    this.#child = new Child(builtProgram('disk-worker'), { name, entry: nodeEntry(), nodeFlags });
    this.#ready = this.#child.ready(this.#signal);
    this.#ready.catch(() => undefined);
    return this.#child;
  }

  async walk(order: Order, deadlineMs: number): Promise<Progress | undefined> {
    // A new process knows nothing of a job that is under way.
    const child = order.job || !this.#child ? this.start() : this.#child;
    try {
      await this.#ready;
      const reply = await child.call({ name: 'walk', values: [order] }, deadlineMs, this.#signal);
      return reply && (resultOf(reply) as Progress);
    } catch (error) {
      child.dismiss();
      throw error;
    }
  }

  /** Until it has died, it holds a mount. */
  async close(): Promise<void> {
    await this.#child?.kill();
  }
}
