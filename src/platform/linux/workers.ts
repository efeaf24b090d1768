import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../model/duration.ts';
import { isWithin } from '../../model/mount.ts';
import { nodeEntry } from './node-entry.ts';

export interface Request {
  name: string;
  values: unknown[];
}

export type Reply = { result: unknown } | { error: { message: string; code?: string } };

export interface CallOptions {
  signal: AbortSignal;
  deadlineMs?: number;
  /** Go ahead on a path that did not answer before. Only for calls that ask nothing of its filesystem. */
  evenIfStuck?: boolean;
}

export type Caller<Operations extends Record<string, (...values: never[]) => unknown>> = <
  Name extends keyof Operations & string,
>(
  name: Name,
  ...values: Parameters<Operations[Name]>
) => Promise<ReturnType<Operations[Name]>>;

const DEFAULT_DEADLINE_MS = 10_000;
const START_DEADLINE_MS = 60_000;
const DYING_MS = 500;
/** Starting a child costs as much as dozens of calls. Past these few, a caller first waits a moment for a busy one. */
const EAGER_CHILDREN = 3;
const QUEUE_MS = 250;

/** Child processes for calls that may block. A thread that is stuck in the kernel cannot be left behind; a process can. */
export class Workers {
  readonly #script: string;
  readonly #idle: ChildProcess[] = [];
  readonly #all = new Set<ChildProcess>();
  readonly #queue = new Set<(child?: ChildProcess) => void>();
  readonly #stuckPaths = new Set<string>();

  constructor(script: string) {
    this.#script = script;
  }

  caller<Operations extends Record<string, (...values: never[]) => unknown>>(options: CallOptions): Caller<Operations> {
    return (name, ...values) => this.#call({ name, values }, options) as Promise<never>;
  }

  close(): void {
    for (const child of this.#all) dismiss(child);
  }

  async #call(
    request: Request,
    { signal, deadlineMs = DEFAULT_DEADLINE_MS, evenIfStuck }: CallOptions,
  ): Promise<unknown> {
    signal.throwIfAborted();
    const [first] = request.values;
    const path = typeof first === 'string' && first.startsWith('/') ? first : undefined;
    const stuck =
      path === undefined || evenIfStuck ? undefined : [...this.#stuckPaths].find((known) => isWithin(path, known));
    if (stuck !== undefined) throw new Error(`${stuck} did not answer earlier, and was not touched again`);

    const child = await this.#take(signal);
    child.send(request);
    const reply = await this.#replyOf(child, deadlineMs, signal);
    if (!reply) {
      if (path !== undefined) this.#stuckPaths.add(path);
      throw new Error(`${path ?? request.name} did not answer within ${formatDuration(deadlineMs)}`);
    }
    const [waiting] = this.#queue;
    if (waiting) waiting(child);
    else this.#idle.push(child);
    if ('result' in reply) return reply.result;
    throw Object.assign(new Error(reply.error.message), { code: reply.error.code });
  }

  async #take(signal: AbortSignal): Promise<ChildProcess> {
    for (let child = this.#idle.pop(); child; child = this.#idle.pop()) if (child.connected) return child;
    const freed = this.#all.size < EAGER_CHILDREN ? undefined : await this.#nextFreed();
    if (freed) return freed;
    const entry = nodeEntry();
    // It gets no working directory or pipe of ours to hold on to, and its own group, so that Ctrl-C cannot cut a step.
    const child = fork(this.#script, entry ? [JSON.stringify(entry)] : [], {
      cwd: '/',
      stdio: 'ignore',
      detached: true,
      execArgv: [],
      serialization: 'advanced',
    });
    this.#all.add(child);
    child.once('exit', () => this.#all.delete(child));
    // A failure to start or to send is reported to whoever waits for the reply.
    child.on('error', () => undefined);
    const greeting = await this.#replyOf(child, START_DEADLINE_MS, signal);
    if (!greeting) throw new Error('a child process did not start in time');
    if ('result' in greeting) return child;
    dismiss(child);
    throw new Error(greeting.error.message);
  }

  #nextFreed(): Promise<ChildProcess | undefined> {
    return new Promise((resolve) => {
      const hand = (child?: ChildProcess): void => {
        clearTimeout(timer);
        this.#queue.delete(hand);
        resolve(child);
      };
      const timer = setTimeout(hand, QUEUE_MS);
      this.#queue.add(hand);
    });
  }

  /** Undefined at the deadline. Unless it replied, the child has been killed. */
  async #replyOf(child: ChildProcess, deadlineMs: number, signal: AbortSignal): Promise<Reply | undefined> {
    const settled = new AbortController();
    const waiting = { signal: AbortSignal.any([signal, settled.signal]) };
    let reply: Reply | undefined;
    try {
      reply = await Promise.race([
        once(child, 'message', waiting).then(([message]) => message as Reply),
        once(child, 'exit', waiting).then(() => Promise.reject(new Error('a child process ended before it answered'))),
        sleep(deadlineMs, undefined, waiting),
      ]);
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    } finally {
      settled.abort();
      if (!reply) await kill(child);
    }
  }
}

function dismiss(child: ChildProcess): void {
  child.kill('SIGKILL');
  if (child.connected) child.disconnect();
  child.unref();
}

/** Until it has died, a blocked child holds the mount that it waits on. Some waits cannot be killed, so this is brief. */
async function kill(child: ChildProcess): Promise<void> {
  dismiss(child);
  for (let waited = 0; waited < DYING_MS && child.exitCode === null && child.signalCode === null; waited += 10)
    await sleep(10);
}
