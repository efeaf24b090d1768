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
});
