import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { DEFAULT_SETTINGS } from '../../../src/core/settings.ts';
import { checks } from '../../../src/lint/checks/index.ts';
import { readFiles } from '../../../src/lint/input/files.ts';
import { review } from '../../../src/lint/review.ts';
import { scratchFile, scratchTree } from '../scratch-folder.ts';
import { lintText } from './lint-text.ts';

const sample = (name: string) => readFileSync(new URL(`../../manifests/${name}.yaml`, import.meta.url), 'utf8');
const [clean, cronJob] = [sample('flawed'), sample('cronjob')];
const items = parseAllDocuments(clean).map((document) => document.toJS());
const list = { apiVersion: 'v1', kind: 'List', items };

async function read(paths: string[], options = {}) {
  const specs = [];
  return { specs, ...(await readFiles(paths, (spec) => specs.push(spec), options)) };
}

async function findingsIn(content: string | Buffer) {
  const { specs, sources } = await read([scratchFile('a.yaml', content)]);
  expect(sources).toEqual([{ name: 'manifests', status: 'ok' }]);
  return review(specs, checks, DEFAULT_SETTINGS).findings.map(({ id, severity, cause }) => ({ id, severity, cause }));
}

test.each([
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['Latin-1 in a comment', Buffer.from(`# caf\xe9\n${clean}`, 'latin1')],
  ['a BOM', `\ufeff${clean}`],
  ['UTF-16', Buffer.from(`\ufeff${clean.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['empty documents and comments', `---\n# {{ none }}\n---\n${clean.replaceAll('---', '...\n---\n--- # next')}---\n`],
  [
    'a merge key',
    clean.replace('medium: Memory', '<<: &memory { medium: Memory }').replace(/ {4}medium: Memory/, '    <<: *memory'),
  ],
  ['a key given twice', clean.replace('  name: backup\n', '  name: other\n  name: backup\n')],
  ['a List', stringify(list)],
  ['JSON', JSON.stringify(list)],
  ['JSON with tabs', JSON.stringify(list, null, '\t')],
  ['a JSON array', JSON.stringify(items, null, 2)],
  ['JSON objects in a row, as from jq', items.map((item) => JSON.stringify(item, null, 2)).join('\n')],
  [
    "the API's lists",
    stringify(items.map(({ apiVersion, kind, ...item }) => ({ apiVersion, kind: `${kind}List`, items: [item] }))),
  ],
])('%s reads as the clean file does', async (_, content) => {
  const expected = await findingsIn(clean);
  expect(expected).toHaveLength(7);
  expect(await findingsIn(content)).toEqual(expected);
});

test('a folder: other files are passed over, templates and patches named, and a broken file stops nothing', async () => {
  const folder = scratchTree({
    'alerts.yaml': 'text: "{{ $labels.pod }}"\nmore: |\n  {{ $value }}\n',
    'broken.yaml': `a: 1\n b: "{{ $value }}"\n---\n${cronJob}`,
    'chart/job.yaml': cronJob.replace('name: hello', 'name: {{ .Release.Name }}'),
    'chart/values.yaml': 'kind: DaemonSet\nextra:\n  containers: [{image: a}]',
    'good.yml': cronJob,
    'mkdocs.yml': 'a: !!python/name:b.c\n b: [',
    'overlay/kustomization.yaml': 'patches:\n  - path: patch.yaml\n',
    'overlay/patch.yaml': cronJob,
    'schedule.yaml': cronJob.replace(/ {2}jobTemplate.*/s, ''),
    'tsconfig.json': '{ /* a: b: */ "c": 1 }',
  });
  const { specs, sources, notes } = await read([folder, join(folder, 'good.yml')]);
  expect(specs.map(({ written }) => written.file)).toEqual([join(folder, 'broken.yaml'), join(folder, 'good.yml')]);
  expect(sources.slice(1)).toEqual([
    {
      name: join(folder, 'broken.yaml'),
      status: 'failed',
      detail: expect.stringMatching(/^line 2, column 3: not valid YAML/),
      line: 2,
      column: 3,
    },
  ]);
  expect(notes).toEqual([
    expect.stringMatching(/1 unrendered template: .*job.yaml/),
    expect.stringContaining('2 partial specs'),
  ]);
});

test('a patch and a template are known for what they are when named alone, as a hook names them', async () => {
  const folder = scratchTree({
    'overlay/kustomization.yaml': 'patchesStrategicMerge: [patches/a.yaml]',
    'overlay/patches/a.yaml': cronJob,
    'chart/Chart.yaml': 'name: a',
    'chart/templates/a.yaml': 'kind: Job\nname: {{ name }} containers',
    'compose.yaml': 'a: [',
  });
  const paths = ['overlay/patches/a.yaml', 'chart/templates/a.yaml', 'compose.yaml'].map((name) => join(folder, name));
  expect(await read(paths, { allowEmpty: true })).toMatchObject({ specs: [], skipped: 2, sources: [{ status: 'ok' }] });
});

test.each([
  ['a: 1\n b: 2', 2, 'not valid YAML'],
  ['a: "open', 1, 'a quote is never closed'],
  ['a:\n\tb: 1', 2, 'tab'],
  ['a: *none', 1, 'unidentified alias'],
  ['- '.repeat(1000), 1, 'levels of nesting'],
  ['Pulled: registry.example/chart', 1, 'has no apiVersion and no kind'],
  ['kind: Pod\nspec:\n  containers:\n  - image: {{ image }}', 4, 'a placeholder'],
])('the document %j is named with its line, and hides neither neighbour', async (bad, line, cause) => {
  const { faults, findings } = await lintText(`${cronJob}---\n${bad}\n---\n${cronJob}`);
  expect(faults).toMatchObject([{ line: cronJob.split('\n').length + line, cause: expect.stringContaining(cause) }]);
  expect(findings).toHaveLength(2);
});

test('a placeholder where there is no workload is counted as unchecked', async () => {
  const { specs, skipped, notes } = await read([
    scratchFile('a.yaml', `kind: Secret\nkey: {{ key }}\n---\n${cronJob}`),
  ]);
  expect([specs.length, skipped, notes]).toEqual([1, 1, [expect.stringMatching(/1 placeholder: .*a.yaml:2/)]]);
});

test.each([
  ['YAML', (long) => stringify(long, { aliasDuplicateObjects: false })],
  ['JSON', (long) => JSON.stringify(long, null, 2)],
  ['minified JSON', (long) => JSON.stringify(long)],
])('in a long list of %s whose kind comes last, each finding points at its field', async (_, write) => {
  const { spec } = parseAllDocuments(cronJob)[0].toJS();
  const items = Array.from({ length: 700 }, (_, index) => ({ metadata: { name: `run-${index}` }, spec }));
  const text = write({ apiVersion: 'batch/v1', items, kind: 'CronJobList' });
  const { findings, faults } = await lintText(text);
  const lines = text.split('\n');
  const fields = findings.map(({ subject: { line, column } }) => lines[line - 1].slice(column - 1, column + 8));
  expect([faults, new Set(fields.map((field) => field.replace(/\W/, '')))]).toEqual([[], new Set(['schedule'])]);
  expect(new Set(findings.map(({ subject: { line, column } }) => `${line}:${column}`)).size).toBe(700);
});

test.each([
  ['kind: CronJob', 'kind: Cronjob', 'batch/v1beta1 has no kind Cronjob'],
  ['kind:', 'Kind:', 'has no kind'],
  ['apiVersion:', 'apiversion:', 'has no apiVersion'],
])('a workload with %s written as %s is not passed over', async (right, wrong, cause) => {
  const { faults } = await lintText(cronJob.replace(right, wrong));
  expect(faults).toEqual([{ line: 2, column: 1, cause: expect.stringContaining(cause) }]);
});
