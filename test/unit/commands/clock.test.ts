import { expect, it } from 'vitest';
import { RelayedApi } from '../../../src/commands/remote/serve.ts';
import { clockOf } from '../../../src/commands/session.ts';
import { ServerClock } from '../../../src/platform/kube/server-clock.ts';
import { holdTime } from '../hold-time.ts';

const HOUR = 3_600_000;

function against(date: string | undefined) {
  const server = new ServerClock();
  server.setFromHeader(date, performance.now());
  return clockOf({ serverTime: () => server.latest() });
}

it.each([
  ['agrees', () => new Date().toUTCString()],
  ['is not given', () => undefined],
  ['cannot be read', () => 'soon'],
])("keeps this machine's time when the server's %s", (_, date) => {
  holdTime('Date', 'performance');
  const clock = against(date());
  const before = Date.now();
  expect(clock.now()).toBeGreaterThanOrEqual(before);
  expect(clock.notes()).toEqual([]);
});

it("goes by the server's time under --node, where the operator's machine passes it on", async () => {
  const serverTime = Date.now() - 5 * HOUR;
  const api = new RelayedApi(
    { server: 'https://127.0.0.1', namespace: 'default' },
    ({ id }) => api.receive({ type: 'answer', id, serverTime }),
    new AbortController().signal,
  );
  await api.get('/api/v1/nodes/node-1');
  const clock = clockOf(api);
  expect(clock.now()).toBeLessThan(serverTime + HOUR);
  expect(clock.notes()).toEqual([expect.stringContaining("5h ahead of the API server's")]);
});
