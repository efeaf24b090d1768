// A child process, as bilge sees it. A thread that is stuck in the kernel cannot be left behind; a process can.
import { fork, type ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { within } from '../abort.ts';
import { GREETING, resultOf, type NodeEntry, type Numbered, type Reply, type Request } from './protocol.ts';

export interface ChildOptions {
  /** Paths are then that node's. */
  entry?: NodeEntry;
  /** Descriptors of ours, which the child gets from `FIRST_INHERITED` on. */
  inherited?: number[];
  nodeFlags?: string[];
  env?: NodeJS.ProcessEnv;
  /** What errors call it. */
  name?: string;
  /** The error of a call that it has not lived to answer. */
  whenEnded?: string;
}

export const FIRST_INHERITED = 4;

const START_DEADLINE_MS = 60_000;
const DYING_MS = 500;

/** The build puts the children's programs beside every chunk. */
export function builtProgram(name: 'worker' | 'file-worker' | 'probe-worker' | 'disk-worker'): string {
  return fileURLToPath(new URL(`${name}.cjs`, import.meta.url));
}

export class Child {
  readonly #process: ChildProcess;
  readonly #name: string;
  readonly #whenEnded: string;
  readonly #waiting = new Map<number, { resolve: (reply: Reply) => void; reject: (reason: unknown) => void }>();
  readonly #greeting: Promise<Reply>;
  readonly #exited: Promise<unknown>;
  #lastId = GREETING;
  #lost?: { reason: unknown };

  constructor(program: string, options: ChildOptions = {}) {
    const { entry, inherited = [], nodeFlags = [], env, name = 'a child process' } = options;
    this.#name = name;
    this.#whenEnded = options.whenEnded ?? `${name} ended before it answered`;
    // It gets no working directory or pipe of ours to hold on to, and its own group, so that Ctrl-C cannot cut a step.
    this.#process = fork(program, entry ? [JSON.stringify(entry)] : [], {
      cwd: '/',
      detached: true,
      env,
      execArgv: nodeFlags,
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc', ...inherited],
    });
    this.#greeting = new Promise((resolve, reject) => this.#waiting.set(GREETING, { resolve, reject }));
    // It may end before anyone has asked whether it is ready.
    this.#greeting.catch(() => undefined);
    this.#exited = new Promise((resolve) => this.#process.once('exit', resolve));
    this.#process.on('error', (error) => this.dismiss(error)).on('exit', () => this.dismiss());
    this.#process.on('message', (reply: Numbered<Reply>) => {
      this.#waiting.get(reply.id)?.resolve(reply);
      this.#waiting.delete(reply.id);
    });
    // The timer of a call that is under way keeps bilge running. An idle child does not.
    this.#process.unref();
    this.#process.channel?.unref();
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  get takesCalls(): boolean {
    return !this.#lost && this.#process.connected;
  }

  /** One that was killed in the midst of some calls lives on until the filesystem answers. */
  get hasEnded(): boolean {
    return this.pid === undefined || this.#process.exitCode !== null || this.#process.signalCode !== null;
  }

  /** Comes before any call. If it rejects, the child has been killed. */
  async ready(signal?: AbortSignal): Promise<void> {
    const greeting = await this.#orKilled(within(this.#greeting, START_DEADLINE_MS, signal));
    if (!greeting) throw new Error(`${this.#name} did not start in time`);
    if ('error' in greeting) this.dismiss();
    resultOf(greeting);
  }

  /** Undefined at the deadline. Unless it replied, the child has been killed. */
  call(request: Request, deadlineMs: number, signal?: AbortSignal): Promise<Reply | undefined> {
    return this.#orKilled(within(this.send(request), deadlineMs, signal));
  }

  /** For calls that overlap. Their caller must wait `within` a deadline, and kill the child. */
  send(request: Request): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.#lost) throw this.#lost.reason;
      const id = ++this.#lastId;
      this.#waiting.set(id, { resolve, reject });
      this.#process.send({ ...request, id } satisfies Numbered<Request>);
    });
  }

  /** Kills it without waiting. Calls under way, and later ones, fail with the first reason that was given. */
  dismiss(reason: unknown = new Error(this.#whenEnded)): void {
    this.#lost ??= { reason };
    for (const { reject } of this.#waiting.values()) reject(this.#lost.reason);
    this.#waiting.clear();
    // Without a PID it never started, and there is nothing to signal.
    if (!this.hasEnded) this.#process.kill('SIGKILL');
    if (this.#process.connected) this.#process.disconnect();
  }

  /** Until it has died, a blocked child holds the mount that it waits on. Some waits cannot be killed, so this is brief. */
  async kill(dyingMs = DYING_MS): Promise<void> {
    this.dismiss();
    if (!this.hasEnded) await within(this.#exited, dyingMs);
  }

  async #orKilled(awaited: Promise<Reply | undefined>): Promise<Reply | undefined> {
    let reply: Reply | undefined;
    try {
      return (reply = await awaited);
    } finally {
      if (!reply) await this.kill();
    }
  }
}
