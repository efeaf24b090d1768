import { expect, it, vi } from 'vitest';
import { diagnose, howToAsk } from '../../../../src/leaks/pod-mounts/unresponsive/diagnose.ts';

it.each([
  ['in the reading that waited for it', { reading: 0, consistent: true }, 'not'],
  ['in the next reading', { reading: 1 }, 'briefly'],
  ['before acting', { reading: 1, consistent: true }, 'fully'],
  ['ten readings on', { reading: 10 }, 'fully'],
  ['while the probe waits for it', { reading: 10, probe: 9, waiters: [{ pid: 9, device: '0:50' }] }, 'not'],
  ['while the probe waits for who knows what', { reading: 10, probe: 9 }, 'not'],
  ['while the probe waits for another', { reading: 1, probe: 9, waiters: [{ pid: 9, device: '0:51' }] }, 'briefly'],
])('asks a silent filesystem again %s', (_, { probe, ...state }, how) => {
  const miss = { state: 'silent', askedIn: 0, awaitedIn: 0, lingerer: () => probe };
  expect(howToAsk(miss, '0:50', { consistent: false, waiters: [], ...state })).toBe(how);
});

it('says until when it may wait, before the probe answers', async () => {
  const advance = vi.fn();
  const mounts = [{ id: 1, path: '/a', device: '0:50', type: 'ceph' }];
  let stop;
  const host = { reading: 0, probe: vi.fn(() => new Promise((_, reject) => (stop = reject))) };
  const startedAt = performance.now();
  const diagnosis = diagnose(mounts, [], { host, advance });
  await vi.waitUntil(() => stop, 20_000);
  const [[[{ deadlineMs }]]] = host.probe.mock.calls;
  const [[{ until }]] = advance.mock.calls;
  expect(until - deadlineMs).toBeGreaterThanOrEqual(startedAt - 1);
  expect(until - deadlineMs).toBeLessThanOrEqual(performance.now());
  stop(new Error('stopped'));
  await expect(diagnosis).rejects.toThrow('stopped');
});

it('names the mounts of an answering filesystem that the probe did not get to', async () => {
  const mounts = ['/a', '/b'].map((path, id) => ({ id, path, device: '0:50', type: 'ceph' }));
  const notes = [];
  const host = {
    reading: 0,
    workers: { answered() {} },
    probe: async () => ({ answers: new Map([['/a', 'ok']]) }),
  };
  expect(await diagnose(mounts, [], { host, note: (text) => notes.push(text) })).toEqual([]);
  expect(notes).toEqual([expect.stringContaining('/b')]);
});
