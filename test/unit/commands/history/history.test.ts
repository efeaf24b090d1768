import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readJournals } from '../../../../src/commands/history/journal.ts';
import { FORMATS } from '../../../../src/report/formats.ts';
import { render } from '../../../../src/report/render.ts';
import { verdictOf } from '../../../../src/report/verdict.ts';
import { ago, NOW } from '../../../builders/cluster.ts';
import { expectValidReport } from '../../../schema.ts';
import { scratchFolder } from '../../scratch-folder.ts';
import { HERE, ID, linesOf, Scene, step, textOf } from './scene.ts';

const sample = (name: string): string => readFileSync(new URL(`../../../formats/${name}`, import.meta.url), 'utf8');
const DELETE = step('delete-job', 'Job default/a');
const UNMOUNT = step('unmount', '/mnt/a', { rule: 'terminated-pod-volume', namespace: undefined });
const idOf = (count: number): string => count.toString(16).padStart(12, '0');
const targetsOf = ({ actions }) => actions.map(({ target }) => target);

test("the first release's journal shows whole, under an id that never changes", async () => {
  const scene = new Scene();
  scene.journal(sample('journal-v1.jsonl'));
  const report = await scene.history();
  expectValidReport(JSON.parse(JSON.stringify(report)));
  expect(report.actions).toEqual([
    {
      ...{ id: '7f3f54ed275c', at: '2026-03-02T09:30:00.000Z', by: 'unknown', finding: '3f9a1c07be' },
      ...{ rule: 'cronjob-pileup', namespace: 'default', action: 'delete-job', risk: 'safe', outcome: 'done' },
      ...{ target: 'Job default/hello-29540700', detail: 'scheduled for 2026-03-02T09:00:00Z' },
      ...{ freed: { pods: 1, jobs: 1 }, undo: 'bilge undo 7f3f54ed275c --context prod' },
    },
  ]);
});

test("the first release's report objects show whole, and what is in the journal too shows once", async () => {
  const scene = new Scene();
  const unnamed = { rule: undefined, namespace: undefined };
  scene.journal(linesOf(UNMOUNT, null));
  scene.publish('node-1', [{ ...UNMOUNT, ...unnamed, at: ago(29) }]);
  scene.publish(undefined, [{ ...DELETE, ...unnamed, at: ago(5) }]);
  const { actions } = await scene.history();
  expect(actions).toMatchObject([
    { action: 'unmount', by: 'bilge-agent', node: 'node-1', rule: 'terminated-pod-volume' },
    { action: 'delete-job', by: 'bilge-controller', rule: 'cronjob-pileup', namespace: 'default' },
  ]);
  expect((await scene.history({ namespace: 'default' })).actions).toEqual([actions[1]]);
});

test('a journal with stamps, and what a node relayed, opens whole', async () => {
  const scene = new Scene();
  scene.journal(sample('journal-stamped-v1.jsonl'));
  expect((await scene.history()).actions).toMatchObject([
    { id: ID, by: 'alice', node: 'node-1', namespace: 'shop', undoneBy: 'bbbbbbbbbbbb' },
    { id: 'bbbbbbbbbbbb', by: 'alice', action: 'uncordon', outcome: 'done', undoes: ID },
  ]);
});

test('the stored samples of report objects open', async () => {
  const scene = new Scene(['nodereport-v1.json', 'clusterreport-v1.json'].map((name) => JSON.parse(sample(name))));
  expect((await scene.history()).sources.map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
});

test('a step whose run died is listed as in doubt, and a torn line is named', async () => {
  const scene = new Scene();
  scene.journal(textOf(linesOf(DELETE)).slice(0, -20));
  const report = await scene.history();
  expect(report.actions).toMatchObject([
    { id: ID, outcome: 'failed', reason: expect.stringMatching('may or may not') },
  ]);
  expect(report.sources[0].detail).toMatch('ends in the middle of a line');
  expect(verdictOf(report)).toMatchObject({
    status: 'clean',
    summary: expect.stringMatching('journal listed in part'),
  });
});

test('a damaged or endless line is counted, costs no other, and leaves no all-clear; a later kind is passed over', async () => {
  const scene = new Scene();
  const path = scene.journal('null\n{"version":2}\n{"version":1,"event":"later"}\n');
  truncateSync(path, 70 * 2 ** 20);
  appendFileSync(path, `\n${textOf(linesOf(DELETE))}`);
  const report = await scene.history();
  expect([targetsOf(report), verdictOf(report).status]).toEqual([['Job default/a'], 'unknown']);
  expect(report.sources[0].detail).toMatch(/^3 lines of /);
});

test('of too many, the latest are listed and the cut is said', async () => {
  const scene = new Scene();
  for (const first of [0, 1500])
    scene.journal(Array.from({ length: 1500 }, (_, index) => linesOf(DELETE, { id: idOf(first + index) })).flat());
  const { entries, gaps } = await readJournals(
    { ...scene.places, isWanted: () => true, most: 3 },
    AbortSignal.timeout(1e5),
  );
  expect(entries.map(({ action }) => [action.id, action.outcome])).toEqual(
    [2997, 2998, 2999].map((n) => [idOf(n), 'done']),
  );
  expect(gaps).toEqual([{ detail: expect.stringMatching('only the latest 3 actions') }]);
});

test('a run whose journal moved is put together', async () => {
  const [scene, other] = [new Scene(), new Scene()];
  const [before, after] = linesOf(DELETE);
  scene.journal([before]);
  other.journal([after]);
  scene.places.candidates.push(other.folder);
  expect((await scene.history()).actions).toMatchObject([{ id: ID, outcome: 'done' }]);
});

test('what someone else may have written is left out and named: a file that others may write, a link, a pipe', async () => {
  const [scene, other] = [new Scene(), new Scene()];
  chmodSync(scene.journal(linesOf(DELETE)), 0o666);
  symlinkSync(other.journal(linesOf(DELETE)), join(scene.folder, 'journal-link.jsonl'));
  execFileSync('mkfifo', [join(scene.folder, 'journal-pipe.jsonl')]);
  scene.places.candidates.push(join(scratchFolder(), 'absent'));
  const { actions, sources } = await scene.history();
  expect([actions, sources[0].detail]).toEqual([[], expect.stringMatching(/not a plain file.*link.*other users may/)]);
});

test('the flags narrow it, and what they hide is counted', async () => {
  const scene = new Scene();
  scene.journal([...linesOf(DELETE, {}, undefined, ago(90)), ...linesOf(UNMOUNT, { id: idOf(1), node: 'node-1' })]);
  scene.publish('node-2', [{ ...UNMOUNT, id: idOf(2), target: '/mnt/b', namespace: 'shop', at: ago(1) }]);
  for (const [flags, targets] of [
    [{ since: { agoMs: 3_600_000 } }, ['/mnt/a', '/mnt/b']],
    [{ since: { at: NOW - 120_000 } }, ['/mnt/b']],
    [{ namespace: 'default,shop' }, ['Job default/a', '/mnt/b']],
    [{ rule: ['cronjob-pileup'] }, ['Job default/a']],
    [{ node: 'node-2' }, ['/mnt/b']],
  ]) {
    const report = await scene.history(flags);
    expect([targetsOf(report), report.coverage.filtered]).toEqual([targets, 3 - targets.length]);
  }
});

test("another cluster's actions are set aside, though it has had the same address", async () => {
  const scene = new Scene();
  scene.journal(linesOf(DELETE, { cluster: { ...HERE, context: 'staging', uid: 'other' } }, {}));
  expect(await scene.history()).toMatchObject({ actions: [], notes: [expect.stringMatching(/1 action .*staging/)] });
  expect((await scene.history({ allContexts: true })).actions).toMatchObject([
    { context: 'staging', undo: `bilge undo ${ID} --context staging` },
  ]);
});

test('a node speaks only for itself, and gives no command', async () => {
  const scene = new Scene();
  scene.journal(linesOf(DELETE, {}, {}));
  const forged = { id: '$(id)', by: 'alice', undo: 'rm -rf /', undoes: ID, context: 'x', why: 'run `rm x`' };
  scene.publish('node-1', [{ ...step('suspend-cronjob', 'CronJob default/hello'), ...forged, at: ago(1) }]);
  const [own, told] = (await scene.history()).actions;
  expect(own.undoneBy).toBeUndefined();
  expect(told).toMatchObject({ id: expect.stringMatching(/^[0-9a-f]{12}$/), by: 'bilge-agent', node: 'node-1' });
  expect([told.undo, told.undoes, told.context]).toEqual([undefined, undefined, undefined]);
  expect(JSON.stringify(told)).not.toContain('`');
});

test('what the reports no longer list, and a report that cannot be used, are said', async () => {
  const scene = new Scene();
  scene.publish(undefined, [DELETE], { actionTotals: { since: ago(99), done: 60, failed: 1, freed: {} } });
  scene.publish('node-1', [{ ...UNMOUNT, node: 'node-2' }]);
  expect((await scene.history()).sources.slice(1)).toMatchObject([
    { status: 'failed', code: 'error', detail: expect.stringMatching('speaks for another node') },
    { status: 'ok', detail: expect.stringMatching('60 earlier actions no longer listed') },
  ]);
  scene.cluster.forbidden = ['reports'];
  expect(verdictOf(await scene.history())).toMatchObject({
    status: 'clean',
    summary: expect.stringMatching('not allowed'),
  });
});

test('a clean-up is one batch, and every format shows it as text', async () => {
  const scene = new Scene();
  const stamp = (index: number) => ({ id: idOf(index), by: 'alice\x1b[2J', why: 'It piles up.' });
  scene.journal(Array.from({ length: 60 }, (_, index) => linesOf(DELETE, stamp(index), {})).flat());
  const report = await scene.history();
  for (const format of FORMATS) expect(await render(report, format, { color: false })).not.toContain('\x1b');
  expect((await render(report, 'table', { color: false })).split('\n').slice(0, 7)).toEqual([
    '2026-03-02 11:30 UTC  by alice\\x1b[2J  cronjob-pileup',
    '  Why      It piles up.',
    '  done     000000000000  delete-job Job default/a',
    '           bilge undo 000000000000 --context prod',
    '  done     000000000001  delete-job Job default/a',
    '           bilge undo 000000000001 --context prod',
    '  done     ... 57 more like these; -o json has all',
  ]);
  expect(await render(report, 'markdown', { color: false })).toContain('`bilge undo 000000000000 --context prod`');
});
