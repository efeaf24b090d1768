import { getEventListeners } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Sightings } from '../../../../src/platform/host.ts';
import { WorkerPool } from '../../../../src/platform/workers/pool.ts';
import { StuckCalls } from '../../../../src/platform/workers/stuck-calls.ts';
import { mount } from '../../evidence/fixture-node.ts';
import { holdTime } from '../../hold-time.ts';
import { scratchFolder } from '../../scratch-folder.ts';

/** A real worker blocks only on a hung mount, which takes the lab. */
const STAND_IN = `process.on('message', ({ id, name }) => {
  if (name === 'hold') require('node:fs').openSync('/dev/null');
  if (name !== 'hang') process.send({ id, result: process.pid });
});
process.send({ id: 0, result: 'ready' });`;

function leanWorkers() {
  const script = `${scratchFolder()}/worker.cjs`;
  writeFileSync(script, STAND_IN);
  const workers = new WorkerPool(true, script);
  onTestFinished(() => workers.close());
  const { signal } = new AbortController();
  const caller =
    (options) =>
    (name, ...values) =>
      workers.call({ name, values }, options);
  return { workers, signal, call: caller({ signal }), briefly: caller({ signal, deadlineMs: 50 }) };
}

describe('lean workers', () => {
  it('share one child, which outlasts a reading unless it holds something, and leave nothing on the signal', async () => {
    holdTime('setTimeout', 'clearTimeout');
    const { workers, signal, call } = leanWorkers();
    const pids = new Set(await Promise.all(Array.from({ length: 50 }, () => call('pid'))));
    expect(pids.size).toBe(1);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    workers.rest();
    expect(pids.has(await call('hold'))).toBe(true);
    workers.rest();
    await vi.waitFor(() => expect(existsSync(`/proc/${[...pids][0]}`)).toBe(false), 30_000);
    expect(pids.has(await call('pid'))).toBe(false);
  });

  it('take the calls that can wait last, in the order in which they came', async () => {
    holdTime('setTimeout', 'clearTimeout');
    const { workers, signal } = leanWorkers();
    const order = [];
    const ask = (name, canWait) => workers.call({ name, values: [] }, { signal, canWait }).then(() => order.push(name));
    await Promise.all([ask('first', true), ask('walk', true), ask('count', true), ask('urgent', false)]);
    expect(order).toEqual(['first', 'urgent', 'walk', 'count']);
  });

  it('start one more child for all that wait behind a blocked call', async () => {
    holdTime('setTimeout', 'clearTimeout');
    const { workers, call } = leanWorkers();
    await call('pid');
    const giveUp = new AbortController();
    const blocked = workers.call({ name: 'hang', values: [] }, { signal: giveUp.signal, deadlineMs: 600_000 });
    const waiting = Promise.all([call('pid'), call('pid'), call('pid')]);
    vi.advanceTimersByTime(2000);
    expect(new Set(await waiting).size).toBe(1);
    giveUp.abort(new Error('enough'));
    await expect(blocked).rejects.toThrow('enough');
  });

  it('keep off a local path that missed its deadline until the review after its child has died', async () => {
    const { workers, call, briefly } = leanWorkers();
    const [hung, queued] = await Promise.allSettled([briefly('hang', '/slow'), call('pid', '/slow/inside')]);
    expect(hung.reason.message).toMatch('/slow did not answer within');
    expect(queued.reason.message).toMatch('/slow did not answer earlier');
    await vi.waitFor(() => workers.stuck.review().then(() => call('pid', '/slow/inside')), 30_000);
  });
});

describe('a stuck call', () => {
  const request = { name: 'listFolder', values: ['/mnt/nfs/a'] };
  const nfs = mount('/mnt/nfs', { id: 7, type: 'nfs4' });
  function unkillable() {
    const child = { pid: 77, hasEnded: false };
    return { child, end: () => (child.hasEnded = true) };
  }

  it.each([
    ['has gone', (mounts) => mounts.pop()],
    ['has been mounted again', (mounts) => (mounts[0] = { ...nfs, id: 8 })],
    ['has answered a probe', (_, stuck) => stuck.answered(nfs.device)],
  ])('is not repeated until its mount %s', async (_, change) => {
    const mounts = [nfs];
    const stuck = new StuckCalls(async () => mounts);
    const { child, end } = unkillable();
    await stuck.missed('/mnt/nfs/a', child);
    end();
    await stuck.review();
    expect(stuck.whyNot(request)).toMatch('did not answer earlier');
    change(mounts, stuck);
    await stuck.review();
    expect(stuck.whyNot(request)).toBeUndefined();
  });

  it.each([request, { name: 'findUsers', values: [[]] }])(
    'is not repeated while its child lives: $name',
    async (call) => {
      const stuck = new StuckCalls(async () => []);
      const { child, end } = unkillable();
      stuck.killed(call, child);
      await stuck.review();
      expect(stuck.whyNot(call, true)).toMatch(`has still not answered process ${child.pid}`);
      end();
      expect(stuck.whyNot(call, true)).toBeUndefined();
    },
  );
});

it('keeps a sighting for as long as each reading renews it', () => {
  const sightings = new Sightings();
  sightings.since('steady', 1);
  sightings.since('passing', 1);
  sightings.dropUnrenewed();
  sightings.since('steady', 2);
  sightings.dropUnrenewed();
  expect([sightings.since('steady', 3), sightings.since('passing', 3)]).toEqual([1, 3]);
});
