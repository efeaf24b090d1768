import { h, type ComponentChildren } from 'preact';
import type { Limit } from '../../core/finding.ts';
import { describeObject } from '../../core/object.ts';
import { counted } from '../../core/prose.ts';
import type { Report } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { accountedAs, nounOf, titleOfLimit } from '../wording/limit-names.ts';
import { driverOf, formatOf, shareOf, wordLimit } from '../wording/limits.ts';
import { isSearching, sectionOf, type Section } from './lists.ts';
import { Folded, NodeName } from './parts.ts';
import { Plot } from './plot.ts';
import { clockTime, whenOf, type Standing } from './standing.ts';
import { addressOf, type View } from './view.ts';
import { WhyCommand } from './why-command.ts';

interface Props {
  standing: Standing;
  report: Report;
  view?: View;
}

/** The first screen's answer: what runs out first, when, and who is to blame. */
export function FirstLimit({ standing, report, view }: Props): ComponentChildren {
  const { limit, state, tone } = standing;
  const blame = blameOf(limit, report, view);
  const resource = accountedAs(limit);
  const isOfNode = limit.node !== undefined || resource === 'database';
  return h(
    'section',
    { id: 'first', class: `first ${tone}`, 'data-key': view && 'first' },
    h(
      'div',
      null,
      h('p', { class: 'eyebrow' }, state === 'full' ? 'Nearest to its limit' : 'Runs out first'),
      h('h2', null, h(Title, { limit, view })),
      h(When, { standing, report }),
      h('p', { class: 'blame' }, blame ?? 'Who is to blame is not known.'),
      h(Usage, { limit, report }),
    ),
    h(Plot, { limit, report }),
    view && !blame && resource && isOfNode && h(WhyCommand, { resource, node: limit.node, view }),
  );
}

export function limitsSection(all: Standing[], report: Report, view?: View): Section | undefined {
  return sectionOf({ list: 'limits', all, view, ...drawing(report, view) }, (cards, footer) => [
    h('h2', null, isSearching(view) ? 'Limits' : 'Other limits at risk'),
    h('ul', { class: 'gauges' }, cards),
    footer,
  ]);
}

export function healthySection(all: Standing[], report: Report, view?: View): Section | undefined {
  const [{ limit: fullest }] = all.length > 0 ? (all as [Standing]) : [{}];
  if (!fullest) return undefined;
  const summary = `${counted(all.length, 'healthy limit')}; the fullest is ${titleOfLimit(fullest)}, at ${percentOf(fullest)}`;
  return sectionOf({ list: 'healthy', all, view, ...drawing(report, view) }, (cards, footer) =>
    h(Folded, { summary, name: view && 'healthy' }, h('ul', { class: 'gauges' }, cards), footer),
  );
}

export function percentOf(limit: Limit): string {
  return `${Math.floor(shareOf(limit) * 100)}%`;
}

function drawing(report: Report, view?: View): Pick<Parameters<typeof sectionOf<Standing>>[0], 'draw' | 'namesOf'> {
  return {
    draw: (standing) => h(LimitCard, { standing, report, view }),
    namesOf: ({ limit }) => [titleOfLimit(limit), nounOf(limit), limit.name],
  };
}

function LimitCard({ standing, report, view }: Props): ComponentChildren {
  const { limit, state, tone } = standing;
  const blame = blameOf(limit, report, view, state === 'healthy');
  return h(
    'li',
    { class: tone },
    h('h3', null, h(Title, { limit, view })),
    h(When, { standing, report }),
    blame && h('p', null, blame),
    h(Plot, { limit, report }),
    h(Usage, { limit, report }),
  );
}

function Title({ limit, view }: { limit: Limit; view?: View }): ComponentChildren {
  const { node, namespace } = limit;
  return [
    plainText(nounOf(limit)),
    namespace !== undefined && ` in ${plainText(namespace)}`,
    node !== undefined && [' on ', h(NodeName, { node, view })],
  ];
}

function When({ standing, report }: Props): ComponentChildren {
  const { state, limit } = standing;
  const time = state === 'dated' && clockTime(limit.exhaustedAt ?? '', report);
  const when = whenOf(standing, report);
  return when && h('p', { class: 'outlook' }, when, time && [' ', h('time', null, `at ${time}`)]);
}

function Usage({ limit, report }: { limit: Limit; report: Report }): ComponentChildren {
  const format = formatOf(limit);
  const used = `${format(limit.used)} of ${format(limit.limit)} used (${percentOf(limit)})`;
  return [
    h('p', { class: 'usage' }, [used, wordLimit(limit, report).trend].filter(Boolean).join(', ')),
    limit.detail !== undefined && h('p', { class: 'small detail' }, plainText(limit.detail)),
  ];
}

/** The leak that drives it, or else whoever holds the most. A finding about the signal itself blames nobody. */
function blameOf(limit: Limit, report: Report, view?: View, isHealthy = false): ComponentChildren {
  const { topHolder, node } = limit;
  const driver = driverOf(limit, report);
  const named = (name: string, to: Partial<View>): ComponentChildren =>
    h('strong', null, view ? h('a', { href: addressOf(to) }, plainText(name)) : plainText(name));
  if (driver && driver.subject.kind !== 'Signal') {
    const name = named(describeObject(driver.subject), { search: driver.id, node: view?.node });
    return ['To blame: ', name, ' ', h('span', { class: 'small' }, plainText(driver.rule))];
  }
  if (topHolder === undefined) return undefined;
  const name = named(topHolder, { tab: 'why', node });
  return isHealthy ? ['Top holder: ', name] : ['To blame: ', name, ' ', h('span', { class: 'small' }, 'top holder')];
}
