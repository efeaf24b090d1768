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
main { max-width: 66rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; }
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

.gauges { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)); gap: .75rem; margin: 0; padding: 0; list-style: none; }
.gauges svg { display: block; width: 100%; height: 10px; margin: .4rem 0; border-radius: 5px; background: var(--line); fill: var(--tone); }
.folded > summary { color: var(--blue); }
section > .folded > summary, .actions > .folded > summary { margin: .5rem 0; }
.folded > ul:not(.gauges) { max-height: 24rem; overflow-y: auto; }

@media (max-width: 36rem) {
  main { padding: .75rem .5rem; }
  header, .finding, .gauges > li, .actions { padding: .7rem .8rem; }
  h1 { font-size: 1.2rem; }
  dl > div { display: block; }
}
`;
