import { formatDuration } from '../../core/duration.ts';
import { readMounts } from '../linux/mount-table.ts';
import { nodeEntry } from '../linux/node-entry.ts';
import { procLink, procList } from '../linux/processes.ts';
import { builtProgram, Child } from './child.ts';
import { LEAN_HEAP } from './heap.ts';
import { resultOf, type NodeEntry, type Reply, type Request } from './protocol.ts';
import { takeSpareWorker } from './spare.ts';
import { pathOf, StuckCalls } from './stuck-calls.ts';

export interface CallOptions {
  signal: AbortSignal;
  deadlineMs?: number;
  /** Go ahead on a path that did not answer before. Only for calls that ask nothing of its filesystem. */
  evenIfStuck?: boolean;
  /** A long call that no other source waits for. Others go first, and this runs while the servers answer them. */
  canWait?: boolean;
}

const DEFAULT_DEADLINE_MS = 10_000;
/**
 * Starting a child costs as much as hundreds of small calls, so another starts only when the queue stands still: for
 * somewhat longer than a start takes, and once there are three, for longer still. A walk is worth a second at once.
 */
const QUICK = {
  childrenForWalks: 2,
  standstillMs: (children: number): number => (children < 3 ? 100 : 250),
  nodeFlags: [] as string[],
};
const LEAN = {
  childrenForWalks: 1,
  standstillMs: () => 2000,
  nodeFlags: LEAN_HEAP,
};
/** A heap that one large reading has grown is given back in the end. */
const MOST_READINGS = 60;

/** The children that make the calls which may block on the node's filesystems, each one call at a time. */
export class WorkerPool {
  readonly stuck = new StuckCalls(readMounts);
  readonly #program: string;
  readonly #pace: typeof QUICK;
  readonly #idle: Child[] = [];
  readonly #all = new Set<Child>();
  /** Each caller, and whether it can wait. */
  readonly #queue = new Map<(child?: Child) => void, boolean>();
  readonly #records = new WeakMap<Child, { entry?: NodeEntry; holdings: string; readings: number }>();
  #starting = 0;
  #standstill?: NodeJS.Timeout;

  constructor(isLean: boolean, program = builtProgram('worker')) {
    this.#program = program;
    this.#pace = isLean ? LEAN : QUICK;
  }

  async call(request: Request, options: CallOptions): Promise<unknown> {
    const { signal, deadlineMs = DEFAULT_DEADLINE_MS, evenIfStuck, canWait = false } = options;
    const check = (): void => {
      signal.throwIfAborted();
      const refusal = this.stuck.whyNot(request, evenIfStuck);
      if (refusal !== undefined) throw new Error(refusal);
    };
    check();
    const child = await this.#take(signal, canWait);
    try {
      // While it waited in the queue, it may have been given up, or its path found to be stuck.
      check();
    } catch (error) {
      this.#free(child);
      throw error;
    }

    let reply: Reply | undefined;
    try {
      reply = await child.call(request, deadlineMs, signal);
    } finally {
      if (reply) this.#free(child);
      else {
        this.stuck.killed(request, child);
        this.#dismiss(child);
        this.#watchQueue();
      }
    }
    if (reply) return resultOf(reply);
    const path = pathOf(request);
    if (path !== undefined) await this.stuck.missed(path, child);
    throw new Error(`${path ?? request.name} did not answer within ${formatDuration(deadlineMs)}`);
  }

  /**
   * Between readings. Starting a child costs a third of a reading, so one is kept, if it holds nothing: no descriptor
   * that it did not start with, such as an inotify watch, and no mount namespace that could otherwise end.
   */
  rest(): void {
    const kept = this.#idle.find((child) => this.#mayStay(child));
    for (const child of this.#idle.splice(0)) {
      if (child === kept) this.#idle.push(child);
      else this.#dismiss(child);
    }
  }

  close(): void {
    for (const child of this.#all) this.#dismiss(child);
  }

  #mayStay(child: Child): boolean {
    const record = this.#records.get(child);
    if (!record || ++record.readings >= MOST_READINGS) return false;
    return (record.entry?.pid ?? 1) === 1 && holdingsOf(child) === record.holdings;
  }

  #dismiss(child: Child): void {
    this.#all.delete(child);
    child.dismiss();
  }

  async #take(signal: AbortSignal, canWait: boolean): Promise<Child> {
    const mounts = nodeEntry()?.mounts;
    for (let child = this.#idle.pop(); child; child = this.#idle.pop()) {
      if (child.takesCalls && this.#records.get(child)?.entry?.mounts === mounts) return child;
      this.#dismiss(child);
    }
    const freed =
      this.#all.size < (canWait ? this.#pace.childrenForWalks : 1) ? undefined : await this.#nextFreed(canWait);
    if (freed) return freed;
    this.#starting += 1;
    try {
      signal.throwIfAborted();
      const entry = nodeEntry();
      const spare = entry ? undefined : takeSpareWorker();
      const child = spare ?? new Child(this.#program, { entry, nodeFlags: this.#pace.nodeFlags });
      this.#all.add(child);
      await child.ready(signal).catch((error: unknown) => {
        this.#dismiss(child);
        throw error;
      });
      this.#records.set(child, { entry, holdings: holdingsOf(child), readings: 0 });
      return child;
    } finally {
      this.#starting -= 1;
      this.#watchQueue();
    }
  }

  /** Undefined when it is this caller's turn to start one. */
  #nextFreed(canWait: boolean): Promise<Child | undefined> {
    return new Promise((resolve) => {
      const hand = (child?: Child): void => {
        this.#queue.delete(hand);
        resolve(child);
      };
      this.#queue.set(hand, canWait);
      if (this.#queue.size === 1) this.#watchQueue();
    });
  }

  #free(child: Child): void {
    const waiting = this.#firstInLine();
    if (waiting) waiting(child);
    else this.#idle.push(child);
    this.#watchQueue();
  }

  #firstInLine(): ((child?: Child) => void) | undefined {
    for (const [hand, canWait] of this.#queue) if (!canWait) return hand;
    const [first] = this.#queue.keys();
    return first;
  }

  #watchQueue(): void {
    clearTimeout(this.#standstill);
    const first = this.#firstInLine();
    if (!first || this.#starting > 0) return;
    this.#standstill = setTimeout(first, this.#all.size === 0 ? 0 : this.#pace.standstillMs(this.#all.size));
  }
}

/** What a call could leave it holding: a descriptor, a folder, or a pod's network. */
function holdingsOf({ pid }: Child): string {
  return pid === undefined ? '' : [...procList(pid, 'fd'), procLink(pid, 'cwd'), procLink(pid, 'ns/net')].join();
}
