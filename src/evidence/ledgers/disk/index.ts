import { kubelet } from '../../index.ts';
import { defineSource } from '../../source.ts';
import { LEDGER_TEXT } from '../ledger.ts';

/** It asks the runtime by itself: a full disk is often why that has stopped, and the walk must not wait long for it. */
export const diskLedgers = defineSource({
  name: 'disk-ledgers',
  role: 'other',
  after: [kubelet],
  text: LEDGER_TEXT,
  load: async () => (await import('./read.ts')).readDiskLedgers,
});
