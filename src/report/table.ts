import type { Severity } from '../core/finding.ts';
import type { Report, ReportedAction, ReportedFinding } from '../core/report.ts';
import { plainText } from './plain-text.ts';
import { historyBatches } from './wording/history.ts';
import { describeFurtherAccounts, wordAccounts, type HolderRow } from './wording/accounts.ts';
import { actionRows, totalRemarks, type ActionRow } from './wording/actions.ts';
import { caveatRemarks, coverageRemark, recordingRemarks, resultRemark } from './wording/coverage.ts';
import { describeSubject, fixesOf, JSON_HAS_ALL, placeOf, type Fix } from './wording/findings.ts';
import { describeFurther, wordLimits } from './wording/limits.ts';
import { victimLines } from './wording/victims.ts';

type Style = keyof typeof STYLES;

/** All text reaches the table through these, which escape it. */
export interface Layout {
  /** Text that is never broken: a command, a path. */
  whole(text: string, style?: Style): string;
  /** Text wrapped to the right of `lead`, which takes the style. */
  hanging(lead: string, text: string, style?: Style): string[];
  /** A label and its wrapped text. */
  field(label: string, text: string, style?: Style): string[];
  /** A label and a command, with a remark beneath. */
  command(label: string, command: string, remark?: string): string[];
  indented(): Layout;
}

export interface Terminal {
  color: boolean;
  /** Unset for a pipe or a file, where lines stay whole for grep. */
  width?: number;
}

const TONE_STYLES = { good: 'green', caution: 'yellow', bad: 'red' } as const;
const SEVERITY_STYLES: Record<Severity, Style> = { critical: 'red', warning: 'yellow', info: 'cyan' };
const OUTCOME_STYLES: Record<ReportedAction['outcome'], Style> = {
  planned: 'cyan',
  done: 'green',
  skipped: 'yellow',
  failed: 'red',
};

const STYLES = { bold: '1', dim: '2', red: '1;31', green: '32', yellow: '1;33', cyan: '36' };

const LABEL_WIDTH = 9;
const AMOUNT_WIDTH = 10;
const NARROWEST_COLUMN = 20;

export function renderTable(report: Report, terminal: Terminal): string {
  const layout = createLayout(terminal);
  const remarks = [...totalRemarks(report), ...caveatRemarks(report), resultRemark(report), coverageRemark(report)];
  const sections = [
    recordingRemarks(report).flatMap(({ label, text }) => layout.hanging(`${label.toUpperCase()}  `, text, 'yellow')),
    ...report.findings.map((finding) => findingLines(finding, layout)),
    ...accountSections(report, layout),
    limitLines(report, layout),
    ...(report.command === 'history' ? historySections(report, layout) : [actionLines(report, layout)]),
    remarks.flatMap(({ label, text, tone }) =>
      label === 'Journal' ? layout.command(label, text) : layout.field(label, text, tone && TONE_STYLES[tone]),
    ),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}

function findingLines(finding: ReportedFinding, layout: Layout): string[] {
  const { severity, rule, subject, summary, cause, evidence, outlook, remedy, prevention } = finding;
  const place = placeOf(subject);
  const body = layout.indented();
  return [
    ...layout.hanging(`${severity.toUpperCase()}  `, `${rule}  ${describeSubject(finding)}`, SEVERITY_STYLES[severity]),
    ...(place === undefined ? [] : [`  ${layout.whole(place, 'bold')}`]),
    ...body.hanging('', summary),
    ...body.field('Cause', cause),
    ...evidence.flatMap((fact) => body.hanging('         - ', fact, 'dim')),
    ...victimLines(finding).flatMap((line, index) => body.field(index === 0 ? 'Victims' : '', line)),
    ...(outlook === undefined ? [] : body.field('Limit', outlook)),
    ...fixesOf(remedy).flatMap((fix) => fixLines(fix, body)),
    ...body.field('Prevent', prevention),
  ];
}

function fixLines({ label, text, code, language }: Fix, layout: Layout): string[] {
  if (language === 'yaml' && text !== undefined)
    return [...layout.field(label, text), ...code.flatMap((line) => layout.command('', line))];
  return code.flatMap((line, index) => layout.command(index === 0 ? label : '', line, text));
}

function accountSections(report: Report, layout: Layout): string[][] {
  const { shown, further } = wordAccounts(report);
  const body = layout.indented();
  const sections = shown.map(({ title, usage, detail, isNear, rows }) => [
    layout.whole(title, isNear ? 'red' : 'bold'),
    ...body.hanging('', usage),
    ...(detail === undefined ? [] : body.hanging('', `(${detail})`)),
    ...rows.flatMap((row) => holderLines(row, body)),
  ]);
  return further > 0 ? [...sections, layout.hanging('', describeFurtherAccounts(further) + JSON_HAS_ALL)] : sections;
}

function holderLines({ amount, share, name, growth, parts, command, bound }: HolderRow, layout: Layout): string[] {
  const margin = ' '.repeat(AMOUNT_WIDTH + 7);
  const beneath = (label: string): string => `${margin}${label.padStart(AMOUNT_WIDTH)}  `;
  return [
    ...layout.hanging(
      `${amount.padStart(AMOUNT_WIDTH)} ${share.padStart(4)}  `,
      [name, growth].filter(Boolean).join('  '),
      'bold',
    ),
    ...parts.flatMap((part) => layout.hanging(beneath(part.amount), part.text)),
    ...(bound === undefined ? [] : layout.hanging(beneath('Bound'), bound, 'dim')),
    ...(command === undefined ? [] : layout.command(beneath('Run'), command)),
  ];
}

export function limitLines(report: Report, layout: Layout): string[] {
  const { nearest, further } = wordLimits(report);
  if (nearest.length === 0) return [];
  const nameWidth = Math.max(...nearest.map(({ name }) => plainText(name).length));
  const body = layout.indented();
  return [
    layout.whole('LIMITS', 'bold'),
    ...nearest.flatMap(({ name, usage, isNearlyFull }) =>
      body.hanging(`${plainText(name).padEnd(nameWidth)}  `, usage, isNearlyFull ? 'red' : undefined),
    ),
    ...(further > 0 ? body.hanging('', describeFurther(further) + JSON_HAS_ALL) : []),
  ];
}

function actionLines({ actions }: Report, layout: Layout): string[] {
  if (actions.length === 0) return [];
  const body = layout.indented();
  return [layout.whole('ACTIONS', 'bold'), ...actionRows(actions).flatMap((row) => rowLines(row, body))];
}

function rowLines({ outcome, title, details, folded }: ActionRow, layout: Layout): string[] {
  return [
    ...layout.field(outcome, folded ? title + JSON_HAS_ALL : title, OUTCOME_STYLES[outcome]),
    ...details.flatMap((detail) => layout.field('', detail)),
  ];
}

/** The newest last, next to the prompt. */
function historySections(report: Report, layout: Layout): string[][] {
  const { batches, earlier } = historyBatches(report);
  const body = layout.indented();
  return [
    earlier === undefined ? [] : layout.hanging('', earlier),
    ...batches.map(({ heading, why, rows }) => [
      layout.whole(heading, 'bold'),
      ...(why === undefined ? [] : body.field('Why', why)),
      ...rows.flatMap((row) => [...rowLines(row, body), ...(row.undo === undefined ? [] : body.command('', row.undo))]),
    ]),
  ];
}

function createLayout({ color, width = Infinity }: Terminal, indent = ''): Layout {
  function whole(text: string, style?: Style): string {
    const plain = plainText(text);
    return color && style && plain.trim() !== '' ? `\x1b[${STYLES[style]}m${plain}\x1b[0m` : plain;
  }

  function hanging(lead: string, text: string, style?: Style): string[] {
    const margin = ' '.repeat(plainText(lead).length);
    return wrap(plainText(text), Math.max(NARROWEST_COLUMN, width - indent.length - margin.length)).map((line, index) =>
      `${indent}${index === 0 ? whole(lead, style) : margin}${line}`.trimEnd(),
    );
  }

  function field(label: string, text: string, style: Style = 'bold'): string[] {
    return hanging(label.padEnd(LABEL_WIDTH), text, style);
  }

  function command(label: string, text: string, remark?: string): string[] {
    const line = `${indent}${whole(label.padEnd(LABEL_WIDTH), 'bold')}${whole(text, 'cyan')}`;
    if (remark === undefined) return [line];
    // Nothing follows a command on its line, and what is beneath is a comment, so that a loose selection still runs.
    const margin = `${indent}${' '.repeat(LABEL_WIDTH)}# `;
    return [
      line,
      ...wrap(plainText(remark), Math.max(NARROWEST_COLUMN, width - margin.length)).map((text) => margin + text),
    ];
  }

  return { whole, hanging, field, command, indented: () => createLayout({ color, width }, `${indent}  `) };
}

/** Breaks between words only, and not inside `backticks`, so that a path or a command in prose can still be copied. */
function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let line = '';
  for (const [word] of text.matchAll(/ *(?:`[^`]*`|[^ ])+/g)) {
    if (line !== '' && line.length + word.length > width) {
      lines.push(line);
      line = word.trimStart();
    } else {
      line += word;
    }
  }
  return [...lines, line];
}

export function terminalOf(stream: { isTTY?: boolean; columns?: number }, env: NodeJS.ProcessEnv): Terminal {
  const isTerminal = stream.isTTY === true;
  // A terminal whose size was never set, as under `kubectl exec` or `ssh -tt`, reports 0.
  const width = isTerminal && stream.columns !== 0 ? stream.columns : undefined;
  return { color: colorAskedFor(env) ?? (isTerminal && env.TERM !== 'dumb'), width };
}

/** As in Node itself, FORCE_COLOR wins over NO_COLOR. */
function colorAskedFor({ FORCE_COLOR, NO_COLOR }: NodeJS.ProcessEnv): boolean | undefined {
  if (FORCE_COLOR) return !['0', 'false'].includes(FORCE_COLOR);
  return NO_COLOR ? false : undefined;
}
