import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../model/duration.ts';
import { enteringProgram, initEntry, runsInPod } from './linux/node-entry.ts';

/** The calls of `node:fs` that are in use. Descriptors are the child's. */
interface Calls {
  appendFileSync(descriptor: number, text: string): undefined;
  closeSync(descriptor: number): undefined;
  fsyncSync(descriptor: number): undefined;
  ftruncateSync(descriptor: number, size: number): undefined;
  lstatSync(path: string): Pick<Stats, 'mode' | 'size'>;
  mkdirSync(path: string, options: { recursive: true; mode: number }): unknown;
  openSync(path: string, flags: string, mode?: number): number;
  readdirSync(path: string): string[];
  unlinkSync(path: string): undefined;
}

const PROGRAM = `
process.on('message', ([name, values]) => {
  try {
    process.send({ result: require('node:fs')[name](...values) });
  } catch ({ message }) {
    process.send({ error: message });
  }
});`;

/**
 * `node:fs` in a child process, one call at a time, each with a deadline. A thread of our own that is stuck in the
 * kernel would keep this process from exiting. After one missed deadline, every call fails at once. From a pod, paths
 * are the node's.
 */
export class ChildFs {
  readonly #child: ChildProcess;
  readonly #deadlineMs: number;
  readonly #ended = new AbortController();

  constructor(deadlineMs: number) {
    this.#deadlineMs = deadlineMs;
    const program = (runsInPod() ? enteringProgram(initEntry()) : '') + PROGRAM;
    // In a group of its own, it outlives Ctrl-C and can record how the last step ended.
    this.#child = spawn(process.execPath, ['--input-type=commonjs', '--eval', program], {
      cwd: '/',
      detached: true,
      windowsHide: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#child.on('error', (error) => {
      this.#ended.abort(error);
    });
    this.#child.on('exit', () => {
      this.#ended.abort(new Error('the process that writes it has ended'));
    });
    this.#child.unref();
    this.#child.channel?.unref();
  }

  async call<Name extends keyof Calls>(
    name: Name,
    ...values: Parameters<Calls[Name]>
  ): Promise<ReturnType<Calls[Name]>> {
    this.#ended.signal.throwIfAborted();
    const settled = new AbortController();
    const waiting = { signal: settled.signal };
    try {
      this.#child.send([name, values]);
      const [reply] = (await Promise.race([
        once(this.#child, 'message', waiting),
        once(this.#ended.signal, 'abort', waiting),
        sleep(this.#deadlineMs, undefined, waiting).then(() => {
          this.close(new Error(`no answer within ${formatDuration(this.#deadlineMs)}`));
          return [];
        }),
      ])) as [{ result: ReturnType<Calls[Name]>; error?: string }];
      this.#ended.signal.throwIfAborted();
      if (reply.error !== undefined) throw new Error(reply.error);
      return reply.result;
    } finally {
      settled.abort();
    }
  }

  close(reason = new Error('it was closed')): void {
    this.#ended.abort(reason);
    this.#child.kill('SIGKILL');
    if (this.#child.connected) this.#child.disconnect();
  }
}
