import { groupBy } from '../../core/collections.ts';
import { describeHeld, sumHeld } from '../../core/held.ts';
import { describeObject } from '../../core/object.ts';
import { counted, listed } from '../../core/prose.ts';
import type { PastAction } from '../../core/report.ts';
import { isoTime } from '../../core/time.ts';
import { plainText } from '../../report/plain-text.ts';
import type { NoticeFormat } from '../options.ts';
import type { Critical, News } from './news.ts';

const MOST_IN_JSON = 200;
/** Of findings, and of actions. With the length, a message stays well below the 40,000 characters that Slack keeps. */
const MOST_LINES = 10;
const LONGEST_LINE = 700;

export function messageFor(news: News, format: NoticeFormat, cluster: string | undefined): object {
  const { findings, actions, unlisted } = news;
  const counts = [
    ...(findings.length > 0 ? [counted(findings.length, 'new critical finding')] : []),
    ...(actions.length + unlisted > 0 ? [`${counted(actions.length + unlisted, 'action')} by the controller`] : []),
  ];
  const summary = `bilge${cluster === undefined ? '' : ` in ${cluster}`}: ${listed(counts)}`;
  if (format === 'json') {
    return {
      ...{ version: 1, cluster, sentAt: isoTime(Date.now()), summary },
      findings: findings.slice(0, MOST_IN_JSON),
      actions,
      omitted: { findings: Math.max(0, findings.length - MOST_IN_JSON), actions: unlisted },
    };
  }
  const byDeed = groupBy(actions, ({ finding, action, outcome }) => `${finding} ${action} ${outcome}`);
  const lines = [
    summary,
    ...few([...groupBy(findings, ({ rule }) => rule).values()].map(findingLine), 'scan'),
    ...few([...byDeed.values()].map(actionLine), 'history'),
    ...(unlisted > 0 ? [`• and ${counted(unlisted, 'more action')}`] : []),
  ];
  return { text: lines.map(forSlack).join('\n'), mrkdwn: false, unfurl_links: false, unfurl_media: false };
}

function few(lines: string[], command: string): string[] {
  const rest = lines.length - MOST_LINES;
  return rest > 0 ? [...lines.slice(0, MOST_LINES), `• and ${rest} more; bilge ${command} shows all`] : lines;
}

function findingLine(alike: Critical[]): string {
  const [{ rule, summary, cause, outlook }] = alike as [Critical];
  const names = alike.map(({ subject, node }) => {
    const isNamed = node === undefined || subject.kind === 'Node';
    return describeObject(subject) + (isNamed ? '' : ` on ${node}`);
  });
  const limit = outlook === undefined ? '' : `; ${outlook}`;
  return `• ${rule}: ${listed(names)}. ${alike.length > 1 ? 'The first: ' : ''}${summary} Cause: ${cause}${limit}`;
}

function actionLine(alike: PastAction[]): string {
  const [{ id, action, outcome, reason = '', why = '' }] = alike as [PastAction];
  const deed = `${action} on ${listed(
    alike.map(({ target }) => target),
    2,
  )}${alike.length === 1 ? ` (action ${id})` : ''}`;
  if (outcome === 'failed') return `• ${deed} failed: ${reason}`;
  const freed = sumHeld(alike.map((each) => each.freed));
  return `• ${deed}${Object.values(freed).some((amount) => amount > 0) ? `, which freed ${describeHeld(freed)}` : ''}. Why: ${why}`;
}

/** Slack reads a mention or a link between angle brackets. Others that take its format read a bare @, or Markdown's links. */
function forSlack(line: string): string {
  const plain = plainText(line);
  return (plain.length > LONGEST_LINE ? `${plain.slice(0, LONGEST_LINE).replace(/\p{Cs}$/u, '')}…` : plain)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/(?<!\w)@|\](?=\()/g, '$&\u200b');
}
