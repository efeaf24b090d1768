// One worker, as its parent sees it.
import { fork, type ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { nodeEntry } from './node-entry.ts';
import { procLink, procList } from './processes.ts';

export interface Request {
  name: string;
  values: unknown[];
}

export type Reply = { result: unknown } | { error: { message: string; code?: string } };

const START_DEADLINE_MS = 60_000;
const DYING_MS = 500;
/** A worker makes short-lived garbage, does one thing at a time, and gains little from the optimizing compilers. */
const LEAN_FLAGS = ['--max-semi-space-size=1', '--v8-pool-size=1', '--optimize-for-size', '--max-opt=1'];

export function forkWorker(script: string, isLean: boolean): ChildProcess {
  const entry = nodeEntry();
  // It gets no working directory or pipe of ours to hold on to, and its own group, so that Ctrl-C cannot cut a step.
  const child = fork(script, entry ? [JSON.stringify(entry)] : [], {
    cwd: '/',
    stdio: 'ignore',
    detached: true,
    execArgv: isLean ? LEAN_FLAGS : [],
    serialization: 'advanced',
  });
  // A failure to start or to send is reported to whoever waits for the reply.
  child.on('error', () => undefined);
  return child;
}

export async function untilReady(child: ChildProcess, signal: AbortSignal): Promise<void> {
  const greeting = await replyOf(child, START_DEADLINE_MS, signal);
  if (!greeting) throw new Error('a child process did not start in time');
  if ('result' in greeting) return;
  dismiss(child);
  throw new Error(greeting.error.message);
}

/** Undefined at the deadline. Unless it replied, the child has been killed. */
export async function replyOf(
  child: ChildProcess,
  deadlineMs: number,
  caller: AbortSignal,
): Promise<Reply | undefined> {
  let reply: Reply | undefined;
  // Plain listeners: giving up `once` or `sleep` makes an error with its stack, which costs more than most calls.
  let stopWaiting = (): void => undefined;
  try {
    caller.throwIfAborted();
    reply = await new Promise<Reply | undefined>((resolve, reject) => {
      const onEnd = (): void => reject(new Error('a child process ended before it answered'));
      const timer = setTimeout(resolve, deadlineMs, undefined);
      child.on('message', resolve).on('error', reject).on('exit', onEnd);
      caller.addEventListener('abort', onEnd);
      stopWaiting = (): void => {
        clearTimeout(timer);
        child.off('message', resolve).off('error', reject).off('exit', onEnd);
        caller.removeEventListener('abort', onEnd);
      };
    });
    return reply;
  } catch (error) {
    caller.throwIfAborted();
    throw error;
  } finally {
    stopWaiting();
    if (!reply) await kill(child);
  }
}

export function dismiss(child: ChildProcess): void {
  child.kill('SIGKILL');
  if (child.connected) child.disconnect();
  child.unref();
}

/** What a call could leave it holding: a descriptor, a folder, or a pod's network. */
export function holdingsOf({ pid }: ChildProcess): string {
  return pid === undefined ? '' : [...procList(pid, 'fd'), procLink(pid, 'cwd'), procLink(pid, 'ns/net')].join();
}

export function hasEnded(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

/** Until it has died, a blocked child holds the mount that it waits on. Some waits cannot be killed, so this is brief. */
async function kill(child: ChildProcess): Promise<void> {
  dismiss(child);
  for (let waited = 0; waited < DYING_MS && !hasEnded(child); waited += 10) await sleep(10);
}
