import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { changesNode, NodeLock } from '../../../src/engine/lock.ts';
import { holdTime } from '../hold-time.ts';
import { scratchFolder } from '../scratch-folder.ts';

const NEVER = new AbortController().signal;

function runs() {
  const path = join(scratchFolder(), 'bilge', 'lock');
  const waitedFor: string[] = [];
  const run = (name: string, options = {}) => {
    const onWait = (holder) => waitedFor.push(holder);
    const lock = new NodeLock({ name, path, waitMs: 0, readAt: performance.now(), onWait, ...options });
    onTestFinished(() => lock.release());
    return lock;
  };
  return { path, waitedFor, run };
}

it('gives up on a live holder after a bounded wait, and names it', async () => {
  const { run, waitedFor } = runs();
  const [first, second] = [run('first'), run('second', { waitMs: 2000 })];
  expect(await first.take(NEVER)).toBe(false);
  await second.take(NEVER);
  expect(waitedFor).toEqual([`first (PID ${process.pid})`]);
  expect(second.denied.reason.message).toBe(
    `first (PID ${process.pid}) is still acting on this node after 2s; wait for it, or end it`,
  );
  expect(first.whyLost()).toBeUndefined();
});

it('has the node read again if another run came and went since the reading began, and only then', async () => {
  const { run, path } = runs();
  const [first, second] = [run('first'), run('second')];
  await first.take(NEVER);
  first.release();
  expect(await second.take(NEVER)).toBe(true);
  second.release();
  utimesSync(path, 1, 1);
  expect(await run('third').take(NEVER)).toBe(false);
});

it('is not taken from a holder whose sign of life was only late', async () => {
  holdTime('performance', 'setInterval', 'clearInterval');
  const { run, path } = runs();
  const [first, second] = [run('first'), run('second')];
  await first.take(NEVER);
  utimesSync(path, 1, 1);
  let hasEnded = false;
  void second.take(NEVER).then(() => (hasEnded = true));
  await vi.waitUntil(() => hasEnded, 20_000);
  expect([second.denied.aborted, first.whyLost()]).toEqual([true, undefined]);
});

it("a plan's own eviction needs the lock, and an undo in the cluster does not", () => {
  const needs = (action, undoes) => changesNode({ steps: [{ action }], purpose: 'a', undoes }, () => true);
  expect([needs('evict-pod'), needs('resume-cronjob', 'id')]).toEqual([true, false]);
});

it('is needed only for a permitted step that changes the node', () => {
  const needs = (action, risk) => changesNode({ intents: [{ action, risk }] }, (step) => step.risk === 'safe');
  expect([needs('unmount', 'safe'), needs('detach-mount', 'disruptive'), needs('delete-job', 'safe')]).toEqual([
    true,
    false,
    false,
  ]);
});
