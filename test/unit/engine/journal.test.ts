import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { basename, join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { build } from '../../../scripts/build.mjs';
import {
  journalFolders,
  openJournal,
  pastJournalFolders,
  type JournalEntry,
  type JournalOptions,
} from '../../../src/engine/journal.ts';
import { scratchFile, scratchFolder } from '../scratch-folder.ts';

const linesOf = (path: string | URL) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const sample = linesOf(new URL('../../formats/journal-v1.jsonl', import.meta.url));
const entries = sample.map((line) => {
  const entry = { ...line };
  for (const field of ['version', 'time', 'run']) delete entry[field];
  return entry as JournalEntry;
});
const [before, after] = entries as [JournalEntry, JournalEntry];

let built: string;
beforeAll(async () => {
  built = mkdtempSync(join(tmpdir(), 'bilge-journal-'));
  await build(built, {});
  return () => rmSync(built, { recursive: true });
});

function open(paths: string[], { mostBytes = 1e6, ...options }: Partial<JournalOptions> & { mostBytes?: number } = {}) {
  const said: string[] = [];
  const journal = openJournal({
    candidates: paths.map((path) => ({ path, mostBytes })),
    script: join(built, 'file-worker.cjs'),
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
  return Number(execFileSync('pgrep', ['-n', '-P', String(process.pid), '-f', 'file-worker'], { encoding: 'utf8' }));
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
  const refusals = await Promise.all(entries.map((entry) => journal.write(entry)));
  expect(refusals.filter(Boolean)).toEqual([]);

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

test('with no folder left, entries go to stderr without their bodies, and one that had a body is refused', async () => {
  const { journal, said } = open([scratchFile('file', '')]);
  const bare = { ...before, record: undefined };
  const secret = { ...before, record: { env: [{ name: 'PASSWORD', value: 'hunter2' }] } };
  const answers = await Promise.all([secret, bare, after].map((entry) => journal.write(entry)));

  expect(answers).toEqual([{ refused: expect.stringContaining('journalFolder') }, undefined, undefined]);
  expect(journal.location).toBe('stderr');
  expect(said.join()).not.toContain('hunter2');
  const lines = said[1]!
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toMatchObject([{ intent: before.intent }, { intent: before.intent }, after]);
  expect(lines.map(({ recordOmitted }) => recordOmitted)).toEqual([true, undefined, undefined]);
});

test('a broken stderr does not throw', async () => {
  const { journal } = open([], {
    stderr: {
      write() {
        throw new Error('EPIPE');
      },
    },
  });
  await expect(journal.write(after)).resolves.toBeUndefined();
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
  [undefined, false, {}, [join(userInfo().homedir, '.local/state/bilge')]],
])(
  'folder %s, root on a node %s and %j give %j, then /run and a temporary folder',
  (folder, isRootOnNode, env, paths) => {
    expect(journalFolders(folder, isRootOnNode, env).map(({ path }) => path)).toEqual([
      ...paths,
      '/run/bilge',
      expect.stringMatching(/\/bilge-[0-9a-f]{16}$/),
    ]);
  },
);

test.each([{}, { HOME: '' }, { XDG_STATE_HOME: '/state' }])("history finds the user's journals with %j", (env) => {
  expect(pastJournalFolders(undefined, env)).toContain(join(userInfo().homedir, '.local/state/bilge'));
});
