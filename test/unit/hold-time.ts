import { onTestFinished, vi } from 'vitest';

/**
 * For the length of the test these clocks and timers move only when told to, and by one interval at each look of
 * `vi.waitFor`. So a process that is starved for a while misses no deadline.
 */
export function holdTime(...toFake): void {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => void vi.useRealTimers());
}
