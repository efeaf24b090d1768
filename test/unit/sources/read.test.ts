import { setImmediate as turn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { sources } from '../../../src/sources/index.ts';
import { RESOURCE_SOURCES } from '../../../src/sources/node/resources.ts';
import { readSnapshot } from '../../../src/sources/read.ts';
import { Absent } from '../../../src/sources/source.ts';

const read = (list, names) =>
  readSnapshot(list, names, { signal: new AbortController().signal, now: () => 1 }, { scopes: [] });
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
    { name: 'c', status: 'failed', detail: 'refused' },
    { name: 'd', status: 'absent', detail: 'none' },
    { name: 'e', status: 'ok' },
  ]);
});

it.each(['node-pods', 'static-pods', 'runtime'])('asks %s only after every resource has been read', async (owner) => {
  const ended = [];
  let before;
  const traced = sources.map((source) => ({
    ...source,
    async read() {
      if (source.name === owner) before = [...ended];
      await turn();
      return ended.push(source.name);
    },
  }));
  await read(traced, [owner]);
  expect(before).toEqual(expect.arrayContaining([...RESOURCE_SOURCES]));
});
