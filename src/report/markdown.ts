import { counted } from '../core/prose.ts';
import type { Report, ReportedFinding } from '../core/report.ts';
import { plainText } from './plain-text.ts';
import { historyBatches } from './wording/history.ts';
import { describeFurtherAccounts, wordAccounts, type HolderRow } from './wording/accounts.ts';
import { actionRows, describeRest, splitRows, type ActionRow } from './wording/actions.ts';
import { coverageRemark, headRemarks, resultRemark } from './wording/coverage.ts';
import { describeSubject, fixesOf, JSON_HAS_ALL, placeOf, type Remark } from './wording/findings.ts';
import { describeFurther, wordLimits } from './wording/limits.ts';
import { victimLines } from './wording/victims.ts';

// A GitHub issue holds 65,536 characters.
const MOST_FINDINGS = 25;
const MOST_ACTION_ROWS = 50;

export function renderMarkdown(report: Report): string {
  const read = { label: 'Read', text: report.observedAt };
  const remarks = headRemarks(report, [resultRemark(report), coverageRemark(report), read]);
  const blocks = [
    `# bilge ${inline(report.command)}`,
    list(remarks.map(remarkLine)),
    ...section('Findings', findingsBlocks(report)),
    ...section('Accounts', accountsBlocks(report)),
    ...section('Limits', limitsBlocks(report)),
    ...section('Actions', report.command === 'history' ? historyBlocks(report) : actionsBlocks(report)),
  ];
  return `${blocks.filter((block) => block !== '').join('\n\n')}\n`;
}

function findingsBlocks({ findings }: Report): string[] {
  const hidden = findings.length - MOST_FINDINGS;
  return [
    ...findings.slice(0, MOST_FINDINGS).flatMap(findingBlocks),
    hidden > 0 ? `and ${counted(hidden, 'more finding')}${JSON_HAS_ALL}` : '',
  ];
}

function findingBlocks(finding: ReportedFinding): string[] {
  const { severity, rule, subject, summary, cause, evidence, outlook, remedy, prevention } = finding;
  return [
    `### ${severity.toUpperCase()} ${inline(`${rule}: ${describeSubject(finding)}`)}`,
    inline(placeOf(subject) ?? ''),
    inline(summary),
    remarkLine({ label: 'Cause', text: cause }),
    list(evidence.map(inline)),
    finding.victims ? remarkLine({ label: 'Victims', text: victimLines(finding).join('; ') }) : '',
    outlook === undefined ? '' : remarkLine({ label: 'Limit', text: outlook }),
    ...fixesOf(remedy).flatMap(({ label, text = '', code, language }) => [
      label === '' ? '' : remarkLine({ label, text }),
      code.length > 0 ? codeBlock(code, language) : '',
    ]),
    `**Prevent:** ${advice(prevention)}`,
  ];
}

function accountsBlocks(report: Report): string[] {
  const { shown, further } = wordAccounts(report);
  const item = ({ amount, share, name, growth = '', parts, command, bound }: HolderRow): string =>
    [
      `**${inline(amount)}** ${inline(`(${share}) ${name} ${growth}`)}`,
      ...parts.map((part) => `  - ${inline(`${part.amount}: ${part.text}`)}`),
      ...(bound === undefined ? [] : [`  - ${remarkLine({ label: 'Bound', text: bound })}`]),
      ...(command === undefined ? [] : [`  - **Run:** ${codeSpan(plainText(command))}`]),
    ].join('\n');
  return [
    ...shown.flatMap(({ title, usage, detail, rows }) => [
      `### ${inline(title)}`,
      inline(detail === undefined ? usage : `${usage} (${detail})`),
      list(rows.map(item)),
    ]),
    further > 0 ? describeFurtherAccounts(further) + JSON_HAS_ALL : '',
  ];
}

function limitsBlocks(report: Report): string[] {
  const { nearest, further } = wordLimits(report);
  return [
    list(nearest.map(({ name, usage }) => inline(`${name}: used ${usage}`))),
    further > 0 ? describeFurther(further) + JSON_HAS_ALL : '',
  ];
}

function actionsBlocks({ actions }: Report): string[] {
  const { shown, rest } = splitRows(actionRows(actions), MOST_ACTION_ROWS);
  return [list(shown.map(rowItem)), rest.length > 0 ? describeRest(rest) + JSON_HAS_ALL : ''];
}

function rowItem({ outcome, title, details, folded, undo }: ActionRow & { undo?: string }): string {
  return [
    remarkLine({ label: outcome, text: folded ? title + JSON_HAS_ALL : title }),
    ...details.map((detail) => `  - ${inline(detail)}`),
    ...(undo === undefined ? [] : [`  - ${codeSpan(plainText(undo))}`]),
  ].join('\n');
}

function historyBlocks(report: Report): string[] {
  const { batches, earlier = '' } = historyBatches(report, MOST_FINDINGS);
  return [
    earlier,
    ...batches.flatMap(({ heading, why, rows }) => [
      `### ${inline(heading)}`,
      why === undefined ? '' : remarkLine({ label: 'Why', text: why }),
      list(rows.map(rowItem)),
    ]),
  ];
}

function section(title: string, blocks: string[]): string[] {
  return blocks.some((block) => block !== '') ? [`## ${title}`, ...blocks] : [];
}

function remarkLine({ label, text }: Remark): string {
  return `**${label}:** ${label === 'Note' ? advice(text) : inline(text)}`.trimEnd();
}

function list(items: string[]): string {
  return items.map((item) => `- ${item}`).join('\n');
}

/**
 * What a forge turns into a link, a mention, a reference or an emoji. It does that after reading backslashes, so only
 * a code span stops it.
 */
const LINKABLE = /[@#]|\/\/|\.[^\d.]|www\.|\d\.\d+\.\d|:[\w+-]+:|\b(?:mailto|xmpp):|\bGH-\d/i;
const MARKUP = /[\\`*_[\]<>&~|${}]/g;
const OPENS_BLOCK = /^(\d+(?=[.)](?: |$))|(?=[-+=]))/;

/** Text that reads as it is written, anywhere in a line. */
function inline(text: string): string {
  return escapeWords(text, /\S+/g, escapeWord);
}

/** The same for advice, in which bilge puts a command between backticks. */
function advice(text: string): string {
  return escapeWords(text, /(?:`[^`]*`|\S)+/g, (word) => {
    const [, command, punctuation = ''] = /^`([^`]+)`([.,;:]?)$/.exec(word) ?? [];
    return command === undefined ? word.replace(/\S+/g, escapeWord) : codeSpan(command) + punctuation;
  });
}

function codeBlock(lines: string[], language: string): string {
  const code = lines.map(plainText).join('\n');
  const fence = fenceFor(code, 3);
  return `${fence}${language}\n${code}\n${fence}`;
}

function escapeWords(text: string, words: RegExp, escape: (word: string) => string): string {
  return plainText(text).trim().replace(words, escape).replace(OPENS_BLOCK, '$1\\');
}

function escapeWord(word: string): string {
  const [, before = '', core = word, after = ''] = /^(\(?)(.+?)(\)?[.,;]?)$/.exec(word) ?? [];
  return LINKABLE.test(core) ? before + codeSpan(core) + after : word.replace(MARKUP, '\\$&');
}

function codeSpan(code: string): string {
  const fence = fenceFor(code, 1);
  const padding = code.includes('`') ? ' ' : '';
  return fence + padding + code + padding + fence;
}

function fenceFor(code: string, shortest: number): string {
  return '`'.repeat((code.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), shortest));
}
