import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Extent } from '../../../src/core/progress.ts';
import { pods } from '../../../src/evidence/index.ts';
import { stillThere } from '../../../src/evidence/node/second-sighting.ts';
import { Host } from '../../../src/platform/host.ts';
import { podOf } from '../../builders/floods.ts';
import { readSnapshot, sourceProgress } from '../../../src/evidence/read.ts';
import { readFiles } from '../../../src/lint/input/files.ts';
import { visitFiles } from '../../../src/platform/archives/unpack.ts';
import { createProgress } from '../../../src/report/progress.ts';
import { MemoryCluster } from '../../builders/cluster.ts';
import { holdTime } from '../hold-time.ts';

function screen(isTTY: boolean) {
  const stream = Object.assign(new PassThrough(), { isTTY, cursorTo() {}, moveCursor() {}, clearLine() {} });
  return { stream, drain: () => String(stream.read() ?? '') };
}

test.each([
  [false, {}],
  [true, { TERM: 'dumb' }],
  [true, { CI: 'true' }],
])('progress is silent when isTTY is %s with %j', (isTTY, env) => {
  const { stream, drain } = screen(isTTY);
  const progress = createProgress(stream, env);
  progress.update('reading');
  progress.stop();
  expect(drain()).toBe('');
});

test("without a terminal, a long run's progress is a line now and then", () => {
  const { stream, drain } = screen(false);
  const progress = createProgress(stream, {});
  progress.update('deleting \x07', { done: 1, total: 900, isLong: true });
  progress.update('deleting', { done: 2, total: 900, isLong: true });
  expect(drain()).toBe('bilge: deleting \\x07 (1 of 900)\n');
});

test('progress leaves signals alone and the cursor shown, and stays stopped', () => {
  const listeners = () => [process.listenerCount('SIGINT'), process.listenerCount('SIGTERM')];
  const before = listeners();
  const { stream, drain } = screen(true);
  const progress = createProgress(stream, {});

  progress.update('reading');
  progress.update('deleting \x07');
  const shown = drain();
  expect(listeners()).toEqual(before);
  progress.stop();
  drain();
  progress.update('late');

  expect(shown).toContain('deleting \\x07');
  expect(shown.lastIndexOf('[?25h')).toBeGreaterThan(shown.lastIndexOf('[?25l'));
  expect(drain()).toBe('');
});

describe('the line', () => {
  /** What `--node` relays is what a terminal shows. */
  function watched(quietMs?: number) {
    holdTime('performance', 'setInterval', 'clearInterval');
    const lines: string[] = [];
    const { stream, drain } = screen(false);
    const { update, stop } = createProgress(stream, {}, { relay: (line) => lines.push(line), quietMs });
    /** One update every 100 ms. */
    function advance(from: number, to: number, extent: Extent): void {
      for (let done = from; done <= to; done++) {
        update('work', { done, ...extent });
        vi.advanceTimersByTime(100);
      }
    }
    return { lines, update, stop, advance, drain };
  }

  test.each<[string, Extent, string]>([
    ['a total', { total: 129 }, 'work (29 of 129, about 11s left)'],
    ['no total', { unit: 'files' }, 'work (29 files, 3s so far)'],
    ['a total that it has passed', { total: 9, unit: 'inodes' }, 'work (29 inodes, 3s so far)'],
    ['unlike parts', { total: 129, unit: 'sources', isUneven: true }, 'work (29 of 129 sources, 3s so far)'],
    ['a deadline that comes first', { total: 129, until: 8000 }, 'work (29 of 129, waits at most 5s)'],
    ['a deadline that comes later', { total: 129, until: 60_000 }, 'work (29 of 129, about 11s left)'],
  ])('with %s', (_, extent, line) => {
    const { lines, advance, drain } = watched();
    advance(0, 29, extent);
    expect([lines.at(-1), drain()]).toEqual([line, '']);
  });

  test('gives no time left before the pace is known, or once the work has stalled', () => {
    const { lines, advance } = watched();
    advance(0, 7, { total: 100 });
    expect(lines.join()).not.toContain('left');
    vi.advanceTimersByTime(15_000);
    expect(lines.at(-1)).toBe('work (7 of 100, 15s so far)');
  });

  test("does not take one piece of work's pace for the next one's", () => {
    const { lines, advance } = watched();
    advance(0, 29, { total: 30 });
    advance(1, 1, { total: 5000 });
    expect(lines.at(-1)).toBe('work (1 of 5,000)');
  });

  test('counts a wait down by itself, until it is stopped', () => {
    const { lines, update, stop } = watched();
    update('waiting', { until: 3000 });
    vi.advanceTimersByTime(1500);
    stop();
    vi.advanceTimersByTime(5000);
    expect(lines).toEqual(['waiting (waits at most 3s)', 'waiting (waits at most 2s)']);
  });

  test('is drawn a few times a second however many updates come, and not at all for quick work', () => {
    const { lines, update } = watched(1000);
    for (let done = 0; done < 2000; done++) {
      update('work', { done: done * 2 ** 20, total: 2 ** 32, unit: 'bytes' });
      if (done === 999) expect(lines).toEqual([]);
      vi.advanceTimersByTime(1);
    }
    expect(lines.length).toBeLessThan(12);
    expect(lines.at(-1)).toMatch(/^work \(2(\.0)? GiB of 4(\.0)? GiB, about 3s left\)$/);
  });
});

test('a reading counts its sources, and names those that it waits for', async () => {
  const progress = vi.fn();
  const first = { name: 'first', role: 'other', read: async () => 1 };
  const second = { name: 'second', role: 'other', needs: [first], read: async () => 2 };
  const environment = { ...new MemoryCluster().environment(), onSources: sourceProgress('Reading', progress) };
  await readSnapshot([second] as never, environment, { scopes: ['cluster'] });
  expect(progress.mock.calls).toMatchObject([
    ['Reading: first', { done: 0, total: 2 }],
    ['Reading: second', { done: 1, total: 2 }],
  ]);
});

test.each([
  ['the cluster', undefined, 1200],
  ['a namespace', 'default', undefined],
])(
  "a reading of %s counts its pods, out of the API server's figure where that applies",
  async (_, namespace, total) => {
    const progress = vi.fn();
    const cluster = new MemoryCluster(Array.from({ length: 1200 }, (_, n) => podOf(`a-${n}`)));
    const counts = { name: 'object-counts', role: 'other', read: async () => ({ counts: { pods: 1200 } }) };
    const environment = { ...cluster.environment(), namespace, onSources: sourceProgress('Reading', progress) };
    await readSnapshot([{ ...pods, after: [counts] }] as never, environment, { scopes: ['cluster'] });
    expect(progress).toHaveBeenCalledWith('Reading: pods', { done: 1000, total, unit: 'pods' });
  },
);

test.each([
  ['says until when', [], true],
  [
    'gives no end while a source without one is read',
    [{ name: 'api', role: 'other', read: () => new Promise(setImmediate) }],
    false,
  ],
])('a reading that waits to see a suspect again %s', async (_, others, hasEnd) => {
  const progress = vi.fn();
  const read = (context) => stillThere(context, ['a'], String, async () => []);
  const environment = {
    ...new MemoryCluster().environment(),
    host: new Host({}),
    onSources: sourceProgress('Reading', progress),
  };
  const startedAt = performance.now();
  await readSnapshot([...others, { name: 'slow', role: 'other', read }] as never, environment, { scopes: ['node'] });
  expect(progress.mock.calls.some(([, { until }]) => until >= startedAt + 5000)).toBe(hasEnd);
});

describe('files are counted by their bytes on disk', () => {
  function folderOf(files: Record<string, string | Buffer>): { folder: string; total: number } {
    const folder = mkdtempSync(join(tmpdir(), 'bilge-progress-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
    return { folder, total: Object.values(files).reduce((sum, content) => sum + content.length, 0) };
  }
  const manifest = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n${'# more\n'.repeat(20_000)}`;

  test('by lint', async () => {
    const { folder, total } = folderOf({ 'a.yaml': manifest, 'b.yaml': '', 'c.yaml': manifest });
    const progress = vi.fn();
    await readFiles([folder], () => undefined, { progress });
    expect(progress).toHaveBeenCalledWith(`Checking ${folder}/a.yaml`, { done: 65_536, total, unit: 'bytes' });
    expect(progress).toHaveBeenLastCalledWith(`Checking ${folder}/c.yaml`, { done: total, total, unit: 'bytes' });
  });

  test('by --from, though one is left unread and one is compressed', async () => {
    const { folder, total } = folderOf({ 'a.yaml': manifest, 'b.yaml.gz': gzipSync(manifest) });
    const progress = vi.fn();
    await visitFiles(folder, folder, { read: () => Promise.resolve(), fail: expect.unreachable }, progress);
    expect(progress).toHaveBeenLastCalledWith(`Reading ${folder}/b.yaml.gz`, { done: total, total, unit: 'bytes' });
  });
});
