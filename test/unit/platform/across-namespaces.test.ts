import { expect, test } from 'vitest';
import { acrossNamespaces } from '../../../src/platform/kube/across-namespaces.ts';
import type { KubeApi } from '../../../src/platform/kube/api.ts';
import { resourcePath } from '../../../src/platform/kube/paths.ts';

const BOTH = resourcePath('v1', 'pods', 'a,b');

/** Each namespace has two pods. `trouble` says what happens after the first. */
function serverWith(trouble: (namespace: string) => 'restart' | Error | undefined): KubeApi {
  const fold: KubeApi['fold'] = async (path, _, start, add) => {
    const namespace = path.split('/')[4]!;
    let tally = start();
    add(tally, `${namespace}1` as never);
    const event = trouble(await Promise.resolve(namespace));
    if (event instanceof Error) throw event;
    if (event) add((tally = start()), `${namespace}1` as never);
    add(tally, `${namespace}2` as never);
    return tally;
  };
  return { fold } as KubeApi;
}
const list = async (api: KubeApi) => (await acrossNamespaces(api).list(BOTH, {}, (name: string) => name)).sort();

test('a list that begins again counts nothing twice', async () => {
  let restarts = 1;
  const api = serverWith((namespace) => (namespace === 'b' && restarts-- > 0 ? 'restart' : undefined));
  expect(await list(api)).toEqual(['a1', 'a2', 'b1', 'b2']);
});

test('a list that never gets through fails', async () => {
  await expect(list(serverWith(() => 'restart'))).rejects.toThrow('broke off');
});

test('one namespace that cannot be read fails the whole list', async () => {
  const api = serverWith((namespace) => (namespace === 'b' ? new Error('forbidden in b') : undefined));
  await expect(list(api)).rejects.toThrow('forbidden in b');
});
