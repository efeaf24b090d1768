import { closeSync, openSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { prepareRemovePodDir } from '../../../../src/leaks/pod-mounts/folders/remove-pod-dir.action.ts';
import { watchOpens } from '../../../../src/platform/linux/inotify.ts';
import { attempt, manifestOf } from '../../../builders/host.ts';
import { mount, ROOT, sandbox, subPathPath, UID } from '../../../builders/node.ts';
import { fixtureNode, program } from '../../evidence/fixture-node.ts';
import { scratchFolder } from '../../scratch-folder.ts';

const onLinux = test.runIf(process.platform === 'linux');

function run({ survey, reads, ...world } = {}) {
  const surveyKubeletTree = { removable: 4, kept: [], metadata: [], filled: [], ...survey };
  const writes = { clearKubeletTree: { kept: [] } };
  return attempt(prepareRemovePodDir, { podUid: UID }, { writes, ...world, reads: { surveyKubeletTree, ...reads } });
}

function watchedMetadata({ isOpened = false } = {}) {
  const path = `${scratchFolder()}/vol_data.json`;
  writeFileSync(path, '{}');
  const watch = watchOpens(path);
  if (isOpened) closeSync(openSync(path, 'r'));
  return { metadata: [{ path, watch }] };
}

function kubeletAt(pid) {
  const read = fixtureNode({}, [program('kubelet', ['kubelet'], pid)]);
  return Object.fromEntries(['findPrograms', 'readText'].map((name) => [name, (...values) => read(name, ...values)]));
}

const refusal = (reason) => ({ refused: expect.stringContaining(reason), changes: [] });
const REMOVAL = [['clearKubeletTree', ROOT, ['pods', UID]]];

test.each([
  ['the kubelet was not read', { lacks: 'kubelet' }, 'pods are unknown'],
  ['the API was not read', { lacks: 'node-pods' }, 'pods are unknown'],
  ['a sandbox is ready', { sandboxes: [sandbox()] }, 'still has it running'],
  ['a manifest names the pod', { reads: manifestOf(UID) }, 'static pod'],
  ['a stopped sandbox is left', { sandboxes: [sandbox({ ready: false })] }, 'has a record'],
  ['an exited container is left', { containers: [{ podUid: UID, state: 'exited' }] }, 'has a record'],
  ['something is mounted in it', { mounts: [mount(subPathPath('data'))] }, 'is still mounted'],
  ["it holds someone's file", { survey: { kept: [{ path: '/db', why: 'data' }] } }, "/db is not the kubelet's"],
  ['it has gone', { survey: { removable: 0 } }, 'has removed it'],
  ['its metadata could not be watched', { survey: { metadata: [{ path: '/vol_data.json' }] } }, 'may still track'],
])('refuses when %s', async (_, world, reason) => {
  expect(await run(world)).toEqual(refusal(reason));
});

onLinux('refuses when its metadata is being opened', async () => {
  expect(await run({ survey: watchedMetadata({ isOpened: true }) })).toEqual(refusal('still tracks'));
});

onLinux.each([
  [[true, false], REMOVAL],
  [[true, true, false], REMOVAL],
  [[true, true, true, false], []],
])("does not take a stray opening for the kubelet's: %j", async (openings, changes) => {
  const next = () => watchedMetadata({ isOpened: openings.shift() });
  const surveyKubeletTree = () => ({ removable: 4, kept: [], filled: [], ...next() });
  expect((await run({ reads: { surveyKubeletTree } })).changes).toEqual(changes);
});

onLinux('after one opening, waits for a kubelet that is slow to open it again', async () => {
  let surveys = 0;
  function surveyKubeletTree() {
    const { metadata } = watchedMetadata({ isOpened: surveys === 0 });
    const timer = surveys++ > 0 && setTimeout(() => closeSync(openSync(metadata[0].path, 'r')), 600);
    onTestFinished(() => clearTimeout(timer));
    return { removable: 4, kept: [], filled: [], metadata };
  }
  expect(await run({ reads: { surveyKubeletTree } })).toEqual(refusal('still tracks'));
});

onLinux.each([7, undefined])('refuses when a kubelet has started since the batch saw PID %s', async (pid) => {
  const world = { survey: watchedMetadata(), reads: kubeletAt(8), parts: { kubelet: { pid } } };
  expect(await run(world)).toEqual(refusal('has just started'));
});

onLinux('removes metadata under the kubelet that gave it up, or under none', async () => {
  for (const reads of [kubeletAt(7), {}])
    expect((await run({ survey: watchedMetadata(), reads })).changes).toEqual(REMOVAL);
});

test('fails when the removal had to leave something', async () => {
  expect(await run({ writes: { clearKubeletTree: { kept: [{ path: '/db', why: 'mount' }] } } })).toEqual({
    failed: '/db was left in place (mount)',
    changes: REMOVAL,
  });
});

test('counts as freed only what a second survey does not find', async () => {
  const { changes, measure } = await run();
  expect(changes).toEqual(REMOVAL);
  expect(await measure()).toEqual({ freed: { inodes: 0 }, remains: expect.stringContaining('is back') });
});
