import { kernelLedgerOperations } from '../../../../../src/evidence/ledgers/kernel/worker.ts';
import { readOperations } from '../../../../../src/platform/linux/read-operations.ts';

export const IS_ROOT = process.platform === 'linux' && process.geteuid() === 0;

export const task = (pid, more = {}) => ({
  pid,
  command: 'app',
  parentPid: 1,
  threads: 1,
  realUid: 0,
  pidCgroup: '/',
  anonBytes: 0,
  sharedBytes: 0,
  pageTableBytes: 0,
  ...more,
});

/** The worker's calls run in this process, but for those in `answers`. `tasks` and `files` stand in for the node's. */
export function countContext({ tasks, files = {}, ledgers, signal = new AbortController().signal, ...answers }) {
  const calls = {
    ...readOperations,
    ...kernelLedgerOperations,
    readText: (path) => (path in files ? files[path] : readOperations.readText(path)),
    ...(tasks && {
      listTasks: () => ({ pids: tasks.map(({ pid }) => pid), seesAll: true }),
      describeTasks: (pids) => pids.map((pid) => tasks.find((each) => each.pid === pid)),
    }),
    ...answers,
  };
  const notes = [];
  const read = async (name, ...values) => (signal.throwIfAborted(), calls[name](...values));
  return { host: { reader: () => read }, signal, ledgers, notes, note: (detail) => notes.push(detail) };
}

/** Each entry's amount, by "OWNER USE NAME". */
export const amountsOf = ({ entries }) =>
  Object.fromEntries(
    entries.map(({ owner, use, name, amount }) => [
      [owner.name ?? owner.uid ?? owner.path ?? owner.pid, use, name].filter(Boolean).join(' '),
      amount,
    ]),
  );
