import { h, type ComponentChildren } from 'preact';
import { formatDuration } from '../../core/duration.ts';
import type { Report } from '../../core/report.ts';
import { Overview } from '../../report/html/overview.ts';
import { hashSource, POLICY, renderPage } from '../../report/html/page.ts';
import { addressOf, TABS, type View } from '../../report/html/view.ts';
import { WhyView } from '../../report/html/why.ts';
import { plainText } from '../../report/plain-text.ts';
import { describeTime } from '../../report/wording/findings.ts';
import type { FeedState } from './feed.ts';
import { SCRIPT } from './script.ts';

export const LIVE_POLICY = `${POLICY}; script-src ${hashSource(SCRIPT)}; connect-src 'self'; form-action 'self'; frame-ancestors 'none'`;

const TAB_NAMES = { overview: 'Overview', why: 'Why', history: 'History' };

/** On one node's page, `fleet` has the others. */
export function renderLivePage(state: FeedState<Report>, view: View, cluster: string, fleet?: Report): string {
  const { reading: report, problem, intervalMs } = state;
  const { tab = 'overview', node } = view;
  const isOutdated = problem !== undefined || state.isCatchingUp;
  const live = report && !isOutdated && `Live: read every ${formatDuration(intervalMs)}`;
  const tabs = TABS.map((each) =>
    h(
      'a',
      { href: addressOf({ tab: each, node }), 'aria-current': each === tab ? 'page' : undefined },
      TAB_NAMES[each],
    ),
  );
  const bar = h(
    'div',
    { class: 'bar' },
    h(
      'form',
      { role: 'search', action: './' },
      h(
        'span',
        { class: 'trail' },
        h('a', { href: addressOf({ tab }) }, `bilge · ${plainText(cluster)}`),
        node !== undefined && ` / ${node}`,
      ),
      h('nav', { 'aria-label': 'Pages' }, tabs),
      h('span', { id: 'live', class: 'small' }, live),
      tab !== 'overview' && h('input', { type: 'hidden', name: 'page', value: tab }),
      node !== undefined && h('input', { type: 'hidden', name: 'node', value: node }),
      h('input', {
        id: 'search',
        type: 'search',
        name: 'q',
        value: view.search,
        placeholder: 'Search',
        'aria-label': 'Search',
        autocomplete: 'off',
        autocapitalize: 'off',
        spellcheck: false,
      }),
    ),
    h(
      'p',
      { id: 'lost', class: 'alert bad', role: 'alert', hidden: true },
      'bilge ui cannot be reached, so this page is no longer live. Is it still running?',
    ),
    h('div', { id: 'alerts', role: 'status' }, alertOf(state)),
  );
  const content =
    report && (tab === 'why' ? h(WhyView, { report, view }) : h(Overview, { report, view, isOutdated, fleet }));
  return renderPage(['bilge', cluster, node, tab === 'overview' ? undefined : tab], undefined, [
    bar,
    h('div', { id: 'content' }, content),
    h('script', { type: 'module', dangerouslySetInnerHTML: { __html: SCRIPT } }),
  ]);
}

function alertOf({ reading: report, problem, isCatchingUp }: FeedState<Report>): ComponentChildren {
  const age = report ? ` What is shown was read at ${describeTime(report.observedAt)}.` : '';
  if (problem !== undefined)
    return h('p', { class: 'alert bad' }, plainText(`The cluster cannot be read: ${problem}.${age}`));
  return (!report || isCatchingUp) && h('p', { class: 'alert info' }, `Reading the cluster…${age}`);
}
