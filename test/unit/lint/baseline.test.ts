import { readFileSync } from 'node:fs';
import { readdir, unlink, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { expectValidReport } from '../../schema.ts';
import { scratchFile, scratchTree } from '../scratch-folder.ts';
import { lintPaths } from './lint-text.ts';

const often = readFileSync(new URL('../../manifests/cronjob.yaml', import.meta.url), 'utf8');
const hourly = often.replace(/schedule: .*/, "schedule: '@hourly'");
const broken = 'kind: Secret\na: b: c\n';

/** Lints a folder that has `after`, against its report from when it had `before`. */
async function since(before: Record<string, string>, after: Record<string, string>) {
  const folder = scratchTree(before);
  const baseline = scratchFile('baseline.json', (await lintPaths([folder])).json);
  for (const name of await readdir(folder)) await unlink(join(folder, name));
  for (const [name, text] of Object.entries(after)) await writeFile(join(folder, name), text);
  const result = await lintPaths([folder], { baseline });
  return { ...result, files: result.report.findings.map(({ subject }) => subject.file.slice(folder.length + 1)) };
}

test.each([
  ['lines move', { 'b.yaml': often }, { 'b.yaml': `# New.\n\n${often}` }],
  ['a file is renamed', { 'b.yaml': often }, { 'c.yaml': often }],
  ['the first of two overlays goes', { 'b.yaml': often, 'c.yaml': often }, { 'c.yaml': often }],
  ['the second of two overlays is renamed', { 'b.yaml': often, 'c.yaml': often }, { 'b.yaml': often, 'd.yaml': often }],
  ['a finding gets milder', { 'b.yaml': often }, { 'b.yaml': hourly }],
  ['an old fault moves', { 'b.yaml': often, 'c.yaml': broken }, { 'b.yaml': often, 'c.yaml': `\n\n${broken}` }],
])('nothing is new when %s', async (_, before, after) => {
  const { status, report } = await since(before, after);
  expect([status, report.findings]).toEqual([0, []]);
  expect(report.verdict.summary).toMatch(/^nothing new since the baseline; the baseline hides \d/);
  expectValidReport(report);
});

test.each([
  ['another object', { 'a.yaml': often.replace('name: hello', 'name: other'), 'b.yaml': hourly }, 'a.yaml'],
  ['a copy that is read before the original', { 'a.yaml': hourly, 'b.yaml': hourly }, 'a.yaml'],
  ['a finding that has got worse', { 'b.yaml': often }, 'b.yaml'],
])('%s is new', async (_, after, file) => {
  expect(await since({ 'b.yaml': hourly }, after)).toMatchObject({ status: 1, files: [file] });
});

test('a copy is new when it is linted alone, for as long as its original is there', async () => {
  const folder = scratchTree({ 'b.yaml': often, 'c.yaml': often });
  const [original, copy] = [join(folder, 'b.yaml'), join(folder, 'c.yaml')];
  const baseline = scratchFile('baseline.json', (await lintPaths([original])).json);
  const statusOf = async (path) => (await lintPaths([path], { baseline })).status;
  expect([await statusOf(relative('.', original)), await statusOf(copy)]).toEqual([0, 1]);
  await unlink(original);
  expect(await statusOf(copy)).toBe(0);
});

test('a second fault in a file that had one is no all-clear', async () => {
  const after = { 'b.yaml': often, 'c.yaml': `${broken}---\n${broken}` };
  expect((await since({ 'b.yaml': often, 'c.yaml': broken }, after)).status).toBe(2);
});

test('names what is wrong with a baseline', async () => {
  const { json } = await since({ 'b.yaml': often }, { 'b.yaml': often });
  for (const [content, cause] of [
    ['', 'is empty'],
    [json.slice(0, 100), 'cut short or not JSON'],
    ['{"runs": []}', 'its schemaVersion is missing or wrong'],
    [json.replace('"lint"', '"scan"'), 'is a report of scan'],
    [json, 'was made with --baseline'],
  ])
    await expect(lintPaths(['none'], { baseline: scratchFile('baseline', content) })).rejects.toThrow(cause);
});
