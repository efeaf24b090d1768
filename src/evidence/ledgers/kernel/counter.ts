import { codeOf, messageOf } from '../../../core/errors.ts';
import type { Reader } from '../../../platform/host.ts';
import { Absent, type ReadContext } from '../../source.ts';
import type { Entry, Ledger } from '../ledger.ts';
import type { Task } from './tasks.ts';
import type { KernelLedgerOperations, SlicedOperations } from './worker.ts';

export type Totals = Omit<Ledger, 'entries'>;
export type CountContext = Pick<ReadContext, 'host' | 'signal' | 'note' | 'ledgers'>;

type ItemOf<Name extends keyof SlicedOperations> = Parameters<SlicedOperations[Name]>[0][number];
type ResultOf<Name extends keyof SlicedOperations> = NonNullable<ReturnType<SlicedOperations[Name]>[number]>;

/** A ledger whose entries are counted only if it is asked for. */
export interface Draft {
  totals: Totals;
  entries: () => Promise<Entry[]> | Entry[];
}

const SLICE_MS = 200;
const SLICE_ITEMS = 512;
/** One process may have a million descriptors. */
const STUCK_MS = 15_000;
const MOST_STUCK = 3;
const MOST_NEARER = 3;
const WORTH_SHOWING = 0.1;
/** A lower limit is a daemon's way to confine itself, and it is meant to be reached. */
export const LOWEST_LIMIT = 32;

/** One reading of a resource. It asks the worker in short slices, so that it can stop at any time with what it has. */
export class Counter {
  readonly read: Reader<KernelLedgerOperations>;
  isPartial = false;
  readonly #context: CountContext;
  readonly #endsAt: number;
  #failures = 0;

  constructor(context: CountContext) {
    if (process.platform !== 'linux') throw new Absent('this machine does not run Linux');
    if (process.geteuid?.() !== 0)
      throw Object.assign(new Error("only root sees other users' processes"), { code: 'EACCES' });
    this.#context = context;
    this.#endsAt = performance.now() + (context.ledgers?.budgetMs ?? Infinity);
    this.read = context.host.reader<KernelLedgerOperations>({
      signal: context.signal,
      deadlineMs: STUCK_MS,
      canWait: true,
    });
  }

  get msLeft(): number {
    return this.#context.signal.aborted ? 0 : Math.max(0, this.#endsAt - performance.now());
  }

  /** Undefined, and the count is partial, if it fails or the time is up. */
  async attempt<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    try {
      if (this.msLeft > 0) return await call();
    } catch (error) {
      // Without koffi some calls fail at once, and the others are still worth making.
      if (codeOf(error) !== 'NO_KOFFI') this.#failures += 1;
      if (!this.#context.signal.aborted) this.#context.note(messageOf(error), error);
    }
    this.isPartial = true;
    return undefined;
  }

  /** The answers of those that gave one. A slice that fails is tried item by item, so one stuck process hides no other. */
  async each<Name extends keyof SlicedOperations>(name: Name, items: ItemOf<Name>[]): Promise<ResultOf<Name>[]> {
    const read = this.read as (name: Name, items: unknown[], ms: number) => Promise<(ResultOf<Name> | undefined)[]>;
    const results: ResultOf<Name>[] = [];
    let [next, singlyUntil] = [0, 0];
    while (next < items.length && this.msLeft > 0 && this.#failures < MOST_STUCK) {
      const slice = items.slice(next, next + (next < singlyUntil ? 1 : SLICE_ITEMS));
      const call = (): ReturnType<typeof read> => read(name, slice, Math.min(SLICE_MS, this.msLeft));
      const answers = slice.length === 1 ? ((await this.attempt(call)) ?? [undefined]) : await call().catch(() => []);
      if (answers.length === 0) singlyUntil = next + slice.length;
      for (const answer of answers) if (answer !== undefined) results.push(answer);
      next += answers.length;
    }
    this.isPartial ||= next < items.length;
    return results;
  }

  /** The node's processes, or those given. */
  async tasks(pids?: number[]): Promise<Task[]> {
    return this.each('describeTasks', pids ?? (await this.attempt(() => this.read('listTasks')))?.pids ?? []);
  }

  /** A number in /proc/sys, by its path in there. */
  async setting(name: string): Promise<number> {
    const value = parseInt((await this.read('readText', `/proc/sys/${name}`)) ?? '', 10);
    if (Number.isNaN(value)) throw new Error(`/proc/sys/${name} gives no number`);
    return value;
  }

  /** Returns a function from a UID to the node's name for it, or failing that its number. */
  async userNames(): Promise<(uid: number) => string> {
    const passwd = (await this.read('readText', '/etc/passwd').catch(() => undefined)) ?? '';
    const users = [...passwd.matchAll(/^([\w.-]+):[^:\n]*:(\d+):/gm)].reverse();
    const names = new Map(users.map(([, name = '', uid]) => [Number(uid), name]));
    return (uid) => (uid === 0 ? 'root' : (names.get(uid) ?? String(uid)));
  }

  /** The ledgers that were wished for: all of `always`, and of `others` the few that are nearer their limits. */
  async ledgers(always: Draft[], others: Draft[] = []): Promise<Ledger[]> {
    const { only = () => true, totalsOnly } = this.#context.ledgers ?? {};
    const floor = Math.max(0, ...always.map(shareOf));
    const nearer = nearestFirst(others.filter((draft) => shareOf(draft) > floor && only(draft.totals)))
      .slice(0, MOST_NEARER)
      .filter((draft, place) => place === 0 || shareOf(draft) >= WORTH_SHOWING);
    const ledgers: Ledger[] = [];
    for (const { totals, entries } of [...always.filter(({ totals }) => only(totals)), ...nearer])
      ledgers.push({ ...totals, entries: totalsOnly ? [] : (await entries()).filter(({ amount }) => amount > 0) });
    return ledgers.map((ledger) => (this.isPartial ? { ...ledger, isPartial: true } : ledger));
  }
}

function shareOf({ totals: { used, limit } }: Draft): number {
  return limit > 0 ? used / limit : 1;
}

export function nearestFirst(drafts: Draft[]): Draft[] {
  return drafts.toSorted((a, b) => shareOf(b) - shareOf(a));
}
