import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { reportOf } from '../../../src/commands/publish.ts';
import { contentOf } from '../../../src/daemon/report-object.ts';
import { DEFAULT_SETTINGS } from '../../../src/core/settings.ts';
import { assess } from '../../../src/engine/assess.ts';
import { render } from '../../../src/report/render.ts';
import { expectValidReport } from '../../schema.ts';

const { findings } = JSON.parse(readFileSync(new URL('../../formats/report-v1.json', import.meta.url), 'utf8'));
const ruleFinding = (id, more) => ({
  id,
  scope: 'cluster',
  needs: [],
  wants: [],
  thresholds: {},
  judge: () => ({ leaks: [{ ...findings[0], rule: id, remedy: { summary: 'wait', steps: [] }, ...more }] }),
});
const judged = (...rules) =>
  assess({ takenAt: 0, origin: { scopes: ['cluster'] }, sources: [], parts: {} }, rules, DEFAULT_SETTINGS);

const victims = Array.from({ length: 130 }, (_, index) => ({
  subject: { kind: 'Pod', namespace: 'shop', name: `cart${index}` },
  what: 'waiting to start',
}));
const report = reportOf(judged(ruleFinding('a', { victims })), { command: 'scan' }, { output: 'json' });

test('a report and a report object list the first victims, and count the rest', () => {
  expectValidReport(report);
  expect(report.findings).toMatchObject([{ victims: victims.slice(0, 100), moreVictims: 30 }]);
  const stored = contentOf('ClusterReport', report, { mode: 'observe', intervalMs: 1 }).report;
  expect(stored.findings).toMatchObject([{ victims: victims.slice(0, 8), moreVictims: 122 }]);
});

test.each(['table', 'markdown', 'html', 'sarif', 'junit', 'github'] as const)('%s names them', async (format) => {
  const text = (await render(report, format, { color: false })).replace(/\s+/g, ' ');
  expect(text).toContain('Pod shop/cart0, Pod shop/cart1, Pod shop/cart2 and 97 more: waiting to start');
  expect(text).toContain('and 30 others');
});

test("a finding that only echoes other rules' is dropped", () => {
  const rulesOf = (...rules) => judged(...rules).findings.map(({ rule }) => rule);
  const cause = ruleFinding('a', { drives: ['x'] });
  expect(rulesOf(cause, ruleFinding('b', { echoes: ['x'] }))).toEqual(['a']);
  expect(rulesOf(cause, ruleFinding('b', { echoes: ['x', 'y'] })).sort()).toEqual(['a', 'b']);
  expect(rulesOf(ruleFinding('b', { drives: ['x'], echoes: ['x'] }))).toEqual(['b']);
});
