import { expect, test, vi } from 'vitest';
import { Pacer, PARALLEL_DELETES } from '../../../src/engine/pace.ts';
import { Throttle, Throttled } from '../../../src/platform/kube/throttle.ts';

test('half as many steps run at once after a pause', async () => {
  const throttle = new Throttle(() => undefined);
  throttle.pause(60_000);
  const pacer = new Pacer(new AbortController().signal);
  const ends: (() => void)[] = [];
  for (let step = 0; step < PARALLEL_DELETES; step++)
    void pacer.repeat(throttle, () => new Promise<void>((end) => ends.push(end)));
  expect(ends).toHaveLength(PARALLEL_DELETES / 2);
  ends[0]!();
  await vi.waitUntil(() => ends.length === PARALLEL_DELETES / 2 + 1, 20_000);
});

test('a step begins again after a pause, and after no other error', async () => {
  const faults = [new Throttled(), new Error('broken')];
  const attempt = (): Promise<void> => (faults.length > 0 ? Promise.reject(faults.shift()) : Promise.resolve());
  const pacer = new Pacer(new AbortController().signal);
  await expect(pacer.repeat(new Throttle(() => undefined), attempt)).rejects.toThrow('broken');
});
