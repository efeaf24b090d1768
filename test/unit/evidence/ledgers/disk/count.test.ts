// Real trees, walked in this process. The lab's suite has mounts, pods and the built walkers.
import { execFileSync } from 'node:child_process';
import { closeSync, linkSync, mkdirSync, readdirSync, realpathSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { pathToBytes } from '../../../../../src/core/path-bytes.ts';
import { countAll, newCount, type WalkerLink } from '../../../../../src/evidence/ledgers/disk/count.ts';
import { entriesOf } from '../../../../../src/evidence/ledgers/disk/entries.ts';
import type { Claim, Filesystem } from '../../../../../src/evidence/ledgers/disk/filesystem.ts';
import { Walker, type Progress } from '../../../../../src/evidence/ledgers/disk/walker.ts';
import type { Detail } from '../../../../../src/evidence/ledgers/ledger.ts';
import { inFolder, mountIdOf, openChild, openFolder, using } from '../../../../../src/platform/linux/beneath.ts';
import { scratchFolder } from '../../../scratch-folder.ts';

const MiB = 2 ** 20;
const POD = { kind: 'Pod', uid: 'u' } as const;

/** A scratch folder that stands for a filesystem mounted at /. */
function disk(device = '8:1') {
  const top = realpathSync(scratchFolder());
  const id = using(openFolder(top), mountIdOf);
  const filesystem: Filesystem = {
    ...{ device, type: 'xfs', name: '/', bytes: 100 * MiB, availableBytes: 50 * MiB, reservedBytes: 0 },
    ...{ inodes: 1000, freeInodes: 0, views: [{ id, root: '/', path: top }], binds: [{ id, root: '/', path: '/' }] },
  };
  return {
    top,
    write(path: string, bytes = 0) {
      mkdirSync(pathToBytes(dirname(top + path)), { recursive: true });
      writeFileSync(pathToBytes(top + path), Buffer.alloc(bytes, 1));
    },
    du: (flag: string) => parseInt(execFileSync('du', ['-s', flag, top], { encoding: 'utf8' })),
    count: (...claims: Claim[]) =>
      newCount(
        filesystem,
        claims.map((claim) => ({ ...claim, device, folder: claim.path })),
      ),
  };
}

/** Each call is one turn. */
async function walk(
  counts: ReturnType<typeof newCount>[],
  { walkers = 1, onReply = (_: Progress, __: () => void): unknown => [_, __] } = {},
) {
  const stop = new AbortController();
  const notes: string[] = [];
  const links = Array.from({ length: walkers }, (): WalkerLink => {
    let walker = new Walker();
    return {
      async walk(order) {
        const progress = structuredClone(walker.walk(structuredClone(order)));
        if ((await onReply(progress, () => stop.abort())) !== 'hang') return progress;
        walker = new Walker();
        return undefined;
      },
    };
  });
  await countAll(counts, links, { signal: stop.signal, sliceMs: 0, note: (text) => notes.push(text), onProgress() {} });
  return notes;
}

const total = (some: { amount: number }[]) => some.reduce((sum, { amount }) => sum + amount, 0);

function expectPartsToFit(details: Pick<Detail, 'amount' | 'parts'>[]) {
  for (const { amount, parts = [] } of details) {
    expect(total(parts)).toBeLessThanOrEqual(amount);
    expectPartsToFit(parts);
  }
}

describe.runIf(process.platform === 'linux')('the count of a disk', () => {
  it.each([1, 2, 3])('is what du finds, with %i walkers', async (walkers) => {
    const { top, write, du, count } = disk();
    for (let n = 0; n < 600; n++) write(`/data/${n % 7}/${n % 5}/${n}`, n % 50 === 0 ? 70_000 : 0);
    for (let n = 0; n < 2500; n++) mkdirSync(`${top}/wide/${n}`, { recursive: true });
    write('/pod/linked', MiB);
    for (const name of ['/pod/again', '/data/elsewhere']) linkSync(`${top}/pod/linked`, top + name);
    write('/sparse', 5000);
    truncateSync(`${top}/sparse`, 2 ** 33);
    symlinkSync('/usr', `${top}/link`);
    const counted = count({ owner: POD, use: 'empty-dir', path: '/pod' }, { owner: POD, use: 'logs', path: '/gone/x' });
    const open = readdirSync('/proc/self/fd').length;
    let shares = 0;
    await walk([counted], { walkers, onReply: ({ shared }) => (shares += shared.length) });

    expect(shares > 0).toBe(walkers > 1);
    expect(counted).toMatchObject({ unfinished: 0, hasMissed: false });
    expect(counted.total.bytes).toBeCloseTo(du('-B1'));
    expect(counted.total.inodes).toBeCloseTo(du('--inodes'));
    const entries = entriesOf(counted, 'bytes', new Set(), []);
    expect(Math.abs(total(entries) - du('-B1'))).toBeLessThan(3);
    expect(entries.find(({ use }) => use === 'empty-dir')!.amount / MiB).toBeCloseTo(2 / 3, 1);
    expect(entriesOf(counted, 'inodes', new Set(), [])[0]).toMatchObject({ path: '/wide', amount: 2501 });
    expectPartsToFit(entries);
    expect(readdirSync('/proc/self/fd')).toHaveLength(open);
  });

  it('names the folder that matters as its owner sees it, whatever its bytes', async () => {
    const { write, count } = disk();
    const odd = 'a\n\x1b[2J\udcff';
    for (const name of ['1', '2', '3']) write(`/store/7/fs/tmp/${odd}/${name}`, MiB);
    write('/store/7/fs/etc/small', 100);
    write('/store/blob', 2 * MiB);
    write('/var/lib/app/db/wal', MiB);
    write('/var/lib/core.412', MiB / 2);
    const counted = count(
      { owner: POD, use: 'layer', name: 'app', path: '/store/7/fs', seenAs: '/' },
      { owner: { kind: 'Image', image: 'i' }, use: 'image', path: '/store/blob' },
    );
    await walk([counted]);
    expect(entriesOf(counted, 'bytes', new Set(['8:1 /var', '8:1 /var/lib']), []).slice(0, 4)).toMatchObject([
      { use: 'layer', count: 4, parts: [{ path: `/tmp/${odd}`, count: 3, parts: [{ amount: MiB }, {}, {}] }] },
      { use: 'image', amount: 2 * MiB },
      { owner: { kind: 'Path', path: '/var/lib/app' }, parts: [{ path: '/var/lib/app/db/wal', amount: MiB }] },
      { use: 'core-dumps', path: '/var/lib/core.412' },
    ]);
  });

  it('makes no holder of an empty mount point, and takes layers of known size out of what nobody owns', async () => {
    const { top, write, count } = disk();
    mkdirSync(`${top}/empty`);
    write('/covered/file', MiB);
    write('/snapshots/1/fs/file', 2 * MiB);
    write('/snapshots/2/fs/file', 3 * MiB);
    const holds = [{ owner: { kind: 'Image', image: 'i' }, use: 'unused-image', bytes: 2 * MiB, inodes: 3 } as const];
    const counted = count(
      ...['/empty', '/covered'].map((path): Claim => ({ owner: { kind: 'Path', path }, use: 'beneath-mount', path })),
      { owner: { kind: 'Runtime', name: 'containerd' }, use: 'unowned', path: '/snapshots', holds },
    );
    await walk([counted]);
    const entries = entriesOf(counted, 'bytes', new Set(), []).filter(({ use }) => use !== 'folder');
    expect(entries.map(({ use, amount }) => [use, Math.floor(amount / MiB)])).toEqual([
      ['unowned', 3],
      ['unused-image', 2],
      ['beneath-mount', 1],
    ]);
  });

  it('reaches the end of a tree deeper than any path, with few records', async () => {
    const { top, du, count } = disk();
    onTestFinished(() => void execFileSync('find', [top, '-mindepth', '1', '-delete']));
    let folder = openFolder(top);
    for (let level = 0; level < 2500; level++) {
      for (const name of ['d', 'e']) mkdirSync(inFolder(folder, name));
      folder = using(folder, (parent) => openChild(parent, 'd'));
    }
    closeSync(folder);
    const counted = count();
    const folders = new Set<string>();
    await walk([counted], {
      walkers: 2,
      onReply: ({ records }) => records.forEach(({ folder }) => folders.add(folder)),
    });
    expect(counted).toMatchObject({ hasMissed: false, total: { inodes: du('--inodes') } });
    expect(folders.size).toBeLessThan(100);
  });

  it('passes over what vanishes', async () => {
    const { top, write, count } = disk();
    for (let n = 0; n < 900; n++) write(`/going/${n % 3}/${n}`);
    const counted = count();
    await walk([counted], { onReply: () => rmSync(`${top}/going`, { recursive: true, force: true }) });
    expect(counted).toMatchObject({ unfinished: 0, hasMissed: false });
    expect(counted.total.files).toBeLessThan(900);
  });

  it("has pods' trees when it is stopped, the small ones whole", async () => {
    const { write, count } = disk();
    for (const tree of ['/other', '/large']) for (let n = 0; n < 1500; n++) write(`${tree}/${n}`);
    write('/small/file');
    const counted = count(...['/large', '/small'].map((path): Claim => ({ owner: POD, use: 'empty-dir', path })));
    let replies = 0;
    await walk([counted], { onReply: (_, stop) => ++replies === 3 && stop() });
    const [rest, large, small] = counted.trees.map(({ size }) => size.files);
    expect([counted.unfinished, rest, small]).toEqual([2, 0, 1]);
    expect(large).toBeGreaterThan(500);
  });

  it('gives up a disk that does not answer, and counts the others', async () => {
    const [sick, sound] = [disk('8:1'), disk('8:2')];
    sick.write('/pod/file');
    sound.write('/file');
    const counts = [sick.count({ owner: POD, use: 'logs', path: '/pod' }), sound.count()];
    let replies = 0;
    const notes = await walk(counts, { onReply: () => (++replies === 1 ? 'hang' : undefined) });
    expect(notes).toEqual(['/ was not counted in full: it did not answer within 30s']);
    expect(counts).toMatchObject([{ unfinished: 2 }, { unfinished: 0, total: { files: 1 } }]);
    expect(replies).toBe(2);
  });

  it('does not walk a mount that has taken the place of the one it was given', async () => {
    const { write, count } = disk();
    write('/file');
    const counted = count();
    counted.filesystem.views[0]!.id++;
    await walk([counted]);
    expect(counted).toMatchObject({ hasMissed: true, total: { inodes: 0 } });
  });

  it.runIf(process.geteuid?.() === 0)('leaves access times alone', async () => {
    const { top, write, count } = disk();
    write('/folder/file', 10);
    const paths = [top, `${top}/folder`, `${top}/folder/file`];
    for (const path of paths) utimesSync(path, 1, 2);
    await walk([count()]);
    expect(paths.map((path) => statSync(path).atimeMs)).toEqual([1000, 1000, 1000]);
  });
});
