import { follow } from './kube/abort.ts';

const SETTLED = new Error('the work has ended');

/** Gives `work` a signal that aborts with any of the leaders, and when the work has ended. It leaves nothing on them. */
export async function withLinkedSignal<Result>(
  leaders: (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const linked = new AbortController();
  const links = leaders.map((leader) => follow(leader, linked));
  try {
    return await work(linked.signal);
  } finally {
    for (const unlink of links) unlink();
    linked.abort(SETTLED);
  }
}
