import { describe, expect, test, vi } from 'vitest';
import { controller } from '../../../src/cli/controller.ts';
import { Lookout } from '../../../src/daemon/controller/lookout.ts';
import { rememberingRefusals } from '../../../src/daemon/controller/refusals.ts';
import { routineSources } from '../../../src/daemon/controller/routine-sources.ts';
import { onlySuperseded, trimmingSettings } from '../../../src/daemon/controller/superseded.ts';
import { DEFAULT_SETTINGS } from '../../../src/model/settings.ts';
import { cronjobPileup } from '../../../src/rules/cronjob-pileup.ts';
import { finishedJobs } from '../../../src/rules/finished-jobs.ts';
import { stalledKubelet } from '../../../src/rules/stalled-kubelet.ts';
import { readSnapshot } from '../../../src/sources/read.ts';
import { keep, MemoryCluster, node, object } from '../../builders/cluster.ts';
import { cronJob, jobName, MENDED, podWaiting, run, runs, RUNNING, UNTOUCHABLE } from '../../builders/cronjob.ts';
import { finishedJob, strayOf } from '../../builders/floods.ts';
import { endedWith, OOM_KILLED, oomPod } from '../../builders/oom-pod.ts';

test.each([
  [{ cronjobCap: 0 }, '--cronjob-cap needs --webhook-listen'],
  [{ defaultMemorySizeLimit: '1Gi' }, '--default-memory-size-limit needs --webhook-listen'],
])('refuses %j without the webhook', async (flags, message) => {
  await expect(controller(flags as never)).rejects.toThrow(message);
});

describe('a lookout', () => {
  const lookoutOver = (cluster: MemoryCluster, rule, catchUp = async () => true) =>
    new Lookout({ read: () => cluster.scan(rule), catchUp });

  test('raises no alarm about a pod whose Job had only not arrived', async () => {
    const cluster = new MemoryCluster(strayOf('slow'));
    expect((await cluster.scan(finishedJobs)).findings).toHaveLength(1);
    const catchUp = async () => cluster.objects.push(finishedJob('slow', {}, 0)) > 0;
    expect((await lookoutOver(cluster, finishedJobs, catchUp).observe()).findings).toEqual([]);
  });

  test('reports what outlasts a catch-up, and asks for none while nothing is new', async () => {
    const catchUp = vi.fn(async () => true).mockResolvedValueOnce(false);
    const lookout = lookoutOver(new MemoryCluster(strayOf('gone')), finishedJobs, catchUp);
    for (const count of [0, 1, 1]) expect((await lookout.observe()).findings).toHaveLength(count);
    expect(catchUp).toHaveBeenCalledTimes(2);
  });

  test('calls a rule blind, not clear, while a source that its finding rested on is down', async () => {
    const waiting = object('Pod', 'web', {
      spec: { nodeName: 'node-1', containers: [] },
      status: { phase: 'Pending' },
    });
    const cluster = new MemoryCluster(node('node-1'), waiting);
    const lookout = lookoutOver(cluster, stalledKubelet);
    expect((await lookout.observe()).findings).toHaveLength(1);
    cluster.forbidden = ['nodes'];
    for (let round = 0; round < 2; round++)
      expect((await lookout.observe()).rules).toMatchObject([{ status: 'blind', lacks: ['nodes'] }]);
    [cluster.forbidden, cluster.objects] = [[], []];
    expect(await lookout.observe()).toMatchObject({ findings: [], rules: [{ status: 'ran' }] });
  });
});

describe('routine readings', () => {
  async function readThrice(cluster: MemoryCluster, name) {
    const [api, sources] = [rememberingRefusals(cluster), routineSources(60_000)];
    const read = () =>
      readSnapshot(sources, [name], { ...cluster.environment(), api: () => api }, { scopes: ['cluster'] });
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

  test("reuse the API server's metrics", async () => {
    const cluster = new MemoryCluster();
    const lines = vi.spyOn(cluster, 'lines').mockResolvedValue(['apiserver_storage_objects{resource="pods"} 3']);
    expect(await readThrice(cluster, 'object-counts')).toMatchObject({ status: 'ok' });
    expect(lines).toHaveBeenCalledTimes(1);
  });
});

describe('trimming', () => {
  async function trimmed(...objects) {
    const cluster = new MemoryCluster(node('node-1'), ...objects);
    const { findings } = onlySuperseded(await cluster.scan(cronjobPileup, trimmingSettings(DEFAULT_SETTINGS)));
    return findings.flatMap(({ remedy }) => remedy.steps.map(({ target }) => target.replace('Job default/', '')));
  }
  const yearly = { schedule: '0 0 1 1 *' };

  test.each([
    ['all but the newest, however young', [cronJob(), runs(3, {}, 0)], [2, 1]],
    [
      'nothing while the successor may only be starting',
      [cronJob(), run(1), run(0, { pod: podWaiting('ContainerCreating') })],
      [],
    ],
    ['nothing that waits for a Secret', [cronJob(), runs(5, { pod: podWaiting('CreateContainerConfigError') })], []],
    ['nothing that is kept', [cronJob(keep('true')), runs(5)], []],
    ['only what has outlived a keep duration', [cronJob(keep('30m')), run(40), run(20), run(0)], [40]],
    ['no lone run with the current template', [cronJob(), run(60)], []],
    [
      'an outdated run that has a successor',
      [cronJob({ spec: { ...MENDED, ...yearly } }), run(1), run(0, { pod: RUNNING })],
      [1],
    ],
    [
      'an outdated run that holds back one that is due',
      [cronJob({ spec: { ...MENDED, concurrencyPolicy: 'Forbid' } }), run(5)],
      [5],
    ],
    ['an outdated run that fills a cap of one', [cronJob({ spec: MENDED }), run(5)], [5]],
    ['no outdated run before another is due', [cronJob({ spec: { ...MENDED, ...yearly } }), run(5)], []],
    ['no last run of a suspended CronJob', [cronJob({ spec: { ...MENDED, suspend: true } }), run(5)], []],
  ])('takes %s', async (_, objects, ages) => {
    expect(await trimmed(...objects)).toEqual(ages.map(jobName));
  });

  test.each(UNTOUCHABLE)('leaves a run when %s', async (_, changes) => {
    expect(await trimmed(cronJob(), run(90, changes), runs(2, {}, 0))).toEqual([jobName(1)]);
  });
});
