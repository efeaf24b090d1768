// The ledgers that need only the API.
import { defineSource } from '../../source.ts';
import { LEDGER_TEXT } from '../ledger.ts';

export const databaseLedgers = defineSource({
  name: 'database-ledgers',
  role: 'other',
  text: LEDGER_TEXT,
  load: async () => (await import('./database.ts')).readDatabaseLedgers,
});

export const summaryLedgers = defineSource({
  name: 'summary-ledgers',
  role: 'other',
  text: LEDGER_TEXT,
  load: async () => (await import('./read-summaries.ts')).readSummaryLedgers,
});
