// The child process that makes every call which may block on a filesystem. It does one at a time.
import { codeOf, messageOf } from '../../model/errors.ts';
import { enterNode } from './enter-node.ts';
import { libcCall } from './libc.ts';
import type { NodeEntry } from './node-entry.ts';
import { readOperations } from './read-operations.ts';
import type { Reply, Request } from './worker-process.ts';
import { writeOperations } from './write-operations.ts';

const PR_SET_PDEATHSIG = 1;
const SIGKILL = 9;

const operations: Record<string, (...values: never[]) => unknown> = { ...readOperations, ...writeOperations };

function answer({ name, values }: Request): Reply {
  try {
    const operation = operations[name];
    if (!operation) throw new Error(`there is no operation named ${name}`);
    return { result: operation(...(values as never[])) };
  } catch (error) {
    return { error: { message: messageOf(error), code: codeOf(error) } };
  }
}

try {
  // A blocked worker would not notice that bilge was killed, and would go on holding the mount.
  libcCall('prctl', 'int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)')(
    PR_SET_PDEATHSIG,
    SIGKILL,
    0,
    0,
    0,
  );
} catch {
  // Without koffi, reading still works.
}

// One that could not enter the node takes no request: it would answer for the container.
try {
  const [, , entry] = process.argv;
  if (entry !== undefined) enterNode(JSON.parse(entry) as NodeEntry);
  process.on('message', (request: Request) => process.send?.(answer(request)));
  process.send?.({ result: 'ready' } satisfies Reply);
} catch (error) {
  process.on('message', () => undefined);
  process.send?.({ error: { message: messageOf(error) } } satisfies Reply);
}
