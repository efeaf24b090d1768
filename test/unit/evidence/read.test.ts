import { setImmediate as turn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { readSnapshot } from '../../../src/evidence/read.ts';
import { Absent, Unavailable } from '../../../src/evidence/source.ts';
import { ApiError, ProxyError } from '../../../src/platform/kube/api.ts';
import { sources } from '../../builders/sources.ts';

/** Sources here name each other. */
function read(list, names) {
  const named = (name) => {
    const source = list.find((each) => each.name === name);
    return { ...source, needs: source.needs?.map(named), after: source.after?.map(named) };
  };
  return readSnapshot(names.map(named), environment, { scopes: [] });
}
const environment = { signal: new AbortController().signal, now: () => 1 };
const failing = (name, error) => ({ name, read: () => Promise.reject(error) });

it('reads only what is asked for, and each source once', async () => {
  const calls = [];
  const source = (name, needs) => ({ name, needs, read: async () => calls.push(name) });
  await read([source('a'), source('b', ['a']), source('c', ['a']), source('d')], ['b', 'c', 'b']);
  expect(calls).toEqual(['a', 'b', 'c']);
});

it('passes a failure or an absence on to the sources that need it, and to no others', async () => {
  const using = (name, more) => ({ name, read: async () => [], ...more });
  const list = [
    failing('a', new Error('refused')),
    failing('b', new Absent('none')),
    using('c', { needs: ['b', 'a'] }),
    using('d', { needs: ['b'] }),
    using('e', { after: ['a'] }),
  ];
  const snapshot = await read(list, ['c', 'd', 'e']);
  expect(snapshot.parts).toEqual({ e: [] });
  expect(snapshot.sources.slice(2)).toEqual([
    { name: 'c', status: 'failed', detail: 'refused', code: 'error' },
    { name: 'd', status: 'absent', detail: 'none' },
    { name: 'e', status: 'ok' },
  ]);
});

const refusal = new ApiError('no', 403);

it.each([
  ['a 403', refusal, 'forbidden'],
  ['a 403 in other words', new Error('could not measure', { cause: refusal }), 'forbidden'],
  ['a gap in a dump', new Unavailable('none'), 'unavailable'],
  ['a 404', new ApiError('none', 404), 'unavailable'],
  ["a proxy's 403", new ProxyError('no', 403), 'forbidden'],
  ['a 401', new ApiError('who?', 401), 'error'],
  ['a 500', new ApiError('forbidden', 500), 'error'],
  ['a timeout', new DOMException('late', 'TimeoutError'), 'error'],
])('gives %s its code, whether it ends the reading or is noted', async (_, error, code) => {
  const noting = { name: 'b', read: async ({ note }) => note('in part', error) };
  expect((await read([failing('a', error), noting], ['a', 'b'])).sources).toMatchObject([
    { status: 'failed', code },
    { status: 'ok', code },
  ]);
});

it('lets no refusal hide a fault', async () => {
  const list = [
    failing('a', refusal),
    failing('b', new Error('late')),
    { name: 'c', needs: ['a', 'b'], read: async () => [] },
    { name: 'd', read: async ({ note }) => [new Error('late'), refusal].map((error) => note('in part', error)) },
  ];
  expect((await read(list, ['c', 'd'])).sources.slice(2)).toMatchObject([{ code: 'error' }, { code: 'error' }]);
});

it.each(['node-pods', 'static-pods', 'runtime'])('asks %s only after every resource has been read', async (owner) => {
  const ended = [];
  let before;
  const traced = sources.map((source) => ({
    ...source,
    begin: undefined,
    async read() {
      if (source.name === owner) before = [...ended];
      await turn();
      return ended.push(source.name);
    },
  }));
  // The owner is asked for first, so that no order of starting can hide a missing wait.
  await readSnapshot([traced.find(({ name }) => name === owner), ...traced], environment, { scopes: [] }, traced);
  const resources = ['mounts', 'pod-folders', 'namespace-mounts', 'ip-leases', 'pod-cgroups', 'shims'];
  expect(before).toEqual(expect.arrayContaining(resources));
});

it('takes the lack of the optional koffi for a gap, and no fault', async () => {
  const error = Object.assign(new Error('no koffi'), { code: 'NO_KOFFI' });
  const noting = { name: 'b', read: async ({ note }) => note('some were not counted', error) };
  const { sources: statuses } = await read([failing('a', error), noting], ['a', 'b']);
  expect(statuses.map(({ code }) => code)).toEqual(['unavailable', 'unavailable']);
});

it.each([
  [false, ['begun', 'resource', 'owner']],
  [true, ['resource', 'owner']],
])(
  'lets an owner begin before the resources are read, unless the reading is consistent: %s',
  async (consistent, all) => {
    const calls = [];
    const resource = { name: 'a', role: 'resource', read: () => turn().then(() => calls.push('resource')) };
    const owner = {
      name: 'b',
      role: 'owner',
      begin: async () => calls.push('begun'),
      read: async () => calls.push('owner'),
    };
    await readSnapshot([resource, owner], { ...environment, consistent }, { scopes: [] });
    expect(calls).toEqual(all);
  },
);
