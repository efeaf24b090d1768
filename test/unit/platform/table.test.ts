import { expect, test } from 'vitest';
import { clientOf, json, plain, standIn, status, type Answer } from './stand-in.ts';

const columnDefinitions = ['Name', 'Age', 'Restarts'].map((name) => ({ name }));
const TABLE = {
  kind: 'Table',
  metadata: {},
  columnDefinitions,
  rows: [{ cells: ['a', '1d', 0] }, { cells: ['b', '2d', 3] }],
};

async function rowsFrom(...answers: Answer[]): Promise<string[][] | undefined> {
  const api = await clientOf((await standIn(...answers)).url);
  const start = (): string[][] => [];
  return api.table!('/api/v1/pods', { columns: ['Restarts', 'Name'] }, start, (rows, cells) => void rows.push(cells));
}

test('finds the columns by name, and starts again when the rows are cut short', async () => {
  const cut = plain(200, JSON.stringify(TABLE).slice(0, -9));
  expect(await rowsFrom(cut, json(TABLE))).toEqual([
    ['0', 'a'],
    ['3', 'b'],
  ]);
  await expect(rowsFrom(cut)).rejects.toThrow('cut short');
});

test.each([[[]], [null]])('takes rows of %j as no rows', async (rows) => {
  expect(await rowsFrom(json({ ...TABLE, rows }))).toEqual([]);
});

test.each<[string, Answer]>([
  ['a list that does not end', (response) => response.write('{"kind":"PodList","items":[{"metadata":{}},')],
  ['an empty list', json({ kind: 'PodList', items: [] })],
  ['a refusal of the format', status(406, 'only JSON is served')],
  ['other columns', json({ ...TABLE, columnDefinitions: columnDefinitions.slice(0, 2) })],
  ['a short row', json({ ...TABLE, rows: [{ cells: ['a'] }] })],
  ['a page, as from a server with no cache', json({ ...TABLE, metadata: { continue: 'more' } })],
  ['an empty page', json({ ...TABLE, metadata: { continue: 'more' }, rows: [] })],
])('has no table when given %s', async (_, answer) => {
  expect(await rowsFrom(answer)).toBeUndefined();
});

test('passes on any other refusal', async () => {
  await expect(rowsFrom(status(403, 'pods is forbidden'))).rejects.toThrow('forbidden');
});
