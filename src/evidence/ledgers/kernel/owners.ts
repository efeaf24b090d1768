// Puts processes down to their pods and units.
import { groupBy } from '../../../core/collections.ts';
import type { RuntimeState } from '../../node/node.ts';
import type { Detail, Entry, LedgerOwner, Use } from '../ledger.ts';
import type { Task } from './tasks.ts';

/** What one process has of a resource. */
export interface Share {
  task: Task;
  amount: number;
  parts?: Detail[];
}

const MOST_PARTS = 8;
const SHORT_ID = 12;

export class Owners {
  readonly #pods: Map<string, { namespace: string; name: string }>;
  readonly #containers: Map<string, { podUid: string; name: string }>;

  /** Without the runtime, a pod has only its UID and a container its id. */
  constructor({ sandboxes, containers }: RuntimeState = { sandboxes: [], containers: [] }) {
    this.#pods = new Map(sandboxes.map(({ podUid, namespace, name }) => [podUid, { namespace, name }]));
    const records = [...sandboxes.map((sandbox) => ({ ...sandbox, name: 'sandbox' })), ...containers];
    this.#containers = new Map(records.map((record) => [record.id, record]));
  }

  pod(uid: string): Extract<LedgerOwner, { kind: 'Pod' }> {
    return { kind: 'Pod', uid, ...this.#pods.get(uid) };
  }

  /** The pod of a container or a sandbox. */
  podOf(id = ''): LedgerOwner | undefined {
    const uid = this.#containers.get(id)?.podUid;
    return uid ? this.pod(uid) : undefined;
  }

  container(id?: string): string | undefined {
    return id === undefined ? undefined : (this.#containers.get(id)?.name ?? id.slice(0, SHORT_ID));
  }

  of({ pid, command, podUid, unit, isKernel }: Task): LedgerOwner {
    if (podUid !== undefined) return this.pod(podUid);
    if (isKernel) return { kind: 'Kernel', name: 'threads' };
    return unit === undefined ? { kind: 'Process', pid, command } : { kind: 'Unit', name: unit };
  }

  /** One entry for each container, unit, or process that is in neither. */
  entries(shares: Share[], use: Use = 'processes'): Entry[] {
    const held = shares.filter(({ amount }) => amount > 0);
    const groups = groupBy(held, ({ task }) => `${keyOf(this.of(task))} ${task.containerId ?? ''}`);
    return [...groups.values()].flatMap((group) => {
      const [first] = group;
      if (!first) return [];
      const [owner, amount] = [this.of(first.task), sumOf(group)];
      const parts = owner.kind === 'Process' ? first.parts : processParts(group, amount);
      return { owner, use, name: this.container(first.task.containerId), amount, parts };
    });
  }
}

/** It is one word, and so can name a ledger: `pod/shop/cart-0`, `unit/kubelet.service`, `process/412`. */
export function nameOf(owner: LedgerOwner): string {
  if (owner.kind === 'Pod') return `pod/${owner.name ? `${owner.namespace ?? ''}/${owner.name}` : owner.uid}`;
  return keyOf(owner);
}

export function keyOf(owner: LedgerOwner): string {
  switch (owner.kind) {
    case 'Pod':
      return `pod/${owner.uid}`;
    case 'Unit':
      return `unit/${owner.name}`;
    case 'Process':
      return `process/${owner.pid}`;
    default:
      return JSON.stringify(owner);
  }
}

export function sumOf(items: readonly { amount: number }[]): number {
  return items.reduce((sum, { amount }) => sum + amount, 0);
}

export function largest(parts: Detail[]): Detail[] {
  return parts
    .filter(({ amount }) => amount > 0)
    .sort((a, b) => b.amount - a.amount)
    .slice(0, MOST_PARTS);
}

/** Processes that share pages each count them all, so where theirs come to more than `whole`, all shrink alike. */
export function processParts(shares: Share[], whole: number): Detail[] {
  const scale = Math.min(1, whole / Math.max(1, sumOf(shares)));
  return largest(
    shares.map(({ task: { pid, command }, amount, parts }) => ({
      kind: 'Process',
      pid,
      command,
      amount: Math.floor(amount * scale),
      parts: scale === 1 ? parts : undefined,
    })),
  );
}

/** Pairs each answer with its process. One that has ended since has none. */
export function sharesOf(tasks: Task[], answers: { pid: number; amount: number; parts?: Detail[] }[]): Share[] {
  const byPid = new Map(tasks.map((task) => [task.pid, task]));
  return answers.flatMap(({ pid, amount, parts }) => {
    const task = byPid.get(pid);
    return task ? { task, amount, parts } : [];
  });
}
