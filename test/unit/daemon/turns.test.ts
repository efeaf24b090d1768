import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Turns } from '../../../src/daemon/agent/turns.ts';
import { MINUTE, quietLog } from './readings.ts';

// Half an hour must pass here, so the clock and the Leases are stand-ins.
let now;
beforeEach(() => {
  now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterEach(() => void vi.restoreAllMocks());

function fleet(count, pauseMs) {
  const leases = new Map();
  let version = 0;
  const api = {
    namespace: 'bilge',
    get: async (path) => leases.get(path) ?? { metadata: { resourceVersion: '0' } },
    send: async (_method, path, body) =>
      leases.set(path, { ...body, metadata: { resourceVersion: String(++version) } }),
  };
  return (node) => {
    const turns = new Turns(api, { name: 'bilge', node, count, pauseMs }, quietLog);
    const stopping = new AbortController();
    const stop = () => (stopping.abort(), turns.close());
    return {
      stop,
      act: (hasChanged = true) =>
        turns.take(
          stopping.signal,
          async () => node,
          () => hasChanged,
        ),
    };
  };
}

test('no more nodes act than there are turns, and none twice in its pause', async () => {
  const agents = ['a', 'b', 'c'].map(fleet(2, MINUTE));
  const acted = [];
  for (const agent of [...agents, ...agents]) acted.push(await agent.act());
  expect(acted.filter(Boolean)).toEqual(['a', 'b']);
  await Promise.all(agents.map(({ stop }) => stop()));
});

test('a turn in which nothing changed is given back at once', async () => {
  const [first, second] = ['a', 'b'].map(fleet(1, MINUTE));
  await first.act(false);
  await first.stop();
  expect(await second.act()).toBe('b');
  await second.stop();
});

test('the pause outlives an agent that stops after it has acted', async () => {
  const [first, second] = ['a', 'b'].map(fleet(1, 30 * MINUTE));
  await first.act();
  await first.stop();
  const acted = [];
  for (now of [0, 30 * MINUTE, 32 * MINUTE]) acted.push(await second.act());
  expect(acted).toEqual([undefined, undefined, 'b']);
  await second.stop();
});
