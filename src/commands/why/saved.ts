// The ledgers in one snapshot or two, or in the demo.
import { InputError } from '../../core/errors.ts';
import type { Report } from '../../core/report.ts';
import { ledgerKey } from '../../evidence/accounts/account.ts';
import { ledgersIn } from '../../evidence/ledgers/index.ts';
import { withDependencies } from '../../evidence/source.ts';
import { damaged } from '../config/snapshot-file.ts';
import type { WhyFlags } from '../options.ts';
import { Dump } from '../saved/dump.ts';
import { readSaved, type SnapshotFile } from '../saved/files.ts';
import { openSnapshots } from '../saved/snapshots.ts';
import { ledgerSourcesFor, nearestOf, type Books } from './books.ts';
import { reportOfBooks } from './report.ts';

export async function reportOfSaved(flags: WhyFlags): Promise<Report> {
  const { from, resource, scope = 'all' } = flags;
  const { later, earlier } = openSnapshots(from ? await readSnapshots(from) : [await demo()]);
  const { name, snapshot } = later;
  const scopes = snapshot.origin.scopes.filter((each) => scope === 'all' || each === scope);
  const sources = ledgerSourcesFor(resource, scopes);
  if (!snapshot.sources.some((status) => sources.some((source) => source.name === status.name)))
    throw new InputError(
      `${name} holds no accounts of this; take a snapshot with this version of bilge, and without -n`,
    );
  const used = new Set(withDependencies(sources).map((source) => source.name));

  try {
    const { nearest, notes } = resource ? { notes: [] } : nearestOf(ledgersIn(snapshot, sources), snapshot);
    const books: Books = {
      snapshot: { ...snapshot, sources: snapshot.sources.filter((status) => used.has(status.name)) },
      earlier: earlier?.snapshot,
      sources,
      isShown: (ledger) => (nearest ? ledgerKey(ledger) === ledgerKey(nearest) : ledger.resource === resource),
      recording: from ? `the snapshot ${name}` : 'a one-node test cluster with real leaks planted in it',
      notes,
    };
    return reportOfBooks(books, flags);
  } catch (error) {
    throw damaged(name, 'its accounts are not as bilge saves them', error);
  }
}

async function demo(): Promise<SnapshotFile> {
  const { default: content } = await import('../demo-snapshot.json', { with: { type: 'json' } });
  return { name: 'the demo', content };
}

async function readSnapshots(paths: string[]): Promise<SnapshotFile[]> {
  const dump = new Dump();
  try {
    const { snapshots } = await readSaved(paths, dump);
    if (dump.shelves.size > 0) throw new InputError('what kubectl printed holds no accounts; give why a snapshot');
    return snapshots;
  } finally {
    dump.close();
  }
}
