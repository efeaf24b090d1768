import { writeFileSync } from 'node:fs';
import { parse } from 'parse5';
import { describe, expect, it } from 'vitest';
import { reportOfSaved } from '../../../../src/commands/why/saved.ts';
import { ONLY_FOR_ACCOUNTS } from '../../../../src/evidence/ledgers/index.ts';
import { redact } from '../../../../src/evidence/redact.ts';
import { FORMATS } from '../../../../src/report/formats.ts';
import { render } from '../../../../src/report/render.ts';
import { reportSchema } from '../../../../src/report/schema.ts';
import { verdictOf } from '../../../../src/report/verdict.ts';
import { cartPod, folder, fullDisk, fullNode, GiB, ledger, ofPath, ofPod } from '../../../builders/ledger.ts';
import { HOUR, NOW } from '../../../builders/node.ts';
import { scratchFolder } from '../../scratch-folder.ts';

const memory = (entries, used = GiB) =>
  ledger(entries, { resource: 'memory', name: 'node', filesystem: undefined, used, limit: 8 * GiB });

function saved(ledgers, { takenAt = NOW, parts = fullNode(), sources = [], scopes = ['node'] } = {}) {
  const snapshot = {
    takenAt,
    origin: { scopes, context: 'lab' },
    sources: [...Object.keys(ledgers).map((name) => ({ name, status: 'ok' })), ...sources],
    parts: { ...parts, ...ledgers },
  };
  const path = `${scratchFolder()}/${takenAt}.json`;
  writeFileSync(path, JSON.stringify({ kind: 'snapshot', version: 1, ...redact(snapshot, ONLY_FOR_ACCOUNTS) }));
  return path;
}

const why = (resource, ...from) => reportOfSaved({ resource, from, output: 'table' });
const table = (report) => render(report, 'table', { color: false });

it('prints who holds a disk, what grows, and where each holder leads', async () => {
  const before = saved({ 'disk-ledgers': [fullDisk(33 * GiB)] }, { takenAt: NOW - HOUR });
  const report = await why('disk', saved({ 'disk-ledgers': [fullDisk()] }), before);
  expect(reportSchema.safeParse(report).error).toBeUndefined();
  expect((await table(report)).split('\n\n')[1]).toMatchInlineSnapshot(`
    "Disk /var on node-1 (nodefs, imagefs)
      71 GiB of 80 GiB (89%); +2 GiB/h; the kubelet evicts at 72 GiB, in about 30m
        38.5 GiB  54%  Deployment shop/cart, 2 pods  +2 GiB/h
                         35.5 GiB  writable layer of app in cart-5d9c7-a, /tmp/render (41,203 files)  +2 GiB/h
                            3 GiB  logs in cart-5d9c7-b
                            Bound  set resources.limits.ephemeral-storage
          14 GiB  20%  1 image in use
                           14 GiB  localhost/cart:1
          10 GiB  14%  /var/mnt/backup, hidden beneath the mount
                            Bound  set RequiresMountsFor on whatever writes there, so that it waits for the mount
           6 GiB   8%  /var/crash, core dumps (4 files)
                            Bound  set MaxUse in coredump.conf, or LimitCORE=0 on the unit
           2 GiB   3%  1 unused image
                              Run  bilge relieve --context lab --target 'imagefs.available>11Gi'
         512 MiB   1%  not accounted for"
  `);
  expect(verdictOf(report)).toMatchObject({
    status: 'clean',
    summary: 'Disk /var on node-1 is 89% used, and the fastest growing share is that of Deployment shop/cart',
  });
});

it('starts with what is nearest to where the kubelet evicts, and names what comes next', async () => {
  const report = await why(
    undefined,
    saved({ 'disk-ledgers': [fullDisk()], 'memory-ledgers': [memory([], 7.5 * GiB)] }),
  );
  expect(report.accounts).toMatchObject([{ resource: 'disk' }]);
  expect(report.notes).toEqual([expect.stringContaining('Next come memory at 93%')]);
});

it("offers a rule for an ended pod's memory volume, and a setting for a live one's", async () => {
  const parts = fullNode({ pods: [cartPod('a', { phase: 'Failed', controller: undefined }), cartPod('b')] });
  const volumes = memory([ofPod('a', 'memory-volume', 2), ofPod('b', 'memory-volume', 1)]);
  const [{ holders }] = (await why('memory', saved({ 'memory-ledgers': [volumes] }, { parts }))).accounts;
  expect(holders).toMatchObject([
    { what: 'which has ended', command: 'bilge reclaim --context lab --rule terminated-pod-volume' },
    { command: undefined, bound: 'set sizeLimit on the emptyDir' },
  ]);
});

describe('does not exit 0', () => {
  it('on a partial count, and says so', async () => {
    const report = await why('disk', saved({ 'disk-ledgers': [{ ...fullDisk(), isPartial: true }] }));
    expect([verdictOf(report).status, await table(report)]).toEqual(['unknown', expect.stringContaining('PARTIAL')]);
  });

  it('where a limit that may be nearer could not be read', async () => {
    const sources = [{ name: 'memory-ledgers', status: 'failed', code: 'error' }];
    const report = await why(undefined, saved({ 'disk-ledgers': [fullDisk()] }, { sources }));
    expect(verdictOf(report).doubts).toEqual(['memory-ledgers could not be read']);
  });

  it('with nothing counted', async () => {
    expect(verdictOf(await why('disk', saved({ 'disk-ledgers': [] }))).doubts).toEqual(['nothing was counted']);
  });
});

it.each([
  ['disk', () => 'test/formats/snapshot-v1.json', 'holds no accounts'],
  ['disk', () => saved({ 'disk-ledgers': [{ resource: 'disk' }] }), 'is damaged'],
  ['database', () => saved({ 'disk-ledgers': [] }), 'only a node was read'],
  ['inotify', () => saved({}, { scopes: ['cluster'] }), 'pass --node NAME'],
])('refuses %s from a file that cannot tell it', async (resource, path, message) => {
  await expect(why(resource, path())).rejects.toThrow(message);
});

describe('a name stays text', () => {
  const AWKWARD = '/a\n\x1b[2J<b>"`x`[a](b)\udcff';
  const named = (name) => {
    const entries = [ofPath(name, 'folder', 9 * GiB, { parts: [folder(`${name}/x`, 9 * GiB)] })];
    return why('disk', saved({ 'disk-ledgers': [ledger(entries, { name })] }));
  };

  it.each(FORMATS)('in -o %s', async (format) => {
    const [plain, awkward] = await Promise.all(
      ['/a', AWKWARD].map(async (name) => render(await named(name), format, { color: false })),
    );
    expect(awkward).not.toMatch(/(?!\n)[\p{Cc}\p{Cs}]/u);
    expect(awkward.split('\n')).toHaveLength(plain.split('\n').length);
  });

  it('in the picture, each of whose links opens a level of it', async () => {
    const all = (node) => [node, ...(node.childNodes ?? []).flatMap(all)];
    const nodes = all(parse(await render(await named(AWKWARD), 'html', { color: false })));
    const values = (wanted) => nodes.flatMap(({ attrs = [] }) => attrs.filter(({ name }) => name === wanted));
    expect(nodes.filter(({ nodeName, childNodes }) => nodeName === 'b' && childNodes[0].value.includes('x'))).toEqual(
      [],
    );
    expect(values('href').length).toBeGreaterThan(0);
    for (const { value } of values('href')) expect(values('id').map((id) => `#${id.value}`)).toContain(value);
  });
});
