import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { Report } from '../../../src/core/report.ts';
import type { Format } from '../../../src/report/formats.ts';
import { render } from '../../../src/report/render.ts';
import { labTools } from '../../lab/availability.mjs';
import { reports } from './reports.ts';
import sarifSchema from '@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json' with { type: 'json' };
import Ajv from 'ajv-draft-04';
import addFormats from 'ajv-formats';

const print = (report: Report, format: Format): Promise<string> => render(report, format, { color: false });
const awkward = JSON.parse(
  JSON.stringify(reports.relieve).replaceAll('node-1', String.raw`a\"} 1\n\\ \udcff[x](y)`),
) as Report;
const all = Object.entries({ ...reports, awkward: { ...awkward, limits: [...awkward.limits, ...awkward.limits] } });

describe.each(['table', 'markdown', 'html', 'sarif', 'junit', 'github'] as const)('-o %s', (format) => {
  test('says what was not covered', async () => {
    const text = await print(reports.blind, format);
    for (const words of [
      'could not tell',
      'jobs: connection refused',
      'cronjob-pileup did not run',
      '0 nodes inspected',
    ])
      expect(text).toContain(words);
  });

  test("shows a spec's lines whole, and counts files instead of nodes", async () => {
    const text = await render(reports.lint, format, { color: false, width: 50 });
    for (const words of ['7 workloads in 3 files', ...reports.lint.findings[0]!.remedy.lines!])
      expect(text).toContain(words);
    if (format !== 'sarif') expect(text).toContain('jobs/hello.yaml:12:3');
    expect(text).not.toContain('nodes inspected');
  });
});

test.each(['markdown', 'html'] as const)('-o %s shows the readings of relieve', async (format) => {
  expect(await print(reports.relieve, format)).toMatch(/nodefs.available.*1 KiB -\S+ 2 KiB/);
});

test('markdown of thousands of actions fits a ticket, and keeps the one that failed', async () => {
  const text = await print(reports.teardown, 'markdown');
  expect(text.length).toBeLessThan(65_536);
  expect(text).toContain('reason: it is busy');
});

test('HTML holds every action, and shows the one that failed unfolded', async () => {
  const page = await print(reports.teardown, 'html');
  expect(page.match(/volumes\/cache/g)).toHaveLength(5000);
  expect(page.indexOf('it is busy')).toBeLessThan(page.lastIndexOf('<details'));
});

describe('SARIF', () => {
  // A pattern in the schema is not valid in Unicode mode.
  const ajv = addFormats(new Ajv({ strict: false, unicodeRegExp: false }));
  const validate = ajv.compile(sarifSchema);
  const runOf = async (report: Report) => JSON.parse(await print(report, 'sarif')).runs[0];

  test.each(all)('of %s is valid', async (_, report) => {
    validate(JSON.parse(await print(report, 'sarif')));
    expect(validate.errors).toBeNull();
  });

  test('is refused by that schema when it is wrong', async () => {
    expect(validate(JSON.parse((await print(reports.lint, 'sarif')).replace('"warning"', '"critical"')))).toBe(false);
  });

  test('points at the line, or at a path made of names', async () => {
    expect((await runOf(reports.lint)).results).toMatchObject([
      {
        ruleIndex: 0,
        level: 'warning',
        locations: [
          {
            physicalLocation: {
              artifactLocation: { uri: 'my%20jobs/hello.yaml' },
              region: { startLine: 12, startColumn: 3 },
            },
          },
        ],
      },
    ]);
    expect((await runOf(reports.reclaim)).results).toMatchObject([
      {
        level: 'error',
        locations: [{ physicalLocation: { artifactLocation: { uri: 'cluster/default/CronJob/hello' } } }],
        partialFingerprints: { primaryLocationLineHash: '3f9a1c07be' },
      },
    ]);
  });

  test('calls a blind run unsuccessful', async () => {
    const [invocation] = (await runOf(reports.blind)).invocations;
    expect(invocation.executionSuccessful).toBe(false);
    expect(invocation.toolExecutionNotifications).toContainEqual({
      level: 'error',
      message: { text: 'Unread: jobs: connection refused' },
    });
  });
});

describe('Prometheus', () => {
  test("a volume's capacity is in bytes, and not among the objects", async () => {
    const report = { ...reports.relieve, freed: { storageBytes: 4096, volumes: 1 } };
    const lines = (await print(report, 'prometheus')).split('\n').filter((line) => line.startsWith('bilge_freed'));
    expect(lines).toEqual([
      'bilge_freed_bytes{command="relieve",resource="storage"} 4096',
      'bilge_freed_objects{command="relieve",resource="volumes"} 1',
    ]);
  });

  const promtool = [`${labTools}/bin/promtool`, 'promtool'].find((path) => spawnSync(path, ['--version']).status === 0);

  test.for(all)('of %s passes promtool', async ([, report], { skip }) => {
    skip(!promtool && !process.env.LAB_REQUIRED, 'promtool is missing: run `npm run lab:install`');
    const input = await print(report, 'prometheus');
    expect(spawnSync(promtool ?? 'promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
      status: 0,
      stderr: '',
    });
    const series = input.split('\n').map((line) => line.replace(/\} \S+$/, ''));
    expect(new Set(series).size).toBe(series.length);
  });

  test('gives a blind rule no count', async () => {
    const text = await print(reports.blind, 'prometheus');
    expect(text).toContain('bilge_rule_status{command="scan",rule="cronjob-pileup",status="blind"} 1');
    expect(text).toContain('bilge_source_status{command="scan",source="jobs",status="failed"} 1');
    expect(text).not.toMatch(/bilge_findings|bilge_cluster_nodes/);
  });

  test('uses base units', async () => {
    const text = await print(reports.relieve, 'prometheus');
    expect(text).toMatch(/^bilge_held_cores\{.*\} 1.5$/m);
    expect(text).toMatch(/^bilge_limit_used_cores\{.*\} 1.5$/m);
    expect(text).toMatch(/^bilge_signal_available_bytes\{.*"after"\} 4096$/m);
  });

  test('does not grow with findings or actions', async () => {
    const { teardown } = reports;
    const findings = Array.from({ length: 100 }, (_, index) => ({
      ...teardown.findings[0]!,
      id: `${index}`,
      subject: { kind: 'Pod', name: `p${index}` },
    }));
    const lines = async (report: Report) => (await print(report, 'prometheus')).split('\n').length;
    expect(await lines({ ...teardown, findings })).toBe(
      await lines({ ...teardown, actions: teardown.actions.slice(-2) }),
    );
  });

  test('has every metric in its page', async () => {
    const page = readFileSync(new URL('../../../docs/monitoring.md', import.meta.url), 'utf8');
    const text = (await Promise.all(all.map(([, report]) => print(report, 'prometheus')))).join('');
    for (const [, name] of text.matchAll(/^# TYPE (\w+)/gm))
      expect(page).toContain(`\`${name!.replace(/_(bytes|cores|objects)$/, '_UNIT')}\``);
  });
});
