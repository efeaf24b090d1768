import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { describe, expect, test } from 'vitest';
import type { Report } from '../../../src/core/report.ts';
import { render } from '../../../src/report/render.ts';
import { verdictOf, withVerdict } from '../../../src/report/verdict.ts';
import { reports } from './reports.ts';

const print = (report: Report, format: 'junit' | 'github') => render(report, format, { color: false });
const [finding] = reports.lint.findings;
const AWKWARD = 'a,b: 100% <x y="z">&amp; ]]> ::error::\n\uffff';
const awkward = {
  ...reports.lint,
  findings: [{ ...finding, summary: AWKWARD, subject: { ...finding.subject, name: AWKWARD, file: `./${AWKWARD}` } }],
};
const all = Object.entries({ ...reports, awkward }).flatMap(([name, report]) =>
  (['info', 'critical'] as const).map((failOn) => [name, failOn, withVerdict(report, failOn)] as const),
);

describe.each(all)('the report %s, failing on %s', (_, __, report) => {
  const { status } = verdictOf(report);

  test('is JUnit that fails just when the run does', async () => {
    const xml = await print(report, 'junit');
    expect(XMLValidator.validate(xml)).toBe(true);
    const parser = new XMLParser({
      ignoreAttributes: false,
      attributeNamePrefix: '',
      isArray: (name) => name === 'testcase',
    });
    const { tests, failures, errors, testcase } = parser.parse(xml).testsuites.testsuite;
    const count = (tag) => testcase.filter((each) => tag in each).length;
    expect([tests, failures, errors].map(Number)).toEqual([testcase.length, count('failure'), count('error')]);
    expect([failures > 0, errors > 0]).toEqual([status === 'found', status === 'unknown']);
  });

  test('is annotations, with an error just when the run fails', async () => {
    const lines = (await print(report, 'github')).trimEnd().split('\n');
    for (const line of lines) expect(line).toMatch(/^::(error|warning|notice) (\w+=[^,:]*,?)+::./);
    expect(lines).toHaveLength(report.findings.length + 1);
    expect(lines.some((line) => line.startsWith('::error'))).toBe(status !== 'clean');
  });
});

test('an annotation is on the line of its finding or its fault', async () => {
  const fault = { name: './a.yaml', status: 'failed' as const, detail: 'line 3', line: 3, column: 1 };
  const text = await print({ ...awkward, sources: [fault] }, 'github');
  expect(text).toContain(' file=a%2Cb%3A 100%25 <x y="z">&amp; ]]> %3A%3Aerror%3A%3A\\n\uffff,line=12,col=3,title=');
  expect(text).toContain('::error file=a.yaml,line=3,col=1,title=Could not be read::line 3\n');
});
