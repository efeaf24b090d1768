import { formatDuration } from '../../core/duration.ts';
import { builtProgram, Child, type ChildOptions } from '../workers/child.ts';
import { resultOf, type Caller, type Reply, type Request } from '../workers/protocol.ts';
import { DEADLINE_MS, onceOverdue } from './deadline.ts';
import type { fileOperations, journalOperations } from './operations.ts';

export interface FileProcessOptions extends Pick<ChildOptions, 'entry' | 'inherited' | 'nodeFlags'> {
  deadlineMs?: number;
  /** In place of the built file-worker.cjs. */
  script?: string;
}

/** A large write over a slow link is no hang. */
const SLOWEST_BYTES_PER_MS = 1000;

/**
 * Calls on files, made by a child, one at a time and each with a deadline. A thread of our own that is stuck in the
 * kernel would keep this process from exiting. After one missed deadline, every call fails at once.
 */
export class FileProcess {
  readonly #child: Child;
  readonly #deadlineMs: number;
  #queue: Promise<unknown>;
  /** What it was lost to, which says more than that it has ended. */
  #failure?: Error;

  constructor({ deadlineMs = DEADLINE_MS, script = builtProgram('file-worker'), ...options }: FileProcessOptions = {}) {
    this.#deadlineMs = deadlineMs;
    this.#child = new Child(script, { ...options, whenEnded: 'the process that handles it has ended' });
    this.#queue = this.#child.ready().catch((error: unknown) => (this.#failure = error as Error));
  }

  get hasEnded(): boolean {
    return this.#child.hasEnded;
  }

  readonly call: Caller<typeof fileOperations & typeof journalOperations> = (name, ...values) => {
    const result = this.#queue.then(async () => resultOf(await this.#ask({ name, values })) as never);
    this.#queue = result.catch(() => undefined);
    return result;
  };

  close(): void {
    this.#child.dismiss(new Error('it was closed'));
  }

  async #ask(request: Request): Promise<Reply> {
    if (this.#failure) throw this.#failure;
    const [, content] = request.values;
    const extraMs = typeof content === 'string' || Buffer.isBuffer(content) ? content.length / SLOWEST_BYTES_PER_MS : 0;
    const startedAt = performance.now();
    const cancel = onceOverdue(() => this.#child.dismiss(silence(performance.now() - startedAt)), extraMs);
    try {
      const reply = await this.#child.call(request, this.#deadlineMs + extraMs);
      if (reply) return reply;
      throw silence(this.#deadlineMs + extraMs);
    } catch (error) {
      this.#failure = error as Error;
      throw error;
    } finally {
      cancel();
    }
  }
}

function silence(waitedMs: number): Error {
  return new Error(`its filesystem gave no answer within ${formatDuration(Math.round(waitedMs / 1000) * 1000)}`);
}
