// A child's side of its conversation with bilge.
import { codeOf, messageOf } from '../../core/errors.ts';
import { libcCall } from '../linux/libc.ts';
import { enterNode } from '../linux/node-entry.ts';
import { GREETING, type NodeEntry, type Numbered, type Operations, type Reply, type Request } from './protocol.ts';

const PR_SET_PDEATHSIG = 1;
const SIGKILL = 9;

/** `prepare` runs once the process has entered the node, if it was told to. */
export function serveCalls(operations: Operations, prepare?: (entry?: NodeEntry) => Promise<void>): void {
  // No stack is sent, and a walk of /proc meets an error for each process that ends or has no such entry.
  Error.stackTraceLimit = 0;
  dieWithParent();
  void answer(GREETING, async () => {
    const [, , argument] = process.argv;
    const entry = argument === undefined ? undefined : (JSON.parse(argument) as NodeEntry);
    if (entry) enterNode(entry);
    await prepare?.(entry);
    // One that could not enter the node takes no request: it would answer for the container.
    process.on('message', ({ id, name, values }: Numbered<Request>) => {
      void answer(id, () => {
        const operation = operations[name];
        if (!operation) throw new Error(`there is no operation named ${name}`);
        return operation(...(values as never[]));
      });
    });
  });
}

async function answer(id: number, work: () => unknown): Promise<void> {
  let reply: Reply;
  try {
    reply = { result: await work() };
  } catch (error) {
    reply = { error: { message: messageOf(error), code: codeOf(error) } };
  }
  process.send?.({ ...reply, id } satisfies Numbered<Reply>);
}

function dieWithParent(): void {
  // Exiting would wait for a blocked thread.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  // With its first thread blocked, it would not notice that bilge was killed, and would go on holding the mount.
  const prctl = libcCall('prctl', 'int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)');
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  } catch {
    // Without koffi, reading still works.
  }
}
