import { expect, test } from 'vitest';
import { clientOf, json, standIn, type Answer } from './stand-in.ts';

const SILENCE_MS = 3000;

/** Keeps sending items, and breaks off as the API server does at its limit for a request. */
const outOfTime: Answer = (response) => {
  response.write('{"items":[0,');
  const sending = setInterval(() => response.write('0,'), 20);
  setTimeout(() => {
    clearInterval(sending);
    response.destroy();
  }, SILENCE_MS);
};

test('a cached list that outlasts the limit for a request is read again in pages', async () => {
  const pages = [json({ metadata: { continue: 'more' }, items: [1] }), json({ items: [2] })];
  const { url, requests } = await standIn(outOfTime, ...pages);
  const api = await clientOf(url, { silenceMs: SILENCE_MS });
  expect(await api.list('/pods', {}, (item) => item)).toEqual([1, 2]);
  expect(requests.map(({ url }) => url)).toEqual([
    '/pods?resourceVersion=0',
    '/pods?limit=500',
    '/pods?limit=500&continue=more',
  ]);
}, 30_000);
