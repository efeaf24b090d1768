// Accounts as icicles. A page has no script, so each level is a `details` that holds the picture of its own parts.
import { h, type ComponentChildren } from 'preact';
import { REST, type Account, type Holding } from '../../core/account.ts';
import type { Report } from '../../core/report.ts';
import { describeHolder, describePart, folded, formatIn } from '../../evidence/accounts/blame.ts';
import { totalOf } from '../../evidence/accounts/holders.ts';
import { plainText } from '../plain-text.ts';
import { describeFurtherAccounts, growthOf, headOf, percentOf } from '../wording/accounts.ts';
import { describeTime, JSON_HAS_ALL } from '../wording/findings.ts';
import type { View } from './view.ts';
import { WhyCommand } from './why-command.ts';

interface Level {
  account: Account;
  holders: Holding[];
  parent?: Holding;
  /** Made of numbers alone. Each holder's adds its own. */
  id: string;
  /** Unset at the top, where each holder has its own. */
  hue?: number;
}

const MOST = { accounts: 20, holders: 20, parts: 10, rows: 3, depth: 6 };
const ROW_HEIGHT = 28;
const HUES = 6;
/** In percent of the width: narrower than these, a block is not drawn, or not labelled. */
const [THINNEST, THINNEST_LABELLED] = [0.3, 6];

export const ACCOUNT_STYLES = `
.account { margin-bottom: .75rem; padding: .9rem 1.1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.account h3 { display: block; margin: 0; }
.hue0 { --hue: #3f6fb5; } .hue1 { --hue: #a85a1a; } .hue2 { --hue: #2c7d62; } .hue3 { --hue: #8b55a8; } .hue4 { --hue: #b0465f; } .hue5 { --hue: #287a8c; }
.hueless { --hue: #69717e; }
.icicle { display: block; width: 100%; margin: .6rem 0; font-size: 12px; }
.icicle rect { fill: var(--hue); stroke: var(--card); stroke-width: 2; }
.icicle a:hover rect { opacity: .8; }
.icicle text { fill: #fff; }
.holders { margin: 0; padding: 0; list-style: none; }
.holders li { border-top: 1px solid var(--line); }
.holders summary, .holders li > .held { padding: .3rem 0; }
.holders li > .held { display: block; padding-left: 1.05rem; }
.holders .inside { margin: 0 0 .5rem .3rem; padding-left: .7rem; border-left: 3px solid var(--hue); scroll-margin-top: 7rem; }
.held b { display: inline-block; min-width: 5rem; font-variant-numeric: tabular-nums; text-align: right; }
.held i { display: inline-block; min-width: 2.9rem; margin-right: .5rem; color: var(--quiet); font-style: normal; text-align: right; }
.held em { margin-left: .5rem; color: var(--amber); font-style: normal; font-weight: 600; white-space: nowrap; }
`;

export function Accounts({ report, view }: { report: Report; view?: View }): ComponentChildren {
  const { accounts = [] } = report;
  if (accounts.length === 0) return undefined;
  const further = accounts.length - MOST.accounts;
  return h(
    'section',
    { id: 'accounts', 'data-key': view && 'accounts' },
    !view && h('h2', null, 'Who holds what'),
    accounts
      .slice(0, MOST.accounts)
      .map((account, index) => h(AccountCard, { account, report, view, id: `held-${index}` })),
    further > 0 && h('p', { class: 'pager quiet' }, describeFurtherAccounts(further) + JSON_HAS_ALL),
  );
}

function AccountCard(props: { account: Account; report: Report; view?: View; id: string }): ComponentChildren {
  const { account, report, view, id } = props;
  const { title, usage, detail, isNear } = headOf(account, report);
  const { unaccounted: amount, countedAt } = account;
  const holders = [...folded(account.holders, MOST.holders), { subject: REST, what: 'not accounted for', amount }];
  const small = [detail, countedAt && `counted at ${describeTime(countedAt)}`].filter(Boolean).join('; ');
  return h(
    'article',
    { class: 'account' },
    h('h3', null, plainText(title)),
    h('p', { class: isNear ? 'bad toned' : undefined }, plainText(usage)),
    small !== '' && h('p', { class: 'quiet' }, plainText(small)),
    h(Holders, { account, holders, id }),
    view && h(WhyCommand, { resource: account.resource, node: account.node, view }),
  );
}

function Holders(level: Level): ComponentChildren {
  const blocks = blocksOf(level, 0, 100, 0);
  const height = ROW_HEIGHT * Math.max(0, ...blocks.map(({ row }) => row + 1));
  return [
    h(
      'svg',
      { class: 'icicle', height, 'aria-hidden': true },
      blocks.map(({ block }) => block),
    ),
    h(
      'ul',
      { class: 'holders' },
      level.holders.map((holder, index) => h(Holder, { level, holder, index })),
    ),
  ];
}

function Holder({ level, holder, index }: { level: Level; holder: Holding; index: number }): ComponentChildren {
  const { account } = level;
  const { amount, perHour, command, bound } = holder;
  const inner = levelBeneath(level, holder, index);
  const growth = growthOf(account, perHour);
  const line = h(
    'span',
    { class: 'held' },
    h('b', null, formatIn(account, amount)),
    ' ',
    h('i', null, percentOf(amount, account.used)),
    ' ',
    labelOf(level, holder),
    growth && [' ', h('em', null, growth)],
  );
  const advice =
    command === undefined
      ? bound !== undefined && bound !== level.parent?.bound && h('p', null, `To bound it: ${plainText(bound)}`)
      : command !== level.parent?.command && h('pre', { class: 'sh' }, h('code', null, plainText(command)));
  if (inner.holders.length === 0 && !advice) return h('li', null, line);
  // A browser opens every `details` that the target of a link lies in.
  const inside = h('div', { class: 'inside', id: inner.id }, advice, inner.holders.length > 0 && h(Holders, inner));
  return h('li', { class: hueOf(holder, inner) }, h('details', null, h('summary', null, line), inside));
}

function levelBeneath({ account, id, hue }: Level, parent: Holding, index: number): Level {
  const holders = id.split('-').length <= MOST.depth ? folded(parent.parts ?? [], MOST.parts) : [];
  return { account, holders, parent, id: `${id}-${index}`, hue: hue ?? index % HUES };
}

function hueOf({ subject }: Holding, { hue = 0 }: Level): string {
  return subject.kind === REST.kind ? 'hueless' : `hue${hue}`;
}

function labelOf({ parent }: Level, holder: Holding): string {
  return plainText(parent ? describePart(holder, parent) : describeHolder(holder));
}

/** `left` and `width` are in percent of the picture. */
function blocksOf(level: Level, left: number, width: number, row: number): { row: number; block: ComponentChildren }[] {
  const whole = totalOf(level.holders.filter(({ amount }) => amount > 0));
  let x = left;
  return level.holders.flatMap((holder, index) => {
    const [from, share] = [x, whole > 0 ? (width * Math.max(0, holder.amount)) / whole : 0];
    x += share;
    if (share < THINNEST) return [];
    const inner = levelBeneath(level, holder, index);
    const label = labelOf(level, holder);
    const place = { x: `${from.toFixed(2)}%`, y: row * ROW_HEIGHT, width: `${share.toFixed(2)}%`, height: ROW_HEIGHT };
    // An inner picture clips its label.
    const picture = h(
      'svg',
      { ...place, class: hueOf(holder, inner) },
      h('title', null, `${label}: ${formatIn(level.account, holder.amount)}`),
      h('rect', { width: '100%', height: '100%' }),
      share >= THINNEST_LABELLED && h('text', { x: 6, y: 18 }, label),
    );
    const target = inner.holders.length > 0 ? inner.id : level.parent && level.id;
    const block = target ? h('a', { href: `#${target}`, tabindex: -1 }, picture) : picture;
    return [{ row, block }, ...(row + 1 < MOST.rows ? blocksOf(inner, from, share, row + 1) : [])];
  });
}
