import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE } from './node-state.ts';

describeLab('stranded storage, floods of objects, and what causes what', (lab) => {
  const scan = async (...flags) => (await lab.report('scan', ...ANY_AGE, ...flags)).report;

  it('finds a released volume and an attachment to a node that is gone, and not their look-alikes', async () => {
    const spec = { accessModes: ['ReadWriteOnce'], storageClassName: 'slow' };
    const attachment = (nodeName) => ({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'VolumeAttachment',
      metadata: { name: nodeName },
      spec: { attacher: 'disk.example', nodeName, source: { persistentVolumeName: 'kept' } },
    });
    await lab.apply([
      ...['kept', 'left'].flatMap((name) => [
        {
          apiVersion: 'v1',
          kind: 'PersistentVolume',
          metadata: { name },
          spec: { ...spec, capacity: { storage: '5Gi' }, hostPath: { path: '/var/precious' } },
        },
        {
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { name },
          spec: { ...spec, volumeName: name, resources: { requests: { storage: '1Gi' } } },
        },
      ]),
      attachment('node-1'),
      attachment('lost'),
    ]);
    await lab.sh(`kubectl wait pvc --all --for 'jsonpath={.status.phase}=Bound' --timeout 120s; kubectl delete pvc left
      kubectl wait pv/left --for 'jsonpath={.status.phase}=Released' --timeout 120s`);
    expect((await scan('--rule', 'stranded-storage')).findings).toMatchObject([
      { subject: { name: 'lost' }, held: { attachments: 1, storageBytes: 5 * 2 ** 30 } },
      {
        severity: 'info',
        held: { volumes: 1, storageBytes: 5 * 2 ** 30 },
        evidence: [expect.stringMatching(/^left: 5 GiB, released .* by default\/left$/)],
      },
    ]);
  });

  it("finds a flood from the API server's own counts, with the database's size", async () => {
    await lab.apply(
      Array.from({ length: 150 }, (_, index) => ({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: `report-${index}` },
      })),
    );
    await lab.sh('node test/stacks/floods/plant.mjs release');
    // It counts as it starts, and then once a minute.
    await lab.sh(`echo 'rules: {object-flood: {thresholds: {objects: 150}}, stuck-terminating: {thresholds: {overdue: 0s}}}' >/tmp/eager.yaml
      systemctl kill -s KILL kube-apiserver; systemctl restart kube-apiserver`);
    await lab.until(`kubectl get --raw /metrics | grep -E '_objects.*"configmaps".* 15[0-9]$'`);
    const report = await scan('--rule', 'object-flood', '--config', '/tmp/eager.yaml');
    expect(report.findings).toMatchObject([{ subject: { name: 'configmaps' }, remedy: { risk: 'manual' } }]);
    expect(await lab.sh(report.findings[0].remedy.commands[0])).toContain('report-');
    expect(report.limits).toMatchObject([
      { name: 'database-bytes', used: expect.toSatisfy((bytes) => bytes > 100_000) },
    ]);
    expect((await scan('--rule', 'object-flood')).findings).toEqual([]);
  });

  it('puts a history of revisions down to its release, as a finding and in the database', async () => {
    await lab.until(`kubectl get --raw /metrics | grep -E '_objects.*"secrets".* 120$'`);
    const release = { subject: { kind: 'Release', name: 'cart' } };
    expect((await scan('--rule', 'owner-flood')).findings).toMatchObject([{ ...release, held: { objects: 120 } }]);
    const { stdout, report } = await lab.report('why', 'database');
    const secrets = report.accounts[0].holders.find(({ subject }) => subject.name === 'secrets');
    expect(secrets.parts).toMatchObject([{ subject: { name: 'apps' }, parts: [release] }]);
    expect(stdout).not.toContain('hunter2');
  });

  it('leads with the hung mount that keeps a pod Terminating, and links the two', async () => {
    await lab.sh(
      'kubectl run held --image localhost/busybox:1; kubectl wait pod/held --for condition=Ready --timeout 120s',
    );
    await lab.fault('hung-mount');
    await lab.until(`grep -qE 'fuse_|request_wait' /proc/$(systemctl show -P MainPID kubelet)/task/*/wchan`);
    await lab.kubectl('delete', 'pod', 'held', '--wait=false', '--grace-period', '1');
    const both = () => scan('--rule', 'stuck-terminating,unresponsive-mount', '--config', '/tmp/eager.yaml');
    await lab.until(
      async () => (await scan('--rule', 'stuck-terminating', '--config', '/tmp/eager.yaml')).findings.length > 0,
    );
    const report = await both();
    expectValidReport(report);
    const [cause, effect] = report.findings;
    expect(cause).toMatchObject({ rule: 'unresponsive-mount', causes: [effect.id] });
    expect(effect).toMatchObject({ rule: 'stuck-terminating', causedBy: [cause.id] });
  });
});
