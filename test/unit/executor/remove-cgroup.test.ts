import { expect, it } from 'vitest';
import { removeCgroup } from '../../../src/executor/actions/remove-cgroup.ts';
import { nodeParts, sandbox, UID } from '../../builders/node.ts';

const EMPTY = { folders: ['/pod/child', '/pod'], pids: [] };

function prepare({ trees = [EMPTY], sandboxes = [], rmdir = async () => undefined, podUid = UID }) {
  const host = {
    options: {},
    reader: () => async (name) => (name === 'inspectCgroup' ? trees.shift() : Promise.reject(new Error('unreadable'))),
    runtime: async () => ({ listSandboxes: async () => sandboxes, listContainers: async () => [] }),
    workers: { caller: () => (_, folder) => rmdir(folder) },
  };
  const snapshot = { parts: nodeParts({ kubelet: { runtimeEndpoint: '/a.sock' } }) };
  return removeCgroup(
    { identity: '/pod', podUid },
    { host, snapshot, signal: new AbortController().signal, now: Date.now },
  );
}
const failing = (code) => () => Promise.reject(Object.assign(new Error(code), { code }));

it.each([
  ['its pod exists, or may', { sandboxes: [sandbox()] }],
  ['it now has 1 process', { trees: [{ ...EMPTY, pids: [7] }] }],
  ['it is no longer there', { trees: [] }],
])('refuses when %s', async (refused, world) => {
  expect(await prepare(world)).toEqual({ refused });
});

it("does not go by the batch's reading for a static pod, whose UID can come back", async () => {
  await expect(prepare({ podUid: 'a'.repeat(32) })).rejects.toThrow('could not be read again');
});

it('counts as freed only what a second reading does not find', async () => {
  const prepared = await prepare({ trees: [EMPTY, { folders: ['/pod'] }], rmdir: failing('ENOENT') });
  const { measure } = await prepared.perform();
  expect(await measure()).toEqual({ freed: { cgroups: 1 }, remains: expect.stringContaining('1 cgroup') });
});

it('stops at a cgroup that the kernel says is in use', async () => {
  await expect((await prepare({ rmdir: failing('EBUSY') })).perform()).rejects.toThrow('/pod/child is in use');
});
