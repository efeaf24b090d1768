import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openJournal, type JournalEntry, type JournalOptions } from '../../src/executor/journal.ts';
import { journalFolders } from '../../src/executor/journal/folders.ts';
import { scratchFile, scratchFolder } from './scratch-folder.ts';

const linesOf = (path: string | URL) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const sample = linesOf(new URL('../formats/journal-v1.jsonl', import.meta.url));
const entries = sample.map((line) => {
  const entry = { ...line };
  for (const field of ['version', 'time', 'run']) delete entry[field];
  return entry as JournalEntry;
});
const [before, after] = entries as [JournalEntry, JournalEntry];

function open(paths: string[], { mostBytes = 1e6, ...options }: Partial<JournalOptions> & { mostBytes?: number } = {}) {
  const said: string[] = [];
  const journal = openJournal({
    candidates: paths.map((path) => ({ path, mostBytes })),
    onNode: false,
    env: {},
    stderr: { write: (text) => said.push(text) },
    now: () => Date.parse(sample[0].time),
    ...options,
  });
  onTestFinished(() => journal.close());
  return { journal, said };
}

function writerPid(): number {
  return Number(execFileSync('pgrep', ['-n', '-P', String(process.pid), '-f', 'node:fs'], { encoding: 'utf8' }));
}

test('nothing is created until the first write', async () => {
  const folder = join(scratchFolder(), 'bilge');
  const { journal } = open([folder]);
  await journal.close();
  expect([existsSync(folder), journal.location]).toEqual([false, undefined]);
});

test('a run is one private file in the version 1 format, in the order written', async () => {
  const folder = join(scratchFolder(), 'state/bilge');
  const { journal, said } = open([folder]);
  await Promise.all(entries.map((entry) => journal.write(entry)));

  const [, run] = /^journal-20260302T093000000Z-(\w{8})\.jsonl$/.exec(basename(journal.location!))!;
  expect(linesOf(journal.location!)).toEqual(sample.map((line) => ({ ...line, run })));
  expect([folder, journal.location!].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(said).toEqual([]);
});

test('a folder that cannot be made is left for the next, and that is said once', async () => {
  const [broken, next] = [join(scratchFile('file', ''), 'bilge'), scratchFolder()];
  const { journal, said } = open([broken, next]);
  for (const entry of entries) await journal.write(entry);
  expect(linesOf(journal.location!)).toHaveLength(3);
  expect(said).toEqual([expect.stringMatching(`cannot write the journal in ${broken} .*ENOTDIR.* goes on in ${next}`)]);
});

test('with no folder left, entries go to stderr', async () => {
  const { journal, said } = open([scratchFile('file', '')]);
  await journal.write(before);
  expect(journal.location).toBe('stderr');
  expect(JSON.parse(said[1]!)).toMatchObject(before);
});

test('a broken stderr does not throw', async () => {
  const { journal } = open([], {
    stderr: {
      write() {
        throw new Error('EPIPE');
      },
    },
  });
  await expect(journal.write(before)).resolves.toBeUndefined();
});

test.each([
  ['SIGSTOP', 'no answer within 3s'],
  ['SIGKILL', ''],
])('after %s of the writer in mid-run, no entry is lost', async (signal, cause) => {
  const { journal, said } = open([scratchFolder(), scratchFolder()], { deadlineMs: 3000 });
  await journal.write(before);
  process.kill(writerPid(), signal);
  await journal.write(after);
  expect(journal.location!.split(', then ').map(linesOf)).toMatchObject([[before], [after]]);
  expect(said).toEqual([expect.stringContaining(cause)]);
});

test('only its own oldest files are pruned', async () => {
  const folder = scratchFolder();
  const own = (day: number): string => `journal-2026010${day}T000000000Z-0000000a.jsonl`;
  for (const name of [own(3), own(4), own(5), own(6), 'journal-notes.jsonl'])
    writeFileSync(join(folder, name), 'x'.repeat(100));
  mkdirSync(join(folder, own(1)));
  symlinkSync('journal-notes.jsonl', join(folder, own(2)));

  const { journal } = open([folder], { mostBytes: 250 });
  await journal.write(before);
  expect(readdirSync(folder).sort()).toEqual([
    own(1),
    own(2),
    own(5),
    own(6),
    basename(journal.location!),
    'journal-notes.jsonl',
  ]);
});

test('the previous run is kept however large it is', async () => {
  const folder = scratchFolder();
  await open([folder]).journal.write(before);
  await open([folder], { mostBytes: 1 }).journal.write(before);
  expect(readdirSync(folder)).toHaveLength(2);
});

test.each([
  ['/own', true, {}, ['/own']],
  [undefined, true, { HOME: '/root' }, ['/var/lib/bilge']],
  [undefined, false, { XDG_STATE_HOME: '/state', HOME: '/home/a' }, ['/state/bilge']],
  [undefined, false, { XDG_STATE_HOME: 'relative', HOME: '/home/a' }, ['/home/a/.local/state/bilge']],
  [undefined, false, {}, []],
])('folder %s, root on a node %s and %j give %j, then /run', (folder, isRootOnNode, env, paths) => {
  expect(journalFolders(folder, isRootOnNode, env).map(({ path }) => path)).toEqual([...paths, '/run/bilge']);
});
