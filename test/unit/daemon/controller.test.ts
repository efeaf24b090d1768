import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { rememberingRefusals, routineSources } from '../../../src/daemon/controller/cluster-view.ts';
import { controller } from '../../../src/daemon/controller/command.ts';
import { Stabilizer } from '../../../src/daemon/controller/stabilizer.ts';
import { readSnapshot } from '../../../src/evidence/read.ts';
import { finishedJobs } from '../../../src/leaks/ended-pods/index.ts';
import { stalledKubelet } from '../../../src/leaks/stalled-kubelet/index.ts';
import { ApiError } from '../../../src/platform/kube/api.ts';
import { MemoryCluster, MINUTE, node, NOW, object } from '../../builders/cluster.ts';
import { finishedJob, strayOf } from '../../builders/floods.ts';
import { endedWith, OOM_KILLED, oomPod } from '../../builders/oom-pod.ts';

function stopClocks(): void {
  vi.useFakeTimers({ toFake: ['Date', 'performance'], now: NOW });
  onTestFinished(() => void vi.useRealTimers());
}

test.each([
  [{ cronjobCap: 0 }, '--cronjob-cap needs --webhook-listen'],
  [{ defaultMemorySizeLimit: '1Gi' }, '--default-memory-size-limit needs --webhook-listen'],
])('refuses %j without the webhook', async (flags, message) => {
  await expect(controller(flags as never)).rejects.toThrow(message);
});

describe('a stabilizer', () => {
  const stabilizerOver = (cluster: MemoryCluster, rule, catchUp = async () => true) =>
    new Stabilizer({ read: () => cluster.scan(rule), catchUp });

  test('raises no alarm about a pod whose Job had only not arrived', async () => {
    const cluster = new MemoryCluster(strayOf('slow'));
    expect((await cluster.scan(finishedJobs)).findings).toHaveLength(1);
    const catchUp = async () => cluster.objects.push(finishedJob('slow', {}, 0)) > 0;
    expect((await stabilizerOver(cluster, finishedJobs, catchUp).observe()).findings).toEqual([]);
  });

  test('reports what outlasts a catch-up, and asks for none while nothing is new', async () => {
    const catchUp = vi.fn(async () => true).mockResolvedValueOnce(false);
    const stabilizer = stabilizerOver(new MemoryCluster(strayOf('gone')), finishedJobs, catchUp);
    for (const count of [0, 1, 1]) expect((await stabilizer.observe()).findings).toHaveLength(count);
    expect(catchUp).toHaveBeenCalledTimes(2);
  });

  test('calls a rule blind, not clear, while a source that its finding rested on is down', async () => {
    const waiting = object('Pod', 'web', {
      spec: { nodeName: 'node-1', containers: [] },
      status: { phase: 'Pending' },
    });
    const cluster = new MemoryCluster(node('node-1'), waiting);
    const stabilizer = stabilizerOver(cluster, stalledKubelet);
    expect((await stabilizer.observe()).findings).toHaveLength(1);
    cluster.forbidden = ['nodes'];
    for (let round = 0; round < 2; round++)
      expect((await stabilizer.observe()).rules).toMatchObject([{ status: 'blind', lacks: ['nodes'] }]);
    [cluster.forbidden, cluster.objects] = [[], []];
    expect(await stabilizer.observe()).toMatchObject({ findings: [], rules: [{ status: 'ran' }] });
  });
});

describe('routine readings', () => {
  async function readThrice(cluster: MemoryCluster, name) {
    const [api, sources] = [rememberingRefusals(cluster, 60_000), routineSources(60_000)];
    const read = () =>
      readSnapshot(
        sources.filter((source) => source.name === name),
        { ...cluster.environment(), api: () => api },
        { scopes: ['cluster'] },
        sources,
      );
    await read();
    await read();
    return (await read()).sources.find((source) => source.name === name);
  }

  test('ask for nodes/proxy once, and go on without it', async () => {
    const cluster = new MemoryCluster(oomPod(endedWith(OOM_KILLED)));
    cluster.forbidden = ['proxy'];
    const get = vi.spyOn(cluster, 'get');
    expect(await readThrice(cluster, 'volume-usage')).toMatchObject({
      status: 'ok',
      detail: expect.stringMatching(/web-1.*forbidden/),
    });
    expect(get).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['/metrics', [0, 1, 3, 7, 15, 30, 45, 60]],
    ['/api/v1/nodes/node-1/proxy/stats/summary', [0, 60]],
  ])('ask again for a forbidden %s at minutes %j', async (path, expected) => {
    stopClocks();
    const asked: number[] = [];
    const get = async () => {
      asked.push((Date.now() - NOW) / MINUTE);
      throw new ApiError('forbidden', 403);
    };
    const api = rememberingRefusals({ get } as never, MINUTE);
    for (let minute = 0; minute <= 60; minute++, vi.advanceTimersByTime(MINUTE))
      await expect(api.get(path, {} as never)).rejects.toThrow('forbidden');
    expect(asked).toEqual(expected);
  });

  test('say at every reading what a reused part lacks', async () => {
    const cluster = Object.assign(new MemoryCluster(object('Secret', 'key')), { forbidden: ['secrets'] });
    expect(await readThrice(cluster, 'objects')).toMatchObject({
      code: 'forbidden',
      detail: expect.stringContaining('secrets'),
    });
  });

  test('never ask for a list of Secrets', async () => {
    const cluster = new MemoryCluster(object('Secret', 'token'));
    const fold = vi.spyOn(cluster, 'fold');
    const listing = rememberingRefusals(cluster, MINUTE).fold('/api/v1/secrets', {}, Array, () => {});
    await expect(listing).rejects.toMatchObject({ status: 403 });
    expect(fold).not.toHaveBeenCalled();
  });

  test("reuse the API server's metrics", async () => {
    const cluster = new MemoryCluster();
    const lines = vi.spyOn(cluster, 'lines').mockResolvedValue(['apiserver_storage_objects{resource="pods"} 3']);
    expect(await readThrice(cluster, 'object-counts')).toMatchObject({ status: 'ok' });
    expect(lines).toHaveBeenCalledTimes(1);
  });
});
