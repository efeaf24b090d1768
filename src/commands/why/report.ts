// Turns the ledgers that were read into the report, with a command for each holder that bilge can reclaim.
import type { Account } from '../../core/account.ts';
import type { Report } from '../../core/report.ts';
import { shellCommand } from '../../core/shell.ts';
import { accountOf, ledgerKey, measures } from '../../evidence/accounts/account.ts';
import { nearnessOf } from '../../evidence/accounts/blame.ts';
import { totalOf, type Lead } from '../../evidence/accounts/holders.ts';
import { podFinder } from '../../evidence/accounts/workloads.ts';
import { CLUSTER_LEDGERS, ledgersIn } from '../../evidence/ledgers/index.ts';
import type { Ledger } from '../../evidence/ledgers/ledger.ts';
import { formatTarget, isInBytes } from '../../evidence/pressure/threshold.ts';
import type { Snapshot } from '../../evidence/snapshot.ts';
import { rules } from '../../leaks/index.ts';
import { buildReport, nodeOf } from '../../report/build.ts';
import type { WhyFlags } from '../options.ts';
import { carriedFlags } from '../publish.ts';
import type { Books } from './books.ts';

const MiB = 2 ** 20;

export function reportOfBooks(books: Books, flags: WhyFlags): Report {
  const { snapshot, earlier, sources, isShown, recording, stopped } = books;
  const { parts, origin, takenAt: at } = snapshot;
  const carried = flags.caller?.order.carriedFlags ?? carriedFlags({ ...flags, scope: undefined }, origin.context);
  const find = podFinder(...(earlier ? [earlier.parts] : []), parts);
  const before = new Map(
    earlier && ledgersIn(earlier, sources).map((ledger) => [ledgerKey(ledger), { at: earlier.takenAt, ledger }]),
  );
  const accounts = ledgersIn(snapshot, sources)
    .filter(isShown)
    .map((ledger) => {
      // From afar, the commands of a node's rules would have to name it.
      const lead = ledger.node === undefined ? leadOf(ledger, snapshot, carried) : undefined;
      return accountOf({ at, ledger }, before.get(ledgerKey(ledger)), { node: nodeOf(snapshot), parts, find, lead });
    })
    .sort(byUrgency);

  const isSummary = sources.some((source) => source === CLUSTER_LEDGERS.summary);
  const notes = [...(isSummary ? summaryNote(accounts, flags, origin.context) : []), ...books.notes];
  const assessment = { snapshot, findings: [], excluded: [], limits: [], spared: [], rules: [] };
  return { ...buildReport(assessment, { command: 'why', flags: carried, recording, notes, stopped }), accounts };
}

/** What runs out first, and then the nearest to its limit. */
function byUrgency(a: Account, b: Account): number {
  const time = (account: Account): number =>
    nearnessOf(account) >= 1 ? 0 : Date.parse(account.exhaustedAt ?? '') || Number.MAX_SAFE_INTEGER;
  return time(a) - time(b) || nearnessOf(b) - nearnessOf(a);
}

/** Each command prints a plan or a finding, since only a rule can tell whether a holder is a leak. */
function leadOf(ledger: Ledger, { parts }: Snapshot, flags: string[]): Lead {
  const imagefs = parts.signals?.find((one) => one.signal.startsWith('imagefs.') && measures(one, ledger));
  return ({ use }, pod, all) => {
    if (use === 'unused-image' && imagefs) {
      const step = isInBytes(imagefs.signal) ? MiB : 1;
      const quantity = Math.max(step, Math.floor((imagefs.available + totalOf(all)) / step) * step);
      return shellCommand('bilge', 'relieve', ...flags, '--target', formatTarget({ ...imagefs, amount: { quantity } }));
    }
    const rule = rules.find(
      ({ explains }) =>
        explains?.uses.includes(use) && (explains.of?.some((state) => state === (pod?.state ?? 'no pod')) ?? true),
    );
    return rule && shellCommand('bilge', rule.actions.length > 0 ? 'reclaim' : 'scan', ...flags, '--rule', rule.id);
  };
}

function summaryNote([first]: Account[], flags: WhyFlags, context: string | undefined): string[] {
  if (first?.node === undefined) return [];
  const note =
    "Only the API was read, so this is what the kubelet's summary knows: no folder, no process, and little outside pods.";
  if (flags.node !== undefined) return [note];
  const onNode = carriedFlags({ ...flags, scope: undefined, node: first.node }, context);
  return [`${note} For all of it: \`${shellCommand('bilge', 'why', first.resource, ...onNode)}\``];
}
