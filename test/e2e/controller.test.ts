import { beforeAll, describe, expect, test } from 'vitest';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { ADMISSION, admissionTests } from './controller/admission.ts';

const ABSENT = 'localhost:1/busybox:does-not-exist';
const CONTROLLERS = ['-n', 'bilge', '-l', 'app.kubernetes.io/component=controller'];
const values = (controller: object) => ({
  agent: { enabled: false },
  admission: ADMISSION,
  controller: { ...controller, resources: { requests: { cpu: '400m' } } },
});

describeLab('the controller', {}, (lab) => {
  const get = async (...args: string[]) => JSON.parse(await lab.kubectl('get', ...args, '-o', 'json'));
  const report = async () => (await get('clusterreports')).items[0]?.report;
  const rulesFound = async () => (await report())?.findings.map(({ rule }) => rule) ?? [];
  const lease = async () => (await get('-n', 'bilge', 'lease', 'bilge-controller')).spec;
  const leader = async () => (await lease()).holderIdentity?.split('_')[0];
  const events = async (reason: string) => (await get('events', '-A', '--field-selector', `reason=${reason}`)).items;
  const jobsOf = async (cronJob: string) =>
    (await get('jobs')).items.map(({ metadata }) => metadata.name).filter((name) => name.startsWith(`${cronJob}-`));
  const healthy = async () =>
    (await get('pods,jobs,cronjobs')).items
      .filter(({ metadata }) => metadata.name.startsWith('healthy'))
      .map(({ metadata, spec, status }) => [metadata.uid, metadata.deletionTimestamp, spec.suspend, status.phase]);

  /** Makes runs as the CronJob controller would have, some minutes before a fixed time. */
  const start = Math.floor(Date.now() / 60_000);
  async function arrive(cronJob: string, ...ages: number[]) {
    const job = JSON.parse(
      await lab.kubectl('create', 'job', 'x', '--from', `cronjob/${cronJob}`, '--dry-run=client', '-o', 'json'),
    );
    const names = ages.map((age) => `${cronJob}-${start - age}`);
    const items = names.map((name) => ({ ...job, metadata: { ...job.metadata, name, annotations: {} } }));
    await lab.apply({ apiVersion: 'v1', kind: 'List', items });
    return names;
  }
  function brokenCronJob(name: string, annotations = {}) {
    const spec = { restartPolicy: 'Never', terminationGracePeriodSeconds: 1, containers: [{ name, image: ABSENT }] };
    return lab.apply({
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name, annotations: { 'kubebilge.dev/max-jobs': '10', ...annotations } },
      spec: {
        schedule: NOT_DUE,
        concurrencyPolicy: 'Allow',
        suspend: true,
        jobTemplate: { spec: { template: { spec } } },
      },
    });
  }

  /** A wait that is given up says nothing of where things stand. */
  async function explain(cause: unknown): Promise<never> {
    const state = await lab.sh(`date; kubectl get nodes,jobs,pods,leases -A; kubectl get events | tail -40
      kubectl get clusterreport cluster -o json | jq -c '.report | del(.limits, .actions)'
      kubectl logs ${CONTROLLERS.join(' ')} --prefix --tail 80 | grep -v 'a source can'
      journalctl --unit kubelet --lines 25 | cut -c-300`);
    throw new Error(state, { cause });
  }

  let untouched: unknown;
  let kept: string[];
  beforeAll(async () => {
    await Promise.all([loadImage(lab), lab.fault('healthy')]);
    await Promise.all([brokenCronJob('pile'), brokenCronJob('kept', { 'kubebilge.dev/keep': 'true' })]);
    await arrive('pile', 4, 3, 2, 1);
    kept = await arrive('kept', 3, 2, 1);
    await installChart(lab, values({ replicas: 2, reclaim: { rules: ['all'] } }));
    untouched = await healthy();
  }, 900_000);

  test('clears a pile-up by itself, but for its newest run and for what is kept', async () => {
    await lab.until(async () => (await events('Reclaimed')).length > 0 && (await jobsOf('pile')).length <= 2);
    expect(await jobsOf('pile')).toContain(`pile-${start - 1}`);
    expect(await events('Reclaimed')).toMatchObject([{ involvedObject: { kind: 'CronJob', name: 'pile' } }]);
    await lab.until(async () => (await rulesFound()).length === 1);
    expect(await report()).toMatchObject({ findings: [{ rule: 'cronjob-pileup', subject: { name: 'kept' } }] });
    expect((await report()).actions[0]).toMatchObject({ action: 'delete-job', outcome: 'done', freed: { jobs: 1 } });
    expect((await report()).sources).toMatchObject([{ name: 'objects', status: 'ok', code: 'forbidden' }]);
  });

  test('hands over when the leader is killed, with the report and its history', async () => {
    const [old, before] = [await lease(), await report()];
    const pods = (await get('pods', ...CONTROLLERS)).items;
    const dying = pods.find(({ metadata }) => old.holderIdentity.startsWith(metadata.name));
    const id = dying.status.containerStatuses[0].containerID.replace('containerd://', '');
    await lab.sh(`ctr -n k8s.io tasks kill --signal SIGKILL ${id}`);
    await lab.until(async () => (await lease()).leaseTransitions > old.leaseTransitions);

    await arrive('pile', 8, 7, 6);
    await lab.until(async () => (await report()).actions.length > before.actions.length);
    const after = await report();
    expect(after.actions.slice(0, before.actions.length)).toEqual(before.actions);
    const firstSample = ({ limits }) => limits.find(({ name }) => name === 'pod-slots').history[0];
    expect(firstSample(after)).toEqual(firstSample(before));
  });

  test('loses no leak to a restart of the API server, and sees those that follow it', async () => {
    const [{ id }] = (await report()).findings.filter(({ subject }) => subject.name === 'kept');
    await lab.sh('systemctl kill --signal SIGKILL kube-apiserver; systemctl restart kube-apiserver');
    await lab.until('kubectl get --raw /readyz');
    // Their watches back off for up to a minute, and it is bilge's recovery that is tested.
    await lab.sh('systemctl restart kube-controller-manager kube-scheduler');
    await brokenCronJob('later');
    await arrive('later', 3, 2, 1);
    const outcomes = async () =>
      [...(await events('Reclaimed')), ...(await events('ReclaimFailed'))].filter(
        ({ involvedObject }) => involvedObject.name === 'later',
      );
    await lab.until(async () => (await outcomes()).length > 0).catch(explain);

    expect((await outcomes()).filter(({ reason }) => reason !== 'Reclaimed')).toEqual([]);
    expect(await jobsOf('later')).toEqual([`later-${start - 1}`]);
    expect((await report()).findings.map((finding) => finding.id)).toContain(id);
    expect((await events('LeakGone')).map(({ involvedObject }) => involvedObject.name)).not.toContain('kept');
    const accused = new Set((await events('LeakFound')).map(({ involvedObject }) => involvedObject.name));
    expect([...accused].sort()).toEqual(['kept', 'later', 'pile']);
  });

  test('trims a run that was stuck when its successor came, and goes on reporting the CronJob', async () => {
    const old = await leader();
    await installChart(lab, values({ replicas: 2, interval: '1h', trimCronJobs: true }));
    await lab.until(async () => {
      const [holder, pods] = [await leader(), (await get('pods', ...CONTROLLERS)).items];
      return holder !== old && pods.length === 2 && pods.some(({ metadata }) => metadata.name === holder);
    });
    await brokenCronJob('tick');
    // A suspended CronJob adds no run, and so is no finding once it is trimmed.
    await lab.kubectl('patch', 'cronjob', 'tick', '-p', '{"spec":{"suspend":false}}');
    let [newest] = await arrive('tick', 3);
    for (const age of [2, 1]) {
      // The back-off comes after the first failure, which the controller has seen by then.
      await lab.until(`kubectl get pods -l job-name=${newest} -o yaml | grep ImagePullBackOff`);
      // The successor's creation time is in whole seconds, and must not come before that.
      const nextSecond = Math.ceil(Date.now() / 1000) * 1000;
      await lab.until(() => Date.now() >= nextSecond);
      [newest] = await arrive('tick', age);
      await lab.until(async () => (await jobsOf('tick')).length === 1);
      expect(await jobsOf('tick')).toEqual([newest]);
    }
    const trimmed = (await events('RunsTrimmed')).find(({ involvedObject }) => involvedObject.name === 'tick');
    expect(trimmed).toMatchObject({ type: 'Warning', message: expect.stringContaining(ABSENT) });
    await lab.until(async () => (await report()).findings.some(({ subject }) => subject.name === 'tick'));
    expect((await report()).findings.find(({ subject }) => subject.name === 'tick')).toMatchObject({
      severity: 'warning',
      cause: expect.stringContaining(ABSENT),
    });
    const deadlineOf = async (job: string) => (await get('job', job)).spec.activeDeadlineSeconds;
    kept.push(...(await arrive('kept', 0)));
    expect([await deadlineOf(newest), await deadlineOf(kept[3])]).toEqual([21_600, undefined]);
  });

  describe('its webhook', () => admissionTests(lab));

  test('logs JSON, and makes a deleted Lease again', async () => {
    await lab.kubectl('-n', 'bilge', 'delete', 'lease', 'bilge-controller');
    await lab.until(leader);
    const lines = (await lab.kubectl('logs', ...CONTROLLERS, '--tail', '-1')).trim().split('\n');
    expect(lines.map((line) => JSON.parse(line)).filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('frees the Lease when it is stopped, lets Jobs past the cap, and has touched nothing else', async () => {
    await lab.kubectl('-n', 'bilge', 'scale', 'deployment', 'bilge-controller', '--replicas', '0');
    await lab.until(async () => (await get('pods', ...CONTROLLERS)).items.length === 0);
    expect(await leader()).toBe('');
    await lab.kubectl('create', 'job', 'single-3', '--from', 'cronjob/single');
    expect(await jobsOf('single')).toHaveLength(2);
    expect(await jobsOf('kept')).toEqual(kept);
    expect(await healthy()).toEqual(untouched);
  });
});
