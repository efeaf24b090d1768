// The webhook's tests. They run in the controller's suite, to share its lab and its release.
import { expect, test } from 'vitest';
import type { Lab } from '../../lab/harness.ts';
import { NOT_DUE } from '../../lab/schedule.mjs';

const CAP = 3;
export const ADMISSION = {
  // A busy test machine must not make the webhook fail open.
  timeoutSeconds: 30,
  cronJobCap: { enabled: true, limit: CAP },
  defaults: { activeDeadline: '6h', concurrencyPolicy: 'Forbid', memorySizeLimit: '32Mi' },
};

/** No node has the label, so its pods cost nothing and never start. */
const STUCK = {
  restartPolicy: 'Never',
  nodeSelector: { pool: 'none' },
  containers: [{ name: 'main', image: 'localhost/busybox:1' }],
};

function cronJob(name: string, spec: object = {}, annotations: object = {}): object {
  const jobTemplate = { spec: { template: { spec: STUCK } } };
  const metadata = { name, annotations };
  return { apiVersion: 'batch/v1', kind: 'CronJob', metadata, spec: { schedule: NOT_DUE, jobTemplate, ...spec } };
}

/** They need two replicas, installed with ADMISSION. */
export function admissionTests(lab: Lab): void {
  const send = (object: object, ...args: string[]) =>
    lab.run(['kubectl', ...args, '-f', '-'], { input: JSON.stringify(object) });
  const runByHand = (name: string, from: string) =>
    lab.run(['kubectl', 'create', 'job', name, '--from', `cronjob/${from}`]);
  const jobsOf = async (name: string): Promise<string[]> =>
    (await lab.kubectl('get', 'jobs', '-o', 'name'))
      .split('\n')
      .filter((each) => each.startsWith(`job.batch/${name}-`));
  const eventsOf = (name: string, reason: string): Promise<string> =>
    lab.kubectl(
      'get',
      'events',
      '--field-selector',
      `involvedObject.name=${name},reason=${reason}`,
      '-o',
      'jsonpath={..message}',
    );
  const logs = () => lab.kubectl('-n', 'bilge', 'logs', '-l', 'app.kubernetes.io/component=controller', '--tail=-1');
  const isAnswering = async (): Promise<boolean> => {
    const probe = cronJob('probe', {}, { 'kubebilge.dev/max-jobs': 'x' });
    const { stderr } = await send(probe, 'create', '--dry-run=server');
    return stderr.includes('max-jobs must be') && stderr.includes('its Jobs will get');
  };

  test('a burst fills the cap exactly, and the schedule is then refused', async () => {
    await lab.until(isAnswering);
    await lab.apply(cronJob('broken', { schedule: '@every 2s', concurrencyPolicy: 'Allow', suspend: true }));
    await lab.sh(`
      kubectl create job NAME --from cronjob/broken --dry-run=client -o json >/tmp/job.json
      token=$(cut -d, -f1 /etc/lab/tokens.csv)
      for n in $(seq 100); do
        sed "s/NAME/broken-burst-$n/" /tmp/job.json | curl -sS --cacert /etc/lab/cert.pem -H "Authorization: Bearer $token" \\
          -H 'Content-Type: application/json' -d @- https://127.0.0.1/apis/batch/v1/namespaces/default/jobs >/dev/null &
      done
      wait`);
    expect(await logs()).not.toMatch(/unchecked|cannot share/);
    expect(await jobsOf('broken')).toHaveLength(CAP);
    expect(await lab.kubectl('-n', 'bilge', 'get', 'lease', 'bilge-cap', '-o', 'yaml')).toContain(
      'kubebilge.dev/admitted',
    );

    await lab.kubectl('patch', 'cronjob', 'broken', '-p', '{"spec": {"suspend": false}}');
    await lab.until(async () => (await eventsOf('broken', 'FailedCreate')).includes('has 3 unfinished Jobs'));
    await lab.until(async () => (await eventsOf('broken', 'JobCapReached')).includes('its cap is 3'));
    expect(await jobsOf('broken')).toHaveLength(CAP);
    expect((await runByHand('broken-by-hand', 'broken')).stderr).toContain('annotation kubebilge.dev/max-jobs');
  });

  test('the annotation raises the cap, and the run that was refused starts, with the default deadline', async () => {
    await lab.kubectl('annotate', 'cronjob', 'broken', 'kubebilge.dev/max-jobs=4');
    await lab.until(async () => (await jobsOf('broken')).length === 4);
    const deadlines = await lab.kubectl(
      'get',
      ...(await jobsOf('broken')),
      '-o',
      'jsonpath={.items[*].spec.activeDeadlineSeconds}',
    );
    expect(deadlines).toBe('21600');
    expect((await runByHand('broken-by-hand', 'broken')).stderr).toContain('its cap is 4');
  });

  test('a kept CronJob is capped too, and a deleted Job makes room at once', async () => {
    await lab.apply(cronJob('single', {}, { 'kubebilge.dev/max-jobs': '1', 'kubebilge.dev/keep': 'true' }));
    expect((await runByHand('single-1', 'single')).status).toBe(0);
    expect((await runByHand('single-1', 'single')).stderr).toContain('already exists');
    expect((await runByHand('single-2', 'single')).stderr).toContain('its cap is 1');
    await lab.kubectl('delete', 'job', 'single-1');
    expect((await runByHand('single-2', 'single')).status).toBe(0);
  });

  test.each([
    ['apply', 'Forbid'],
    ['apply --server-side', 'Forbid'],
    ['create', 'Allow'],
  ])('after kubectl %s, no policy becomes %s and a written Allow stays', async (command, policy) => {
    const args = [...command.split(' '), '--dry-run=server', '-o', 'jsonpath={.spec.concurrencyPolicy}'];
    const { stdout, stderr } = await send(cronJob('policy'), ...args);
    expect(stdout).toBe(policy);
    expect(stderr.includes('bilge: set spec.concurrencyPolicy to Forbid')).toBe(policy === 'Forbid');
    expect((await send(cronJob('policy', { concurrencyPolicy: 'Allow' }), ...args)).stdout).toBe('Allow');
  });

  test('a memory volume gets its size on the pod, not on the template, and not if the Deployment is kept', async () => {
    const containers = [{ ...STUCK.containers[0], volumeMounts: [{ name: 'cache', mountPath: '/cache' }] }];
    const spec = {
      ...STUCK,
      restartPolicy: 'Always',
      containers,
      volumes: [{ name: 'cache', emptyDir: { medium: 'Memory' } }],
    };
    const labels = { app: 'web' };
    const deployment = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
    await lab.apply({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec: deployment });
    const spared = { labels: { app: 'spared' } };
    await lab.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'spared', annotations: { 'kubebilge.dev/keep': 'true' } },
      spec: { selector: { matchLabels: spared.labels }, template: { metadata: spared, spec } },
    });
    const sizeOn = (...what: string[]) => lab.kubectl('get', ...what, '-o', 'jsonpath={..emptyDir.sizeLimit}');
    await lab.until(async () => (await sizeOn('pods', '-l', 'app=web')) === '32Mi');
    expect(await sizeOn('deployment', 'web')).toBe('');
    await lab.until(() => lab.kubectl('get', 'pods', '-l', 'app=spared', '-o', 'name'));
    expect(await sizeOn('pods', '-l', 'app=spared')).toBe('');
    expect(await logs()).not.toContain('unchecked');
  });

  test('kubectl apply shows lint warnings, but not in kube-system', async () => {
    const leaky = cronJob('leaky', { schedule: '* * * * *' }, { 'kubebilge.dev/defaults': 'false' });
    const { status, stderr } = await send(leaky, 'apply', '--dry-run=server');
    expect(status).toBe(0);
    expect(stderr).toMatch(/^Warning: bilge: CronJob leaky: .* bilge explain cronjob-unbounded-runs$/m);
    expect((await send(leaky, 'apply', '--dry-run=server', '-n', 'kube-system')).stderr).toBe('');
  });

  test('a damaged Secret and a wiped caBundle are repaired', async () => {
    await lab.kubectl('-n', 'bilge', 'patch', 'secret', 'bilge-webhook', '-p', '{"stringData": {"tls.key": "lost"}}');
    const wipe = '[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]';
    await lab.kubectl('patch', 'validatingwebhookconfiguration', 'bilge', '--type', 'json', '-p', wipe);
    await lab.until(isAnswering);
    expect(await logs()).not.toMatch(/PRIVATE KEY|"level":"error"/);
  });
}
