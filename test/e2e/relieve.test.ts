import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE, healthyState, MiB, outcomesOf, plantOrphan } from './node-state.ts';

const ALLOW = ['--allow', 'disruptive'];

describeLab('relieve', { disk: '2G', inodes: 30_000 }, (lab) => {
  const relieve = (target, ...flags) => lab.report('relieve', '--target', target, '--yes', ...ANY_AGE, ...flags);
  const free = async (field) =>
    Number((await lab.sh(`df --output=${field} /var ${field === 'avail' ? '-B1' : ''} | tail -1`)).trim());
  const images = async () => (await lab.sh('ctr -n k8s.io images list -q | grep -v sha256')).trim().split('\n');
  const hogs = () =>
    lab.kubectl(
      'get',
      'pods',
      '-l',
      'app=hog',
      '-o',
      'jsonpath={range .items[*]}{.metadata.uid}={.status.phase} {end}',
    );
  const isCordoned = async () =>
    (await lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.spec.unschedulable}')) === 'true';
  let healthy;

  it('keeps the sandbox image even when no pod runs, and does nothing where the target is met', async () => {
    expect(await relieve('nodefs.inodesFree>99.99%', ...ALLOW)).toMatchObject({ status: 1, report: { actions: [] } });
    expect(await images()).toEqual(['localhost/busybox:1']);
    expect(await lab.report('relieve', '--yes', ...ALLOW)).toMatchObject({
      status: 0,
      report: { actions: [], findings: [] },
    });
  });

  it('ends inode pressure by removing an image, with no eviction, and agrees with df', async () => {
    await lab.fault('healthy', 'big-images', 'inode-pressure');
    healthy = await healthyState(lab);
    const planned = await lab.report('relieve', '--target', 'nodefs.inodesFree>20%', ...ALLOW);
    expect(planned).toMatchObject({ status: 1, report: { findings: [{ rule: 'node-pressure' }] } });
    expect(planned.report.actions.at(-1)).toMatchObject({ target: 'localhost/many-files:1', outcome: 'planned' });

    // A pulled image is the safe one to remove, and goes first unless the config keeps it.
    await lab.sh(`echo 'exclude: [{kind: Image, name: "localhost:1/*"}]' >/tmp/keep.yaml`);
    expect((await relieve('nodefs.inodesFree>20%', '--config', '/tmp/keep.yaml')).status).toBe(1);
    const before = await free('iavail');
    const { status, report } = await relieve('nodefs.inodesFree>20%', '--config', '/tmp/keep.yaml', ...ALLOW);
    expectValidReport(report);
    expect([status, report.findings, outcomesOf(report)]).toEqual([0, [], ['remove-image done']]);
    expect(Math.abs(report.freed.inodes - ((await free('iavail')) - before))).toBeLessThan(30);
    expect(report.actions[0].reading.after).toBeGreaterThan(20_000);
    expect(await images()).toEqual(['localhost/busybox:1', 'localhost/preloaded:1', 'localhost:1/pulled:1']);
  });

  it('ends a want of bytes with one image of two, and leaves the other', async () => {
    const before = await free('avail');
    const { status, report } = await relieve(`nodefs.available>${before + 50 * MiB}`, ...ALLOW);
    expect([status, report.actions]).toMatchObject([
      0,
      [{ target: 'localhost:1/pulled:1', risk: 'safe', outcome: 'done' }],
    ]);
    expect(Math.abs(report.freed.diskBytes - ((await free('avail')) - before))).toBeLessThan(2 * MiB);
    expect(await images()).toEqual(['localhost/busybox:1', 'localhost/preloaded:1']);
  });

  it('keeps an image that a pod on this node names, though it has no container', async () => {
    await lab.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'waits' },
      spec: {
        nodeName: 'node-1',
        volumes: [{ name: 'v', secret: { secretName: 'absent' } }],
        containers: [{ name: 'main', image: 'localhost/preloaded:1', volumeMounts: [{ name: 'v', mountPath: '/v' }] }],
      },
    });
    expect(await relieve(`nodefs.available>${(await free('avail')) + 20 * MiB}`, ...ALLOW)).toMatchObject({
      status: 1,
      report: { actions: [] },
    });
    await lab.kubectl('delete', 'pod', 'waits', '--force');
  });

  it('reports nothing as freed for a step that frees nothing, and evicts nobody for it', async () => {
    // A container of containerd's own keeps the layers alive, and CRI knows nothing of it.
    await lab.sh('ctr -n k8s.io containers create localhost/preloaded:1 pinner true');
    const { status, report } = await relieve(`nodefs.available>${(await free('avail')) + 45 * MiB}`, ...ALLOW);
    expect([status, outcomesOf(report)]).toEqual([1, ['remove-image done']]);
    // Only the packed copy went: the unpacked 30 MiB that it was expected to give are still there.
    expect(report.freed.diskBytes).toBeLessThan(35 * MiB);
    expect(report.notes.join()).toContain('out of reach');
  });

  it("takes other rules' safe remedies first, and only those that can help", async () => {
    await plantOrphan(lab, 'memory cache 64M');
    expect((await relieve('nodefs.inodesFree>99.99%')).report.actions).toEqual([]);
    const { report } = await relieve('memory.available>99.99%');
    expect(report.actions[0]).toMatchObject({
      action: 'unmount',
      outcome: 'done',
      freed: { memoryBytes: 64 * MiB },
      reading: { signal: 'memory.available' },
    });
    expect(outcomesOf(report)).not.toContain('evict-pod done');
  });

  it('names a pod that holds the inodes, and evicts it neither unasked nor against its budget', async () => {
    await lab.fault('inode-hog');
    const before = await hogs();
    const unasked = await relieve('nodefs.inodesFree>85%');
    expect([unasked.status, outcomesOf(unasked.report)]).toEqual([1, ['evict-pod skipped']]);
    expect(JSON.stringify(unasked.report.findings)).toContain('Deployment default/hog');

    await lab.sh(
      `kubectl create pdb hog --selector app=hog --min-available 1; kubectl wait pdb/hog --for 'jsonpath={.status.currentHealthy}=1'`,
    );
    const { status, report } = await relieve('nodefs.inodesFree>85%', ...ALLOW);
    expect([status, report.actions]).toMatchObject([
      1,
      [{ outcome: 'skipped', reason: expect.stringContaining('PodDisruptionBudget') }],
    ]);
    expect([await hogs(), await isCordoned()]).toEqual([before, false]);

    // This one goes first in the kubelet's order, and is not enough by itself.
    await lab.sh(`kubectl create priorityclass low --value -1
      kubectl run minor --image localhost/busybox:1 --overrides '{"spec":{"priorityClassName":"low"}}' --command -- sh -c 'cd /tmp; seq 2000 | xargs touch; sleep 9999'`);
    // An exec works before the kubelet reports the pod as Running, and no other is evicted.
    await lab.until(
      'kubectl wait pod/minor --for condition=Ready --timeout 0; kubectl exec minor -- test -e /tmp/2000',
    );
    const both = await relieve(`nodefs.inodesFree>${(await free('iavail')) + 9000}`, ...ALLOW);
    expect(both.report.actions).toMatchObject([
      { target: 'Pod default/minor', outcome: 'skipped', reason: expect.stringContaining('not be enough without') },
    ]);
    await lab.sh('kubectl delete pdb hog; kubectl delete pod minor --now');
    // The kubelet may leave its dead container until the next collection, and relieve would remove that.
    await lab.until(
      `left=$(ctr -n k8s.io containers ls -q 'labels."io.kubernetes.container.name"==minor'); test -z "$left"`,
    );
  });

  it('evicts nobody after a step has failed', async () => {
    const pod = await plantOrphan(
      lab,
      `c=$pod/volumes/kubernetes.io~csi/pv; mkdir -p $c; echo '{}' >$c/vol_data.json; chattr +i $c/vol_data.json`,
    );
    const before = await hogs();
    const { status, report } = await relieve('nodefs.inodesFree>85%', ...ALLOW);
    await lab.sh(`chattr -i ${pod}/volumes/*/pv/vol_data.json; rm -r ${pod}`);
    expect([status, outcomesOf(report), report.freed]).toEqual([1, ['remove-pod-dir failed'], undefined]);
    expect(report.notes.join()).toContain('might have been enough');
    expect(await hogs()).toBe(before);
  });

  it('evicts that pod alone when allowed, and keeps it from coming straight back', async () => {
    const { status, report } = await relieve('nodefs.inodesFree>85%', ...ALLOW);
    expect([status, report.actions]).toMatchObject([
      0,
      [
        {
          action: 'evict-pod',
          target: expect.stringContaining('hog-'),
          outcome: 'done',
          detail: expect.stringContaining('emptyDir'),
        },
      ],
    ]);
    expect(report.freed.inodes).toBeGreaterThan(7900);
    expect(report.notes.join()).toContain('uncordon node-1');
    expect([await hogs(), await isCordoned()]).toEqual([expect.stringMatching(/^\S+=Pending $/), true]);
    expect(await healthyState(lab)).toBe(healthy);
  });

  it('removes the dead containers of pods that are gone, and no others', async () => {
    await lab.sh(`kubectl uncordon node-1; kubectl delete deployment hog
      kubectl run spent --image localhost/busybox:1 --restart Never --command -- sh -c 'cd /tmp; seq 3000 | xargs touch'
      kubectl wait pod/spent --for 'jsonpath={.status.phase}=Succeeded' --timeout 120s`);
    await lab.until('! kubectl get pods | grep hog-');
    await lab.sh('systemctl stop kubelet; kubectl delete pod spent --force');
    const { status, report } = await relieve(`nodefs.inodesFree>${(await free('iavail')) + 2500}`);
    expect(status).toBe(0);
    expect(report.actions.at(-1)).toMatchObject({
      action: 'remove-container',
      target: 'default/spent/spent',
      outcome: 'done',
    });
    expect(report.actions.filter(({ target }) => target.includes('healthy'))).toEqual([]);
  });
});
