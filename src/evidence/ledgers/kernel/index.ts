// The ledgers of what the kernel hands out. They come from /proc and the cgroups; the runtime and the API only add names.
import { nodePods, runtime } from '../../index.ts';
import { defineSource } from '../../source.ts';
import { LEDGER_TEXT } from '../ledger.ts';

export const memoryLedgers = defineSource({
  name: 'memory-ledgers',
  role: 'other',
  after: [runtime],
  text: LEDGER_TEXT,
  load: async () => (await import('./memory/read.ts')).readMemoryLedgers,
});

export const pidLedgers = defineSource({
  name: 'pid-ledgers',
  role: 'other',
  after: [runtime],
  text: LEDGER_TEXT,
  load: async () => (await import('./pids/read.ts')).readPidLedgers,
});

export const fileLedgers = defineSource({
  name: 'file-ledgers',
  role: 'other',
  after: [runtime],
  text: LEDGER_TEXT,
  load: async () => (await import('./files/read.ts')).readFileLedgers,
});

export const inotifyLedgers = defineSource({
  name: 'inotify-ledgers',
  role: 'other',
  after: [runtime],
  text: LEDGER_TEXT,
  load: async () => (await import('./inotify/read.ts')).readInotifyLedgers,
});

export const conntrackLedgers = defineSource({
  name: 'conntrack-ledgers',
  role: 'other',
  after: [runtime, nodePods],
  text: LEDGER_TEXT,
  load: async () => (await import('./conntrack/read.ts')).readConntrackLedgers,
});

export const mountLedgers = defineSource({
  name: 'mount-ledgers',
  role: 'other',
  after: [runtime],
  text: LEDGER_TEXT,
  load: async () => (await import('./mounts/read.ts')).readMountLedgers,
});
