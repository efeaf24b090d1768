// The child process that walks filesystems. It lives for one reading, so its low priority is no other call's.
import { callNumber, libcCall } from '../../../platform/linux/libc.ts';
import { serveCalls } from '../../../platform/workers/serve.ts';
import { Walker, type Order, type Progress } from './walker.ts';

const IOPRIO_WHO_PROCESS = 1;
/** The lowest of the best-effort class. The idle class gets nothing of a disk that a runaway writer keeps busy. */
const LOWEST_BEST_EFFORT = (2 << 13) | 7;

const setIoPriority = libcCall('ioprio_set', 'long syscall(long, long, long, long)');
const walker = new Walker();

serveCalls({ walk: (order: Order): Progress => walker.walk(order) }, () => {
  setIoPriority(callNumber('ioprio_set'), IOPRIO_WHO_PROCESS, 0, LOWEST_BEST_EFFORT);
  process.title = 'bilge-disk';
  return Promise.resolve();
});
