import { ClientRequest, type IncomingMessage } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { KubeApi } from '../../../src/platform/kube/api.ts';
import { clientOf, json, plain, standIn, status, type Answer } from './stand-in.ts';

const PODS = '/api/v1/pods';
const job = (index: number): string => `/apis/batch/v1/namespaces/team-${String(index)}/jobs/run-${String(index)}`;
const silence: Answer = () => undefined;
const all = (api: KubeApi, path = PODS): Promise<unknown[]> => api.list(path, {}, (item) => item);
const isProbe = ({ url }: IncomingMessage): boolean => url === '/livez';

/** Gives `answer` where the URL holds `part`, and an empty list elsewhere. */
function only(part: string, answer: Answer): Answer {
  return (response, request) => (request.url?.includes(part) ? answer : json({ items: [] }))(response, request);
}

/** Fake timers do not reach a socket's. So silence is timed only from when a request meets an answer that `stall` wraps. */
function timingOnlyStalls(): (answer: Answer) => Answer {
  const real = ClientRequest.prototype.setTimeout;
  const starts = new Map<string, () => unknown>();
  const spy = vi.spyOn(ClientRequest.prototype, 'setTimeout').mockImplementation(function (ms, expire) {
    starts.set(`${this.method} ${this.path}`, () => real.call(this, ms, expire));
    return this;
  });
  onTestFinished(() => spy.mockRestore());
  return function stall(answer) {
    return (response, request) => {
      answer(response, request);
      starts.get(`${request.method} ${request.url}`)?.();
    };
  };
}

describe('a server that has stopped answering', () => {
  const timing = { doubtMs: 200, silenceMs: 600_000 };

  test('is waited for once, however many reads follow', async () => {
    const { url, requests } = await standIn(timingOnlyStalls()(silence));
    const api = await clientOf(url, timing);
    for (const path of [PODS, '/api/v1/nodes', job(1)])
      await expect(all(api, path)).rejects.toThrow('stopped answering');
    expect(requests.map((request) => request.url?.split('?')[0])).toEqual([PODS, '/livez']);
  });

  test('is noticed in the middle of a body', async () => {
    const api = await clientOf((await standIn((response) => response.write('{"items":[1,'), silence)).url, timing);
    await expect(all(api)).rejects.toThrow('stopped answering');
  });

  test('is still sent a write, whose fate is unknown', async () => {
    const { url, requests } = await standIn(silence);
    const api = await clientOf(url, timing);
    await expect(all(api)).rejects.toThrow('stopped answering');
    await expect(api.send('DELETE', job(1), {})).rejects.toThrow(/may or may not have been made$/);
    expect(requests.filter(({ method }) => method === 'DELETE')).toHaveLength(1);
  });

  test.each([0, 300])('is asked again when a hold of %i ms ends', async (holdMs) => {
    const mute = timingOnlyStalls()(silence);
    const api = await clientOf((await standIn(mute, mute, json({ items: [1] }))).url, { ...timing, holdMs });
    await expect(all(api)).rejects.toThrow('stopped answering');
    await vi.waitFor(async () => expect(await all(api)).toEqual([1]), { timeout: 10_000 });
  });
});

describe('a server that is alive', () => {
  test.each([plain(200, 'ok'), status(403, 'no'), plain(500, 'etcd failed')])(
    'is waited for while it is slow: %#',
    async (probed) => {
      timingOnlyStalls();
      let finish = (): unknown => undefined;
      const slow: Answer = (response, request) => (finish = () => json({ items: [1] })(response, request));
      const { url, requests } = await standIn(slow, probed);
      const listing = all(await clientOf(url, { doubtMs: 500 }));
      await vi.waitUntil(() => requests.filter(isProbe).length >= 2, { timeout: 20_000 });
      finish();
      expect(await listing).toEqual([1]);
    },
  );

  test.each<Answer>([silence, (response) => response.write('{"items":[1,')])(
    'is asked again when one connection stalls: %#',
    async (stall) => {
      const api = await clientOf((await standIn(timingOnlyStalls()(stall), json({ items: [1, 2] }))).url, {
        silenceMs: 500,
      });
      expect(await all(api)).toEqual([1, 2]);
    },
  );

  test('gets one full wait, and then short ones', async () => {
    const { url, requests } = await standIn(only('/api', timingOnlyStalls()(silence)));
    const api = await clientOf(url, { silenceMs: 1500, doubtMs: 500 });
    await expect(all(api)).rejects.toThrow('no answer in 1.25s');
    await expect(all(api, '/api/v1/nodes')).rejects.toThrow('no answer in 1.25s');
    expect(requests.filter((request) => !isProbe(request))).toHaveLength(3);
  });

  test.each([status(500, 'etcd'), plain(429, '', { 'retry-after': '0' })])(
    'is spared the reads of a kind that keeps failing, and no others: %#',
    async (answer) => {
      const { url, requests } = await standIn(only('/jobs/', answer));
      const api = await clientOf(url, { doubtMs: 200 });
      let index = 0;
      for (let sent = -1; sent < requests.length;) {
        sent = requests.length;
        await expect(api.get(job(++index))).rejects.toThrow(/answered (500|429)/);
      }
      expect(await all(api, '/apis/batch/v1/jobs')).toEqual([]);
    },
  );

  test('is spared the writes of a kind that keeps failing, which are known not to be made', async () => {
    const { url, requests } = await standIn(only('/jobs/', timingOnlyStalls()(silence)));
    const api = await clientOf(url, { silenceMs: 500, doubtMs: 500 });
    await expect(api.send('DELETE', job(1), {})).rejects.toThrow('may or may not have been made');
    await expect(api.send('DELETE', job(2), {})).rejects.toThrow(/^not sent, [^;]*$/);
    expect(requests.filter((request) => !isProbe(request))).toHaveLength(1);
  });

  test.each([status(500, 'etcdserver: request timed out'), plain(504, '')])(
    'may have made a write that it answered with an error: %#',
    async (answer) => {
      const api = await clientOf((await standIn(answer)).url);
      await expect(api.send('DELETE', job(1), {})).rejects.toThrow(/answered 50.*may or may not have been made$/);
    },
  );
});
