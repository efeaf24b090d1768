import { ACCOUNT_STYLES } from './accounts.ts';

export const STYLESHEET = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --well: #eef0f4; --line: #d8dce3; --text: #1b2028; --quiet: #566070;
  --red: #bd2130; --amber: #935f00; --green: #187a41; --blue: #1b62bd;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #101318; --card: #191e26; --well: #262d38; --line: #323a47; --text: #e4e8ee; --quiet: #a0aab9;
    --red: #ff8585; --amber: #e8b54d; --green: #5bcb88; --blue: #7db4ff;
  }
}
.critical, .bad, .failed { --tone: var(--red); }
.warning, .caution, .skipped { --tone: var(--amber); }
.good, .done { --tone: var(--green); }
.info, .planned { --tone: var(--blue); }

* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 72rem; margin: 0 auto; padding: 1rem 1rem 3rem; }
h1 { margin: 0 0 .25rem; font-size: 1.5rem; line-height: 1.25; }
h1::first-letter, .outlook::first-letter, .sentence::first-letter { text-transform: uppercase; }
h2 { margin: 0 0 .5rem; font-size: 1.1rem; }
h2 > a[href*="history"] { margin-left: .5rem; font-size: .9rem; font-weight: 400; }
h3 { margin: 0; font-size: 1rem; }
summary h3 { display: inline; margin-right: .3rem; }
p, dl, dd { margin: 0; }
ul { margin: .25rem 0 0; padding-left: 1.1rem; }
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
summary { cursor: pointer; }
summary::marker, .quiet, .small, .eyebrow { color: var(--quiet); }
.small, .eyebrow { font-size: .85rem; }
.toned, .outlook { color: var(--tone, var(--quiet)); }
section { margin-top: 1.25rem; scroll-margin-top: 4rem; }
.empty { padding: 2rem 0; color: var(--quiet); text-align: center; }

header, .first, .finding, .gauges > li, .actions, .clean-ups, #healthy > .folded > summary {
  padding: .8rem 1.1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px;
}
header, .first, .finding { border-left: 5px solid var(--tone); }
header .folded > summary { width: fit-content; padding-top: .2rem; font-size: .85rem; }
.finding { margin-bottom: .5rem; }
.finding .badge { margin-right: .3rem; }
.finding > dl { margin-top: .5rem; padding-top: .4rem; border-top: 1px solid var(--line); }
.badge { padding: .15rem .45rem; border-radius: 4px; background: var(--tone); color: var(--card); font-size: .72rem; font-weight: 700; text-transform: uppercase; white-space: nowrap; print-color-adjust: exact; }
.folded > summary { color: var(--blue); }
.actions > .folded > summary { margin: .5rem 0; }
.folded > ul:not(.gauges) { max-height: 24rem; overflow-y: auto; }
.folded > .gauges { margin-top: .75rem; }

dl > div { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); padding: .2rem 0; }
dt { color: var(--quiet); font-weight: 600; }
[class] > dt { color: var(--tone); }
code { font: .87em/1.5 ui-monospace, monospace, monospace; }
:not(pre) > code { padding: .1em .3em; border-radius: 4px; background: var(--well); }
pre { margin: .25rem 0; padding: .45rem .7rem; border-radius: 6px; background: var(--well); overflow-x: auto; user-select: all; }
pre.sh { white-space: pre-wrap; }
.code { display: flex; gap: .4rem; align-items: start; margin: .25rem 0; }
.code pre { flex: 1; min-width: 0; margin: 0; }
.code span { display: inline-block; }
.copy { flex: none; min-width: 4.4rem; min-height: 2.3rem; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: var(--blue); font: inherit; font-size: .85rem; font-weight: 600; cursor: pointer; }
.copy:hover { border-color: var(--blue); }
.copy::before { content: 'Copy'; }
.copy[aria-label='Copied'] { color: var(--green); border-color: var(--green); }
.copy:not([aria-label='Copy'])::before { content: attr(aria-label); }
code + .copy { min-width: 0; min-height: 0; margin-left: .3em; padding: .1rem .4rem; font-size: .75rem; }

.first { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: .4rem 2rem; align-items: center; margin-top: .75rem; }
.first h2 { margin: 0; font-size: 1.5rem; line-height: 1.25; }
.first .outlook { font-size: 1.2rem; }
.first .blame { margin-bottom: .3rem; font-size: 1.05rem; }
.first .plot { height: 6.5rem; }
.first .why { grid-column: 1 / -1; }
.outlook { font-weight: 600; }
.outlook time { color: var(--quiet); font-size: .85rem; font-weight: 400; }
p > .small { display: inline-block; }
.usage { font-size: .9rem; }

.gauges { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)); gap: .75rem; margin: 0; padding: 0; list-style: none; }
#limits .gauges:has(> :only-child) { grid-template-columns: minmax(0, 1fr); }
.gauges.wide { grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)); }
.gauge { display: block; width: 100%; height: 10px; margin: .4rem 0; border-radius: 5px; background: var(--line); fill: var(--tone); }
.line { margin: .4rem 0 .7rem; }
.line .gauge { height: 6px; margin: .15rem 0; }
figure { margin: .3rem 0 1.5rem; }
figcaption { color: var(--quiet); font-size: .75rem; }
.plot { display: block; width: 100%; height: 4.5rem; margin-top: 2px; border-bottom: 1px solid var(--line); }
.plot, .plot svg { overflow: visible; }
.plot polyline { fill: none; stroke: var(--tone); stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.plot .area { fill: var(--tone); opacity: .14; }
.plot .forecast { stroke-dasharray: 5 4; }
.plot .ceiling, .plot .now { stroke: var(--quiet); stroke-width: 1; }
.plot .now, .plot .due { stroke-width: 1; stroke-dasharray: 1 3; }
.plot text { fill: var(--quiet); font-size: .75rem; }
.plot circle, .plot .when { fill: var(--tone); font-weight: 700; }

.totals { margin-bottom: .5rem; }
.clean-ups { padding-block: 0; }
.clean-up > summary { padding: .6rem 0; }
.clean-up + .clean-up, .steps > li { border-top: 1px solid var(--line); }
.clean-up > summary > p, .clean-up > p, .steps { margin-left: 1.05rem; }
.steps { max-height: 28rem; margin-block: .4rem .6rem; padding: 0; list-style: none; overflow-y: auto; }
.steps > li { padding: .35rem 0; }

table { width: 100%; border-spacing: 0; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
th, td { padding: .4rem .8rem; text-align: left; vertical-align: baseline; }
th { color: var(--quiet); font-size: .87em; }
td { border-top: 1px solid var(--line); }
td:not(:last-child) { overflow-wrap: normal; }
th, time { white-space: nowrap; }
.nearest { display: flex; gap: .6rem; align-items: baseline; }
.nearest .gauge { flex: none; width: 4.5rem; margin: 0; }
.pager { display: flex; justify-content: center; }
.pager > * { padding: .65rem; }
.off { color: var(--quiet); opacity: .5; }

.bar { position: sticky; top: 0; z-index: 1; background: var(--card); border-bottom: 1px solid var(--line); }
.bar form { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: center; max-width: 72rem; margin: 0 auto; padding: 0 1rem; }
.trail { max-width: 40%; overflow: hidden; font-weight: 700; text-overflow: ellipsis; white-space: nowrap; }
.bar nav { display: flex; margin-right: auto; }
.bar nav a { padding: .75rem .7rem .6rem; border-bottom: 3px solid transparent; color: var(--quiet); text-decoration: none; white-space: nowrap; }
.bar nav a:hover, .bar nav [aria-current] { border-color: var(--blue); color: var(--text); }
.bar input { flex: 0 1 16rem; min-width: 0; padding: .3rem .6rem; border: 1px solid var(--line); border-radius: 6px; background: var(--page); color: inherit; font: inherit; font-size: 16px; }
.bar:has(#lost:not([hidden])) ~ #content header.good { --tone: var(--line); }
.alert { padding: .45rem 1rem; background: var(--tone); color: var(--card); font-weight: 600; text-align: center; }
${ACCOUNT_STYLES}
@media (max-width: 48rem) {
  thead, td:empty { display: none; }
  tr { display: flex; flex-wrap: wrap; gap: .1rem .7rem; padding: .5rem .8rem; }
  tr + tr { border-top: 1px solid var(--line); }
  td, td:not(:last-child) { padding: 0; border: 0; overflow-wrap: anywhere; }
  td:last-child { flex: 1 0 100%; }
  /* The first row scrolls away. The tabs, the search and any alert stay. */
  .bar { top: -2rem; }
  .bar form { display: grid; grid-template: 2rem auto / auto minmax(0, 1fr); gap: 0 .5rem; padding: 0 .6rem; align-items: end; }
  .trail { grid-area: 1 / 1 / 2 / 3; max-width: calc(100% - 9.5rem); }
  #live { grid-area: 1 / 1 / 2 / 3; justify-self: end; white-space: nowrap; }
  .bar nav { grid-area: 2 / 1; }
  .bar nav a { padding-inline: .5rem; }
  .bar input { grid-area: 2 / 2; align-self: center; width: 100%; }
}
@media (max-width: 36rem) {
  main { padding: .5rem .5rem 2rem; }
  header, .first, .finding, .gauges > li, .actions, .account, #healthy > .folded > summary { padding: .6rem .75rem; }
  .clean-ups { padding-inline: .75rem; }
  h1, .first h2 { font-size: 1.15rem; }
  .first .detail { display: none; }
  .held b, .held i { min-width: 0; margin: 0; }
  .bar nav a { font-size: .95rem; }
  .first { margin-top: .5rem; }
  .first .outlook, .first .blame { font-size: 1rem; }
  .first .plot { height: 3.5rem; }
  .copy { min-height: 2.75rem; }
  dl > div { display: block; }
}
`;
