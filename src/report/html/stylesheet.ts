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
main { max-width: 72rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; }
h1 { margin: 0 0 .75rem; font-size: 1.5rem; line-height: 1.25; }
h1::first-letter { text-transform: uppercase; }
h2 { margin: 1.75rem 0 .6rem; font-size: 1.1rem; }
h3 { display: inline; margin: 0 .4rem; font-size: 1rem; }
p, dl, dd { margin: 0; }
ul { margin: .25rem 0 0; padding-left: 1.1rem; }
summary { cursor: pointer; }
summary::marker, .quiet { color: var(--quiet); }

header, .finding, .gauges > li, .actions { padding: .9rem 1.1rem; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
header { border-top: 4px solid var(--tone); }
.finding { margin-bottom: .75rem; border-left: 4px solid var(--tone); }
.finding > p { margin: .6rem 0; }
.badge { padding: .15rem .45rem; border-radius: 4px; background: var(--tone); color: var(--card); font-size: .72rem; font-weight: 700; text-transform: uppercase; print-color-adjust: exact; }

dl > div { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); padding: .2rem 0; }
dt { color: var(--quiet); font-weight: 600; }
[class] > dt { color: var(--tone); }
code { font: .87em/1.5 ui-monospace, monospace, monospace; }
:not(pre) > code { padding: .1em .3em; border-radius: 4px; background: var(--well); }
pre { margin: .25rem 0; padding: .45rem .7rem; border-radius: 6px; background: var(--well); overflow-x: auto; user-select: all; }
pre.sh { white-space: pre-wrap; }

.gauges { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)); gap: .75rem; margin: 0; padding: 0; list-style: none; }
.gauge { display: block; width: 100%; height: 10px; margin: .4rem 0; border-radius: 5px; background: var(--line); fill: var(--tone); }
.folded > summary { color: var(--blue); }
section > .folded > summary, .actions > .folded > summary { margin: .5rem 0; }
.folded > ul:not(.gauges) { max-height: 24rem; overflow-y: auto; }

a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
.toned, .outlook { color: var(--tone, var(--quiet)); }
.outlook { font-weight: 600; }
.outlook::first-letter { text-transform: uppercase; }
.gauges .quiet { font-size: .87em; }
figure { margin: .3rem 0 .4rem; }
.axis { display: flex; justify-content: space-between; color: var(--quiet); font-size: .75rem; }
.plot { display: block; width: 100%; height: 5rem; margin: 2px 0; overflow: visible; border-bottom: 1px solid var(--line); }
.plot polyline { fill: none; stroke: var(--tone); stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.plot .area { fill: var(--tone); opacity: .14; }
.plot .forecast { stroke-dasharray: 5 4; }
.plot .ceiling { stroke: var(--quiet); stroke-width: 1; }
.plot .now { stroke: var(--quiet); stroke-width: 1; stroke-dasharray: 1 3; }

table { width: 100%; border-spacing: 0; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
th, td { padding: .4rem .8rem; text-align: left; vertical-align: baseline; }
th { color: var(--quiet); font-size: .87em; }
td { border-top: 1px solid var(--line); }
td:not(:last-child) { overflow-wrap: normal; }
td .badge, time { white-space: nowrap; }
.nearest { display: flex; gap: .6rem; align-items: baseline; }
.nearest .gauge { flex: none; width: 4.5rem; margin: 0; }
.pager { display: flex; gap: 1.25rem; justify-content: center; margin-top: .7rem; }
.off { color: var(--quiet); opacity: .5; }

section { scroll-margin-top: 4rem; }
th { white-space: nowrap; }
#actions > p:first-of-type { margin-bottom: .6rem; }
.bar { position: sticky; top: 0; z-index: 1; background: var(--card); border-bottom: 1px solid var(--line); }
.bar form { display: flex; flex-wrap: wrap; gap: .3rem 1rem; align-items: center; max-width: 72rem; margin: 0 auto; padding: .5rem 1rem; }
.trail { margin-right: auto; font-weight: 700; }
.bar input { flex: 0 1 20rem; min-width: 0; padding: .3rem .6rem; border: 1px solid var(--line); border-radius: 6px; background: var(--page); color: inherit; font: inherit; }
.bar:has(#lost:not([hidden])) ~ #content header.good { --tone: var(--line); }
.alert { padding: .45rem 1rem; background: var(--tone); color: var(--card); font-weight: 600; text-align: center; }
${ACCOUNT_STYLES}
@media (max-width: 48rem) {
  thead, td:empty { display: none; }
  tr { display: flex; flex-wrap: wrap; gap: .1rem .7rem; padding: .5rem .8rem; }
  tr + tr { border-top: 1px solid var(--line); }
  td, td:not(:last-child) { padding: 0; border: 0; overflow-wrap: anywhere; }
  td:last-child, .bar input { flex: 1 0 100%; }
}
@media (max-width: 36rem) {
  main { padding: .75rem .5rem; }
  header, .finding, .gauges > li, .actions { padding: .7rem .8rem; }
  h1 { font-size: 1.2rem; }
  dl > div { display: block; }
}
`;
