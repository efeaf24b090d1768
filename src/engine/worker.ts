// The child process that makes every call which may block on one of the node's filesystems. It does one at a time.
import { deletedFileOperations } from '../evidence/deleted-files/worker.ts';
import { diskOperations } from '../evidence/ledgers/disk/worker.ts';
import { kernelLedgerOperations } from '../evidence/ledgers/kernel/worker.ts';
import { usageOperations } from '../evidence/pressure/worker.ts';
import { leakOperations } from '../leaks/workers.ts';
import { readOperations } from '../platform/linux/read-operations.ts';
import { writeOperations } from '../platform/linux/write-operations.ts';
import { serveCalls } from '../platform/workers/serve.ts';
import { teardownOperations } from '../teardown/worker.ts';

serveCalls({
  ...readOperations,
  ...writeOperations,
  ...deletedFileOperations,
  ...diskOperations,
  ...usageOperations,
  ...kernelLedgerOperations,
  ...leakOperations,
  ...teardownOperations,
});
