import { h, type ComponentChildren } from 'preact';
import type { ReportedAction } from '../../core/report.ts';
import { plainText } from '../plain-text.ts';
import { actionRow, actionRows, describeRest, splitRows, type ActionRow } from '../wording/actions.ts';
import { Field, Folded } from './parts.ts';

const MOST_ROWS = 50;

export function Actions({ actions }: { actions: ReportedAction[] }): ComponentChildren {
  const { shown, rest } = splitRows(actionRows(actions), MOST_ROWS);
  return h(
    'div',
    { class: 'actions' },
    h(Rows, { rows: shown }),
    rest.length > 0 && h(Folded, { summary: describeRest(rest) }, h(Rows, { rows: rest })),
  );
}

function Rows({ rows }: { rows: ActionRow[] }): ComponentChildren {
  return h(
    'dl',
    null,
    rows.map((row) => h(Field, { label: row.outcome, tone: row.outcome }, h(Row, row))),
  );
}

function Row({ title, details, folded }: ActionRow): ComponentChildren {
  if (!folded) return [plainText(title), details.map((detail) => h('div', { class: 'quiet' }, plainText(detail)))];
  const items = folded.map((action) => h('li', null, h(Row, actionRow(action))));
  return h(Folded, { summary: title }, h('ul', null, items));
}
