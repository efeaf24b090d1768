import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { crc32, deflateRawSync, gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { assessSaved } from '../../../../src/commands/saved/assess.ts';
import { zipEntries } from '../../../../src/platform/archives/zip.ts';
import { Inflation } from '../../../../src/platform/packed.ts';
import { buildReport } from '../../../../src/report/build.ts';
import { verdictOf } from '../../../../src/report/verdict.ts';
import { list, node, pileup } from '../../../builders/dump.ts';
import { scratchFile, scratchFolder, scratchTree } from '../../scratch-folder.ts';

type Files = Record<string, string | Buffer>;

const json = (value) => JSON.stringify(value, null, 2);
const yaml = (value) => `---\n${stringify(value, { indentSeq: false, aliasDuplicateObjects: false })}`;
const kindless = (items) => items.map((item) => ({ ...item, kind: undefined, apiVersion: undefined }));
const typed = (kind, items) => ({
  ...list(items, `${kind}List`),
  apiVersion: kind.endsWith('Job') ? 'batch/v1' : 'v1',
});
const namespace = (name) => ({
  ...node,
  kind: 'Namespace',
  metadata: { ...node.metadata, name, uid: name },
  status: {},
});

async function scan(path: string, flags = {}) {
  const { assessment, notes } = await assessSaved([path], { output: 'json', ...flags });
  const report = buildReport(assessment, { command: 'scan', flags: [], notes });
  return {
    ...report,
    ...verdictOf(report),
    piles: report.findings.map(({ subject, held }) => [subject.namespace, held.pods]),
  };
}

function tar(files: Files): Buffer {
  const path = join(scratchFolder(), 'a.tar');
  execFileSync('tar', ['-cf', path, '-C', scratchTree(files), '.']);
  return readFileSync(path);
}

function zip(files: Files, checksumOf = crc32, flags = 0): Buffer {
  const fields = (...pairs) =>
    Buffer.concat(pairs.map(([size, value]) => Buffer.from(Uint32Array.of(value).buffer, 0, size)));
  const [entries, index] = [[], []];
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), deflateRawSync(content)];
    const sizes = [checksumOf(content), data.length, Buffer.byteLength(content)].map((value) => [4, value]);
    const common = fields([2, 20], [2, flags], [2, 8], [4, 0], ...sizes, [2, name.length], [2, 0]);
    index.push(
      fields([4, 0x02014b50], [2, 20]),
      common,
      Buffer.alloc(10),
      fields([4, Buffer.concat(entries).length]),
      name,
    );
    entries.push(fields([4, 0x04034b50]), common, name, data);
  }
  const [body, directory, count] = [Buffer.concat(entries), Buffer.concat(index), Object.keys(files).length];
  const end = fields([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, directory.length], [4, body.length], [2, 0]);
  return Buffer.concat([body, directory, end]);
}

const shop = pileup('shop');
const NAMESPACES = ['shop', 'quiet', 'kube-system', 'kube-node-lease'];
const KINDS = { CronJob: [shop.cronJob], Job: shop.jobs, Pod: shop.pods };
const perNamespace = (file): Files =>
  Object.fromEntries(
    NAMESPACES.flatMap((name) =>
      Object.entries(KINDS).map(([kind, items]) =>
        file(name, kind, `${kind.toLowerCase()}s`, name === 'shop' ? items : []),
      ),
    ),
  );

const supportBundle: Files = {
  ...perNamespace((name, kind, plural, items) => [
    `bundle/cluster-resources/${plural}/${name}.json`,
    json(typed(kind, items)),
  ]),
  'bundle/cluster-resources/nodes.json': json(typed('Node', [node])),
  'bundle/cluster-resources/namespaces.json': json(kindless(NAMESPACES.map(namespace))),
  'bundle/cluster-resources/leases-errors.json': json({ shop: 'forbidden' }),
  'bundle/cluster-resources/pods/logs/shop/a/main.log': '{"kind": "Pod", ',
  'bundle/host-collectors/system/cpu.json': 'Error: [',
  'bundle/version.yaml': 'apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n',
};
const olderBundle = perNamespace((name, _, plural, items) => [
  `cluster-resources/${plural}/${name}.json`,
  json(kindless(items)),
]);
const mustGather: Files = {
  ...perNamespace((name, kind, plural, items) => [
    `must-gather.local.1/image-sha256-0/namespaces/${name}/${kind === 'Pod' ? 'core' : 'batch'}/${plural}.yaml`,
    yaml(typed(kind, items)),
  ]),
  // Each pod is there a second time.
  ...Object.fromEntries(
    shop.pods.map((pod) => [
      `must-gather.local.1/image-sha256-0/namespaces/shop/pods/${pod.metadata.name}/${pod.metadata.name}.yaml`,
      yaml(pod),
    ]),
  ),
  'must-gather.local.1/image-sha256-0/cluster-scoped-resources/core/nodes/node-1.yaml': yaml(node),
  'must-gather.local.1/image-sha256-0/static-pods/etcd.yaml': 'apiVersion: v1\nkind: Pod\nmetadata: {name: etcd}\n',
};

describe.each([
  ['a support bundle', supportBundle],
  ['a support bundle of bare arrays', olderBundle],
  ['a must-gather', mustGather],
])('%s', (_, files) => {
  it.each([
    ['a folder', () => scratchTree(files)],
    ['a .tgz', () => scratchFile('a.tgz', gzipSync(tar(files)))],
    ['a .zip', () => scratchFile('a.zip', zip(files))],
  ])('is read as %s, and speaks for a namespace whose lists are empty', async (_, save) => {
    const path = save();
    expect(await scan(path)).toMatchObject({ piles: [['shop', 30]], doubts: [] });
    expect(await scan(path, { namespace: 'quiet', rule: ['cronjob-pileup'] })).toMatchObject({ status: 'clean' });
    await expect(scan(path, { namespace: 'shpo' })).rejects.toThrow('no namespace shpo');
  });
});

it('reads archives in archives, and counts once what it meets twice', async () => {
  const inner = {
    'a.zip': zip({ 'b.tar': tar(supportBundle), '__MACOSX/._pods.json': '\0' }),
    'pods.json.gz': gzipSync(json(list(shop.pods))),
  };
  const folder = scratchTree({ ...supportBundle, 'ticket/no-suffix.tar.gz': gzipSync(tar(inner)) });
  expect(await scan(folder)).toMatchObject({ piles: [['shop', 30]], doubts: [] });
  expect(await scan(scratchFile('download', gzipSync(tar(inner))))).toMatchObject({ piles: [['shop', 30]] });
});

it.each(['other.tgz', 'other.json.gz'])('goes on past a large %s in a tar that it leaves half read', async (name) => {
  const other = gzipSync(Buffer.concat([Buffer.alloc(8), randomBytes(2 ** 20)]), { level: 0 });
  const path = scratchFile('a.tar', tar({ ...supportBundle, [name]: other }));
  expect((await scan(path)).piles).toEqual([['shop', 30]]);
});

it('gives totals only if the bundle has the pods of every namespace', async () => {
  const partial = Object.fromEntries(
    Object.entries(supportBundle).filter(([name]) => !name.endsWith('pods/quiet.json')),
  );
  expect((await scan(scratchTree(supportBundle))).limits).toMatchObject([{ name: 'pod-slots', used: 30 }]);
  expect((await scan(scratchTree(partial))).limits).toEqual([]);
});

it.each([
  ['blog.json', json(list(pileup('blog').all)).slice(0, 3000), 'cut short'],
  ['blog.yaml', yaml(list(pileup('blog').all)).replace(/^kind: List.*/ms, ''), 'cut short'],
  ['blog/pods.json', '', 'it is empty'],
  ['blog/jobs.json', 'Error from server (Forbidden): jobs.batch is forbidden\n', 'kubectl printed an error'],
  ['blog/pods.yaml', yaml(list(kindless(shop.pods))), 'has no kind'],
  ['blog.tgz', () => gzipSync(tar(olderBundle)).subarray(0, 600), 'cut short'],
  ['blog.zip', zip({ 'a.json': '{}' }, () => 0), 'checksum'],
  ['locked.zip', zip({ 'a.json': '{}' }, crc32, 1), 'needs a password'],
  ['blog.tar', Buffer.alloc(600), 'not a tar or zip archive'],
])('a damaged %s hides nothing else, and leaves no all-clear', async (name, content, cause) => {
  const folder = scratchTree({ ...supportBundle, [name]: typeof content === 'function' ? content() : content });
  const { piles, sources, limits } = await scan(folder);
  expect([piles, limits]).toEqual([[['shop', 30]], []]);
  expect(sources).toContainEqual(
    expect.objectContaining({ name: expect.stringContaining(name), detail: expect.stringContaining(cause) }),
  );
  expect((await scan(folder, { namespace: 'quiet', rule: ['cronjob-pileup'] })).status).toBe('unknown');
});

describe('refuses', () => {
  it('archives that are nested without end', async () => {
    const nested = [1, 2, 3, 4].reduce((inner) => zip({ 'a.zip': inner }), zip({}));
    await expect(scan(scratchFile('a.zip', nested))).rejects.toThrow('nested over 3 deep');
  });

  it('an archive that unpacks to far more than it could hold', async () => {
    const size = 2 ** 32;
    const header = tar({ 'a.log': '' }).subarray(512, 1024);
    header.write(size.toString(8).padStart(11, '0'), 124);
    header.fill(' ', 148, 156).write(
      `${header
        .reduce((sum, byte) => sum + byte)
        .toString(8)
        .padStart(6, '0')}\0`,
      148,
    );
    const zeros = Array(size / 2 ** 22).fill(gzipSync(Buffer.alloc(2 ** 22)));
    const path = scratchFile('a.tgz', Buffer.concat([gzipSync(header), ...zeros]));
    await expect(scan(path)).rejects.toThrow('over 256 MiB and 500 times its size');
  });

  it('an archive of too many entries', async () => {
    // A real tar of so many is 512 MB.
    const step = { value: { path: '', isFile: false } };
    let left = 1_000_001;
    const entries = { [Symbol.asyncIterator]: () => ({ next: () => (left-- > 0 ? step : { done: true }) }) };
    vi.doMock('../../../../src/platform/archives/tar.ts', () => ({ tarEntries: () => entries }));
    onTestFinished(() => void vi.doUnmock('../../../../src/platform/archives/tar.ts'));
    await expect(scan(scratchFile('a.tar', tar({ 'a.log': '' })))).rejects.toThrow('over 1,000,000 entries');
  });

  it('a zip in a pipe that is too large to hold', async () => {
    const pipe = Readable.from(Array(257).fill(Buffer.alloc(2 ** 20)));
    await expect(zipEntries(pipe, new Inflation()).next()).rejects.toThrow('over 256 MiB must be a file of its own');
  });

  it('another compression, and says what to do', async () => {
    await expect(scan(scratchFile('a.tar.xz', Buffer.from('fd377a585a00', 'hex')))).rejects.toThrow('xz -dc');
  });
});
