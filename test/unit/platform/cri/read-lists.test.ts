import { expect, test } from 'vitest';
import { ReplyTooLarge } from '../../../../src/platform/cri/channel.ts';
import { listContainers, listSandboxes, replyBytesOf } from '../../../../src/platform/cri/read-lists.ts';

const record = (id, state, podSandboxId = '') => ({
  id,
  state,
  podSandboxId,
  createdAt: '0',
  labels: {},
  annotations: {},
});
const idsOf = (records) => records.map(({ id }) => id).sort();

/** A runtime whose records take a byte each, and which sends two at most. */
function runtimeWith({ sandboxes = [], containers = [], isContainerd = true, onCall }) {
  const fit = (records) => {
    if (records.length > 2) throw new ReplyTooLarge('too large', records.length);
    return { items: records, containers: records, replyBytes: records.length };
  };
  return {
    close() {},
    async call({ name }, { filter, filters }) {
      if (name === 'List') {
        if (!isContainerd) throw new Error('unknown service');
        const [, kind, prefix] = /==(\w+),id~="\^(\w+)"/.exec(filters[0]);
        return fit((kind === 'sandbox' ? sandboxes : containers).filter(({ id }) => id.startsWith(prefix)));
      }
      onCall?.(filter);
      return fit(
        (name === 'ListContainers' ? containers : sandboxes).filter(
          ({ id, state, podSandboxId }) =>
            (filter.id ?? id) === id &&
            (filter.state?.state ?? state) === state &&
            (filter.sandboxId ?? podSandboxId) === podSandboxId,
        ),
      );
    },
  };
}

const sandboxes = [record('a', 0), record('b', 1)];
const exited = [record('c1', 2, 'a'), record('c2', 2, 'a'), record('c3', 2, 'b')];

test('containers are split by state, then by sandbox', async () => {
  const containers = [...exited, record('d0', 0, 'a'), record('d1', 1, 'a'), record('d3', 3, 'a')];
  const runtime = runtimeWith({ sandboxes, containers, isContainerd: false });
  expect(idsOf(await listContainers(runtime, {}))).toEqual(idsOf(containers));
  expect([await listContainers(runtime, {}), await listSandboxes(runtime, {})].map(replyBytesOf)).toEqual([6, 2]);
});

test.each([0, 1, 2, 3])('a container that moves on just before state %i is asked for is listed once', async (state) => {
  const moving = record('d1', 1, 'b');
  const onCall = (filter) => void (filter.state?.state === state && (moving.state = 2));
  const containers = [...exited, moving];
  expect(idsOf(await listContainers(runtimeWith({ sandboxes, containers, onCall }), {}))).toEqual(idsOf(containers));
});

test.each([
  ['has no sandbox', 'lost'],
  ['overfills its sandbox', 'a'],
])('a container that %s is found by id, or the list fails', async (_, sandboxId) => {
  const parts = { sandboxes, containers: [...exited, record('c4', 2, sandboxId)] };
  expect(await listContainers(runtimeWith(parts), {})).toHaveLength(4);
  await expect(listContainers(runtimeWith({ ...parts, isContainerd: false }), {})).rejects.toThrow(
    'nor could it be read in parts',
  );
});

test('stopped sandboxes are found by id, or the list fails', async () => {
  const parts = { sandboxes: [...sandboxes, record('e1', 1), record('e2', 1), record('e3', 1)] };
  expect(idsOf(await listSandboxes(runtimeWith(parts), {}))).toEqual(idsOf(parts.sandboxes));
  await expect(listSandboxes(runtimeWith({ ...parts, isContainerd: false }), {})).rejects.toThrow('unknown service');
});

test('one part that fails fails the list', async () => {
  const onCall = (filter) => {
    if (filter.state?.state === 1) throw new Error('no answer');
  };
  await expect(listContainers(runtimeWith({ sandboxes, containers: exited, onCall }), {})).rejects.toThrow('no answer');
});
