import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { campaign, type Term } from '../../../src/daemon/controller/election.ts';
import { Lease } from '../../../src/daemon/write-lease.ts';
import { untilAborted } from '../../../src/platform/abort.ts';
import { ApiError, type KubeApi } from '../../../src/platform/kube/api.ts';
import { holdTime } from '../hold-time.ts';

const log = { debug() {}, info() {}, warn() {}, error() {} };
const { signal } = new AbortController();
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

/** One Lease, with the API server's optimistic concurrency. */
function server(spec?: object) {
  const state = { stored: spec && { metadata: { resourceVersion: '0' }, spec }, version: 0, unreachableFor: '' };
  const party = (holder: string, durationMs = 15_000) => {
    const reach = async ({ signal }) => {
      signal.throwIfAborted();
      if (state.unreachableFor === holder) await untilAborted(new Promise(() => undefined), signal);
    };
    const api = {
      get: (_, options) => reach(options).then(() => state.stored),
      async send(_method, _path, { metadata, spec }, options) {
        await reach(options);
        if (metadata.resourceVersion !== state.stored?.metadata.resourceVersion) throw new ApiError('conflict', 409);
        state.stored = { metadata: { resourceVersion: String(++state.version) }, spec };
      },
    };
    return new Lease(api as unknown as KubeApi, { namespace: 'bilge', name: 'turn', holder, durationMs });
  };
  return { state, party };
}

describe('a Lease', () => {
  beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
  afterEach(() => void vi.useRealTimers());

  test.each([undefined, {}])('goes to one of those that race for it (before: %j)', async (spec) => {
    const { party, state } = server(spec);
    expect(await Promise.all(['a', 'b', 'c'].map((name) => party(name).tryAcquire(signal)))).toEqual([
      true,
      false,
      false,
    ]);
    expect(state.stored?.spec).toMatchObject({ holderIdentity: 'a', leaseDurationSeconds: 15, leaseTransitions: 0 });
  });

  test("expires by the holder's duration since it was seen to change, whatever its dates say", async () => {
    const { party } = server({
      holderIdentity: 'a',
      leaseDurationSeconds: 60,
      renewTime: '2001-01-01T00:00:00.000000Z',
    });
    const [a, b] = [party('a', 60_000), party('b')];
    expect(await b.tryAcquire(signal)).toBe(false);
    vi.advanceTimersByTime(59_000);
    expect(await b.tryAcquire(signal)).toBe(false);
    expect(await a.tryAcquire(signal)).toBe(true);
    vi.advanceTimersByTime(2000);
    expect(await b.tryAcquire(signal)).toBe(false);
    vi.advanceTimersByTime(45_000);
    expect([a.isHeld(), await b.tryAcquire(signal)]).toEqual([false, false]);
    vi.advanceTimersByTime(15_000);
    expect([await b.tryAcquire(signal), await a.tryAcquire(signal)]).toEqual([true, false]);
  });

  test('is free at once when its holder, and no other, releases it', async () => {
    const { party } = server();
    const [a, b] = [party('a'), party('b')];
    await a.tryAcquire(signal);
    await b.release();
    expect(await b.tryAcquire(signal)).toBe(false);
    await a.release();
    expect([a.isHeld(), await b.tryAcquire(signal)]).toEqual([false, true]);
  });

  test('is not freed by being deleted', async () => {
    const { party, state } = server({ holderIdentity: 'a' });
    const b = party('b');
    await b.tryAcquire(signal);
    state.stored = undefined;
    expect(await b.tryAcquire(signal)).toBe(false);
    vi.advanceTimersByTime(15_000);
    expect(await b.tryAcquire(signal)).toBe(true);
  });
});

describe('an election', () => {
  function candidate(lease: Lease, lead: (term: Term) => Promise<void>) {
    const stop = new AbortController();
    return { stop, done: campaign(lease, { stop: stop.signal, signal, retryMs: 10, log }, lead) };
  }
  const aborted = (signal: AbortSignal) =>
    untilAborted(new Promise<void>(() => undefined), signal).catch(() => undefined);

  test('abandons the step of a leader that is cut off, before another leads', async () => {
    holdTime('performance', 'setTimeout', 'clearTimeout');
    const { party, state } = server();
    const story: string[] = [];
    const lead = (name: string) => (term: Term) => {
      story.push(`${name} leads`);
      term.signal.addEventListener('abort', () => story.push(`${name} abandons`));
      state.unreachableFor = 'a';
      return aborted(term.stop);
    };
    const both = ['a', 'b'].map((name) => candidate(party(name, 1000), lead(name)));
    await until(() => expect(story.slice(0, 3)).toEqual(['a leads', 'a abandons', 'b leads']));
    state.unreachableFor = '';
    for (const { stop } of both) stop.abort();
    await Promise.all(both.map(({ done }) => done));
  });

  test('renews while a stopping leader finishes its step, and then frees the Lease', async () => {
    holdTime('performance', 'setTimeout', 'clearTimeout');
    const { party, state } = server();
    let wasAbandoned: boolean | undefined;
    const a = candidate(party('a', 6000), async (term) => {
      a.stop.abort();
      await until(() => expect(state.version).toBeGreaterThan(1));
      wasAbandoned = term.signal.aborted;
    });
    await a.done;
    expect(wasAbandoned).toBe(false);
    expect(state.stored?.spec).toMatchObject({ holderIdentity: '' });
  });
});
