import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  linkSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { draftOf, saveDraft, whyUnsaved } from '../../../src/lint/fix/file.ts';
import { fixFiles } from '../../../src/lint/fix/index.ts';
import { soundChanges } from '../../../src/lint/fix/proof.ts';
import { readFiles } from '../../../src/lint/input/files.ts';
import { Surroundings } from '../../../src/lint/input/surroundings.ts';
import { scratchFile, scratchTree } from '../scratch-folder.ts';
import { lintPaths } from './lint-text.ts';

const ALL = { fix: true, yes: true, allow: ['disruptive'] };
const flawed = readFileSync(new URL('../../manifests/flawed.yaml', import.meta.url), 'utf8');

const pod = (mounts: string, more = '') => `apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  volumes: [{name: root, hostPath: {path: /}}, {name: etc, hostPath: {path: /etc}}]
  containers:
  - name: one
    image: a
    volumeMounts:${mounts}
${more}`;
const MOUNT = '\n    - name: root # all of it\n      mountPath: "/host"';
const PROPAGATION = '\n      mountPropagation: HostToContainer';
const job = (fields: string) => `apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
${fields}  template:
    spec: {containers: [{name: a, image: a}]}
`;

async function fixed(content: string | Buffer, flags: object = ALL) {
  const path = scratchFile('a.yaml', content);
  const { report, status, diff } = await lintPaths([path], flags);
  const bytes = readFileSync(path);
  return { path, bytes, text: bytes.toString(), actions: report.actions, report, status, diff };
}

test('writes only what has one right answer, unless a check is allowed', async () => {
  const plain = await fixed(flawed, { fix: true, yes: true });
  expect(plain.text).toBe(flawed);
  expect(plain.actions).toContainEqual(
    expect.objectContaining({ outcome: 'skipped', reason: expect.stringContaining('needs --allow job-without-ttl') }),
  );
  const allowed = await fixed(flawed, { fix: true, yes: true, allow: ['job-without-ttl'] });
  expect(allowed.text).toBe(plain.text.replace('migrate-\nspec:\n', '$&  ttlSecondsAfterFinished: 86400\n'));
  // The program must be told of a new path.
  expect((await fixed(flawed)).report.findings).toMatchObject([{ rule: 'mount-inside-bidirectional' }]);
});

test.each([
  [{}, true],
  [{ namespace: 'shop', selector: 'app=a' }, true],
  [{ namespace: 'other' }, false],
  [{ selector: 'app=b' }, false],
  [{ rule: ['memory-volume-too-large'] }, false],
  [{ finding: ['0123456789'] }, false],
  [{ config: 'exclude: [{namespace: shop}]' }, false],
  [{ baseline: true }, false],
])('with %j, a number in quotes is repaired: %s', async ({ config, baseline, ...flags }, isRepaired) => {
  const content = job('  parallelism: "2"\n').replace('{name: a}', '{name: a, namespace: shop, labels: {app: a}}');
  const path = scratchFile('a.yaml', content);
  if (config) flags.config = scratchFile('config.yaml', config);
  if (baseline) flags.baseline = scratchFile('baseline.json', (await lintPaths([path])).json);
  await lintPaths([path], { fix: true, yes: true, ...flags });
  expect(readFileSync(path, 'utf8')).toBe(isRepaired ? content.replace('"2"', '2') : content);
});

test('without --yes it changes nothing, and prints a diff that git applies', async () => {
  const content = flawed.replaceAll('\n', '\r\n').trimEnd();
  const { path, text, diff, status } = await fixed(content, { ...ALL, yes: false });
  expect([text, status]).toEqual([content, 1]);
  const depth = path.split('/').length - 1;
  execFileSync('git', ['apply', `-p${depth}`], { cwd: dirname(path), input: diff, stdio: 'pipe' });
  expect(readFileSync(path, 'utf8')).toBe((await fixed(content)).text);
});

test.each([
  ['after the last field', pod(MOUNT), pod(MOUNT + PROPAGATION)],
  ['at the end of a file with no last line break', pod(MOUNT).trimEnd(), pod(MOUNT + PROPAGATION).trimEnd()],
  [
    'above the comments of the first field',
    job('  # The pod.\n'),
    job('  ttlSecondsAfterFinished: 86400\n  # The pod.\n'),
  ],
  [
    'a field with no value',
    job('  ttlSecondsAfterFinished: # later\n'),
    job('  ttlSecondsAfterFinished: 86400 # later\n'),
  ],
  ['a number in quotes', job('  ttlSecondsAfterFinished: "60"  # s\n'), job('  ttlSecondsAfterFinished: 60  # s\n')],
  [
    'in the same quotes',
    pod(`${MOUNT}\n      mountPropagation: 'none'`),
    pod(`${MOUNT}\n      mountPropagation: 'HostToContainer'`),
  ],
  [
    'flow style',
    pod(' [{name: root, mountPath: /h}]'),
    pod(' [{mountPropagation: HostToContainer, name: root, mountPath: /h}]'),
  ],
  [
    'an anchor once, for all that share it and need it',
    pod(` &mounts${MOUNT}`, '  - {name: two, image: a, volumeMounts: *mounts}\n'),
    pod(` &mounts${MOUNT}${PROPAGATION}`, '  - {name: two, image: a, volumeMounts: *mounts}\n'),
  ],
  [
    'beneath a merge, and not in what it merges',
    pod('\n    - &etc {name: etc, mountPath: /etc}\n    - <<: *etc\n      name: root'),
    pod(`\n    - &etc {name: etc, mountPath: /etc}\n    - <<: *etc\n      name: root${PROPAGATION}`),
  ],
  ['beside a document that cannot be read', `a: [\n---\n${pod(MOUNT)}`, `a: [\n---\n${pod(MOUNT + PROPAGATION)}`],
])('edits %s', async (_, before, after) => {
  const { text, report } = await fixed(before);
  expect(text).toBe(after);
  expect(report.findings).toEqual([]);
});

test('keeps bytes that are not UTF-8', async () => {
  const latin = (text) => Buffer.from(`# caf\xe9\n${text}`, 'latin1');
  expect((await fixed(latin(pod(MOUNT)))).bytes).toEqual(latin(pod(MOUNT + PROPAGATION)));
});

test('leaves an anchor that another place shares for another end, and makes the other edits', async () => {
  const shared = pod(` &mounts${MOUNT}`, '  initContainers: [{name: two, image: a, volumeMounts: *mounts}]\n');
  const { text, actions } = await fixed(`${shared}---\n${pod(MOUNT)}`);
  expect(text).toBe(`${shared}---\n${pod(MOUNT + PROPAGATION)}`);
  expect(actions).toMatchObject([
    { outcome: 'skipped', reason: expect.stringContaining('anchor') },
    { outcome: 'done' },
  ]);
  expect((await fixed(shared, { ...ALL, yes: false })).diff).toBe('');
});

test('a field that is both misspelt and a finding is one edit', async () => {
  expect((await fixed(pod(`${MOUNT}\n      mountPropagation: none`))).actions).toMatchObject([{ outcome: 'done' }]);
});

test('a failure says what became of the file', async () => {
  const path = scratchFile('a.yaml', job('  parallelism: "2"\n'));
  const { repairs, digests } = await readFiles([path], () => undefined, { fix: true });
  unlinkSync(path);
  const { actions } = await fixFiles(
    [],
    [...repairs.values()].map(({ change }) => change),
    digests,
    ALL,
  );
  expect(actions).toMatchObject([
    { outcome: 'failed', reason: expect.stringMatching(/left as it was: .*no such file/) },
  ]);
  const error = Object.assign(new Error('its old text is in a copy'), { code: 'HALF_WRITTEN' });
  expect(whyUnsaved(error)).toBe(error.message);
});

test('keeps the inode, with its mode and attributes, and a link stays a link', async () => {
  const folder = scratchTree({ 'real/a.yaml': pod(MOUNT) });
  const [real, link] = [join(folder, 'real/a.yaml'), join(folder, 'link.yaml')];
  chmodSync(real, 0o751);
  symlinkSync('real/a.yaml', link);
  const { ino } = statSync(real);
  await lintPaths([link], ALL);
  expect(statSync(real).ino).toBe(ino);
  expect(readFileSync(real, 'utf8')).toBe(pod(MOUNT + PROPAGATION));
  expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o7777]).toEqual([true, 0o751]);
  expect(readdirSync(dirname(real))).toEqual(['a.yaml']);
});

test.each([
  ['does as it says', '2', true],
  ['sets another value', '3', false],
  ['sets another field too', '2\n  completions: 1', false],
  ['adds an object', '2\n---\napiVersion: v1\nkind: Secret', false],
  ['breaks what follows', '2\n---\na: [', false],
])('an edit that %s is sound: %s', async (_, text, isSound) => {
  const content = `${job('')}  parallelism: "2"\n`;
  const [{ change }] = (await readFiles([scratchFile('a.yaml', content)], () => undefined)).repairs.values();
  const { sound } = await soundChanges(Buffer.from(content), [{ ...change, splice: { ...change.splice, text } }]);
  expect(sound).toHaveLength(Number(isSound));
});

describe('leaves a file', () => {
  const chart = { 'chart/Chart.yaml': 'name: a' };
  test.each([
    ["in a chart's templates, though it has no braces", 'chart/templates/x/a.yaml', pod(MOUNT), 'Helm template'],
    [
      'with a directive in quotes',
      'a.yaml',
      pod(MOUNT).replace('image: a', 'image: "{{ .Values.a }}"'),
      'Helm template',
    ],
    ['with a directive in another document', 'a.yaml', `{{- if .a }}\n---\n${pod(MOUNT)}`, 'Helm template'],
    ['that SOPS has sealed', 'a.yaml', pod(MOUNT, 'sops:\n  mac: ENC[AES256_GCM,data:YQ==,type:str]\n'), 'SOPS'],
    ['that is compressed', 'a.yaml.gz', gzipSync(pod(MOUNT)), 'compressed'],
    ['whose value has an anchor', 'a.yaml', job('  ttlSecondsAfterFinished: &ttl "60"\n'), 'changing one line'],
  ])('%s', async (_, name, content, reason) => {
    const path = join(scratchTree({ ...chart, [name]: content }), name);
    expect((await lintPaths([path], ALL)).report.actions).toMatchObject([
      { outcome: 'skipped', reason: expect.stringContaining(reason) },
    ]);
    expect(readFileSync(path)).toEqual(Buffer.from(content));
  });

  test.each([
    ["that is a link into a chart's templates", symlinkSync, 'chart/templates/a.yaml', 'Helm template'],
    ['that has a hard link', linkSync, 'a.yaml', 'hard links'],
  ])('%s', async (_, link, name, reason) => {
    const folder = scratchTree({ ...chart, [name]: pod(MOUNT) });
    link(join(folder, name), join(folder, 'link.yaml'));
    const { report } = await lintPaths([join(folder, 'link.yaml')], ALL);
    expect(report.actions).toMatchObject([{ outcome: 'skipped', reason: expect.stringContaining(reason) }]);
    expect(readFileSync(join(folder, 'link.yaml'), 'utf8')).toBe(pod(MOUNT));
  });

  test('that has changed since it was read, or since its edit was proved', async () => {
    const [before, theirs] = [job('  parallelism: "2"\n'), job('  parallelism: "3"\n')];
    const path = scratchFile('a.yaml', before);
    const { repairs, digests } = await readFiles([path], () => undefined, { fix: true });
    const draft = () =>
      draftOf(
        path,
        digests.get(path),
        [...repairs.values()].map(({ change }) => change),
        new Surroundings(),
      );
    const proved = await draft();
    writeFileSync(path, theirs);
    for (const result of [await draft(), await saveDraft(path, proved)])
      expect(result).toEqual({ refused: expect.stringContaining('has changed') });
    expect([readFileSync(path, 'utf8'), readdirSync(dirname(path))]).toEqual([theirs, ['a.yaml']]);

    truncateSync(path, 2 ** 26 + 1);
    expect(await draft()).toEqual({ refused: 'the file is over 64 MiB' });
  });
});

test('however a file is written, it comes to mean the same, keeps its other bytes, and is then left alone', async () => {
  const objectsIn = (text: string) => parseAllDocuments(text).map((document) => document.toJS());
  const objects = JSON.parse(JSON.stringify(objectsIn(flawed)));
  const expected = objectsIn((await fixed(flawed)).text);
  const ADDED = Object.entries({
    activeDeadlineSeconds: 3600,
    ttlSecondsAfterFinished: 86_400,
    mountPropagation: 'HostToContainer',
    sizeLimit: '512Mi',
  });
  const styles = fc.record({
    form: fc.constantFrom('block', 'block', 'flow', 'json', 'minified'),
    indent: fc.integer({ min: 2, max: 4 }),
    indentSeq: fc.boolean(),
    defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE'),
    sortMapEntries: fc.boolean(),
    remarks: fc.array(fc.constantFrom('', '', ' # é 😀', '\n', '\n# alone'), { minLength: 1, maxLength: 7 }),
    lineEnd: fc.constantFrom('\n', '\r\n'),
    encoding: fc.constantFrom('utf8', 'marked', 'utf16le', 'utf16be'),
  });
  const property = fc.asyncProperty(styles, async ({ form, remarks, lineEnd, encoding, ...options }) => {
    const isJson = form === 'json' || form === 'minified';
    const written = isJson
      ? JSON.stringify({ kind: 'List', items: objects }, null, form === 'json' ? options.indent : 0)
      : objects
          .map((each) => stringify(each, { ...options, defaultKeyType: 'PLAIN', collectionStyle: form }))
          .join('---\n');
    const lines = written
      .split('\n')
      .map((line, index) => line + (isJson || !line ? '' : remarks[index % remarks.length]));
    const before = (encoding === 'utf8' ? '' : '\ufeff') + lines.join('\n').replaceAll('\n', lineEnd);
    const codec = encoding.startsWith('utf16') ? 'utf16le' : 'utf8';
    const ordered = (bytes: Buffer) => (encoding === 'utf16be' ? Buffer.from(bytes).swap16() : bytes);

    const { path, bytes } = await fixed(ordered(Buffer.from(before, codec)));
    const after = ordered(bytes).toString(codec);
    expect(isJson ? JSON.parse(after.replace('\ufeff', '')).items : objectsIn(after)).toEqual(expected);
    // With what was set put back, nothing differs. The first sizeLimit is the one that was added.
    const without = (field: string, text: string) =>
      text.replace(new RegExp(form === 'block' ? `${lineEnd} *${field}` : `${field},( |${lineEnd} *)?`), '');
    const restored = ADDED.reduce((text, [name, value]) => without(`"?${name}"?: ?"?${value}"?`, text), after)
      .replace(/(?<=successfulJobsHistoryLimit"?: ?)3/, '5000')
      .replace('512Mi', '1024Mi');
    expect(restored).toBe(before);

    expect((await lintPaths([path], ALL)).report.actions).toEqual([]);
    expect(readFileSync(path)).toEqual(bytes);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});
