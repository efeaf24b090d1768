import { REST, type Account, type Holding } from '../../core/account.ts';
import type { Report } from '../../core/report.ts';
import { nameHolder } from '../../evidence/accounts/blame.ts';
import { blamedLimits, isShort } from '../wording/accounts.ts';
import type { Gauge, Labels, Sample } from './exposition.ts';

const MOST_HOLDERS = 10;

export function accountGauges(report: Report): Gauge[] {
  const blamed = blamedLimits(report).map((limit) => ({
    labels: { limit: limit.name, node: limit.node, holder: limit.topHolder, short: String(isShort(limit, report)) },
    value: 1,
  }));
  // A daemon's series last, and its holders come and go with pods.
  const accounts = report.command === 'why' ? (report.accounts ?? []) : [];
  const inBytes = accounts.filter(({ unit }) => unit === 'bytes');
  const inObjects = accounts.filter(({ unit }) => unit !== 'bytes');
  return [
    {
      name: 'bilge_limit_top_holder',
      help: 'Who holds the most, or adds the most, of a limit that is short or forecast to run out. Always 1.',
      samples: blamed,
    },
    ...gaugesIn('bytes', inBytes),
    ...gaugesIn('objects', inObjects),
  ];
}

function gaugesIn(unit: string, accounts: Account[]): Gauge[] {
  const labelsOf = ({ resource, node, name, unit: counted }: Account): Labels => ({ resource, node, name, counted });
  const each = (valueOf: (account: Account) => number): Sample[] =>
    accounts.map((account) => ({ labels: labelsOf(account), value: valueOf(account) }));
  const eachHolder = (valueOf: (holder: Holding) => number | undefined): Sample[] =>
    accounts.flatMap((account) =>
      account.holders
        .filter(({ subject }) => subject.kind !== REST.kind)
        .slice(0, MOST_HOLDERS)
        .map((holder) => ({ labels: { ...labelsOf(account), holder: nameHolder(holder) }, value: valueOf(holder) })),
    );
  const gauge = (name: string, help: string, samples: Sample[]): Gauge => ({
    name: `bilge_${name.replace('UNIT', unit)}`,
    help: `${help}, in ${unit}.`,
    samples,
  });
  return [
    gauge(
      'account_used_UNIT',
      'How much of a resource is used',
      each(({ used }) => used),
    ),
    gauge(
      'account_limit_UNIT',
      'The limit of a resource',
      each(({ limit }) => limit),
    ),
    gauge(
      'account_unaccounted_UNIT',
      'What is used and has no known holder',
      each(({ unaccounted }) => unaccounted),
    ),
    gauge(
      'holder_UNIT',
      'What each of the top holders has',
      eachHolder(({ amount }) => amount),
    ),
    gauge(
      'holder_growth_UNIT_per_second',
      'What each of the top holders adds in a second',
      eachHolder(({ perHour }) => perHour && perHour / 3600),
    ),
  ];
}
