import { expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';

describeLab('lint --live', (lab) => {
  test('reports an owner once, and not what it made', async () => {
    await lab.apply(`
apiVersion: apps/v1
kind: Deployment
metadata: { name: cache }
spec:
  replicas: 2
  selector: { matchLabels: { app: cache } }
  template:
    metadata: { labels: { app: cache } }
    spec:
      volumes: [{ name: scratch, emptyDir: { medium: Memory } }]
      containers:
        - { name: main, image: 'localhost/busybox:1', command: [sleep, '1000'], volumeMounts: [{ name: scratch, mountPath: /scratch }] }
`);
    await lab.kubectl('create', 'cronjob', 'hello', '--image', 'localhost/busybox:1', '--schedule', '* * * * *');
    await lab.kubectl('create', 'job', 'hello-1', '--from', 'cronjob/hello');
    await lab.until('[ $(kubectl get pods -l app=cache -o name | wc -l) = 2 ]');

    const { status, report } = await lab.report('lint', '--live');
    expect(report.findings).toMatchObject([
      { rule: 'cronjob-unbounded-runs', subject: { kind: 'CronJob', namespace: 'default', name: 'hello' } },
      { rule: 'memory-volume-without-limit', subject: { kind: 'Deployment', name: 'cache' } },
    ]);
    expect([status, report.coverage.linted?.workloads]).toEqual([1, 2]);
    expect((await lab.bilge('lint', '--live', '-n', 'misspelt')).status).toBe(2);
  });

  test('refuses just the values that the API server refuses', async () => {
    const cronJob = `
apiVersion: batch/v1
kind: CronJob
metadata: { name: NAME }
spec:
  schedule: '@daily'
  concurrencyPolicy: Forbid
  suspend: false
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      activeDeadlineSeconds: 60
      template:
        spec:
          restartPolicy: Never
          volumes: [{ name: a, emptyDir: { medium: Memory, sizeLimit: 1Gi } }]
          containers: [{ name: a, image: 'localhost/busybox:1', volumeMounts: [{ name: a, mountPath: /a, mountPropagation: None }] }]
`;
    const values = {
      failedJobsHistoryLimit: ['"5"', '5.0', '5.5', '010', '1e1', '~'],
      activeDeadlineSeconds: ["'60'", '1m', '1_000'],
      suspend: ['no', '"false"', '0'],
      concurrencyPolicy: ['forbid', '""'],
      sizeLimit: ['1000000', '"1000000"', '1GB', '1gi', '1 Gi', '" 1Gi"', '1e6', '""', '1K', '1.5Gi'],
      mountPropagation: ['none', '""'],
    };
    const cases = Object.entries(values).flatMap(([field, all]) => all.map((value) => [field, value]));
    const documents = cases.map(([field, value], index) =>
      cronJob.replace('NAME', `case-${index}`).replace(new RegExp(`(${field}): \\w+`), `$1: ${value}`),
    );
    const input = documents.join('---');
    const server = await lab.run(['kubectl', 'create', '--dry-run=server', '-o', 'name', '-f', '-'], { input });
    const { sources } = JSON.parse((await lab.run(['bilge', 'lint', '-', '-o', 'json'], { input })).stdout);

    const faulted = sources.map(({ line }) => Math.floor((line - 2) / (cronJob.split('\n').length - 1)));
    const refusedByServer = cases.filter((_, index) => !server.stdout.includes(`/case-${index}\n`));
    expect(cases.filter((_, index) => faulted.includes(index))).toEqual(refusedByServer);
    expect(refusedByServer).toContainEqual(['failedJobsHistoryLimit', '"5"']);
    expect(refusedByServer).not.toContainEqual(['suspend', 'no']);
  });
});
