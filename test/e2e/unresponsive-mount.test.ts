import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { ANY_AGE, mountsMatching, outcomesOf, plantOrphan } from './node-state.ts';

const RULE = ['--rule', 'unresponsive-mount'];
const IMAGE = 'localhost/busybox:1';

/** For `plantOrphan`: serves /var/precious/NAME at `$m`. */
const serve = (
  name,
  flags = '',
) => `m=$pod/volumes/kubernetes.io~csi/pv-${name}/mount; mkdir -p $m /var/precious/${name}
  echo ${name} >/var/precious/${name}/data; echo {} >$m/../vol_data.json
  daemon ${name}-server bindfs -f ${flags} /var/precious/${name} $m; until [ -e $m/data ]; do sleep 0.1; done`;

describeLab('mounts that are dead or do not answer', (lab) => {
  const byName = ({ findings }) => Object.fromEntries(findings.map((finding) => [finding.subject.name, finding]));
  const startPod = (name, container = {}, spec = {}) =>
    lab.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name },
      spec: { containers: [{ name: 'main', image: IMAGE, ...container }], ...spec },
    });
  const ready = (name) => lab.kubectl('wait', `pod/${name}`, '--for', 'condition=Ready', '--timeout', '90s');
  const kubeletPid = () => lab.sh('systemctl show --property MainPID --value kubelet');
  const frozen = () => lab.until('grep -q request_wait_answer /proc/$(pidof kubelet)/task/*/wchan');

  it('tells each fault from mounts that are healthy or slow, within one deadline', async () => {
    await plantOrphan(lab, serve('healthy'));
    // With one thread, it answers nothing while a throttled read is under way, which takes 3 seconds.
    await plantOrphan(
      lab,
      `${serve('slow', '--read-rate=1k -o direct_io')}; head -c 3k /dev/zero >/var/precious/slow/big
      daemon slow-reader sh -c "while :; do dd if=$m/big of=/dev/null bs=3k count=1 status=none; done"`,
    );
    const shared = await plantOrphan(lab, serve('shared'));
    await startPod(
      'sharer',
      { volumeMounts: [{ name: 'data', mountPath: '/data', subPath: 'data' }] },
      { volumes: [{ name: 'data', hostPath: { path: `${shared}/volumes/kubernetes.io~csi/pv-shared/mount` } }] },
    );
    await ready('sharer');
    await lab.sh('systemctl kill -s KILL shared-server');
    await lab.fault('dead-mount', 'hung-mount', 'hung-parent');
    for (const name of ['more1', 'more2', 'more3'])
      await plantOrphan(lab, `${serve(name)}; systemctl kill -s STOP ${name}-server`);
    await frozen();

    const start = Date.now();
    const { status, report } = await lab.report('scan', ...RULE, '--rule', 'terminated-pod-volume', ...ANY_AGE);
    expect(Date.now() - start).toBeLessThan(40_000);
    expect(status).toBe(1);
    const own = report.findings.filter(({ rule }) => rule === 'unresponsive-mount');
    const found = byName({ findings: own });
    expect(Object.keys(found).sort()).toEqual(
      ['dead', 'hung', 'more1', 'more2', 'more3', 'parent', 'shared'].map((name) => `pv-${name}`),
    );
    expect(found).toMatchObject({
      'pv-dead': { cause: expect.stringContaining('not connected'), remedy: { risk: 'safe' } },
      'pv-hung': { cause: expect.stringContaining('did not answer'), remedy: { risk: 'disruptive' } },
      'pv-parent': { remedy: { risk: 'disruptive' } },
      'pv-shared': { cause: expect.stringContaining('default/sharer'), remedy: { risk: 'manual' } },
    });
    expect(own.filter(({ severity }) => severity === 'critical')).toMatchObject([
      { evidence: expect.arrayContaining([expect.stringMatching(/waited on by PID \d+ \(kubelet/)]) },
    ]);
    // Only the healthy and the slow mount are left to terminated-pod-volume.
    expect(report.findings).toHaveLength(own.length + 2);
    await lab.sh('! pgrep -x "bilg[e]-probe"');
  });

  it('lets a waiting pod start, with no restart of the kubelet', async () => {
    const pid = await kubeletPid();
    await startPod('waiting');
    const { report } = await lab.report('reclaim', '--yes', '--allow', 'disruptive', ...RULE);
    expect(outcomesOf(report).sort()).toEqual([...Array(5).fill('force-unmount done'), 'unmount done']);
    expect(report.actions.flatMap(({ remains }) => remains ?? [])).toEqual([]);
    expect(report.freed).toEqual({ mounts: 6 });
    await ready('waiting');
    expect(await kubeletPid()).toBe(pid);
    expect(await mountsMatching(lab, /pv-(dead|hung|parent|more)/)).toEqual([]);
    expect(await mountsMatching(lab, /pv-(healthy|slow|shared)/)).toHaveLength(3);
    expect(await lab.sh('cat /var/precious/{dead,hung,parent}/data')).toBe('dead\nhung\nparent\n');
  });

  it('looks again for users of the filesystem just before it forces or detaches', async () => {
    await lab.sh('systemctl stop slow-reader');
    const pod = await plantOrphan(lab, serve('guarded'));
    const { stdout, stderr } = await lab.script(
      'test/e2e/served-mount.script.ts',
      `${pod}/volumes/kubernetes.io~csi/pv-guarded/mount`,
    );
    const both = (reason) => [expect.stringMatching(reason), expect.stringMatching(reason)];
    expect(JSON.parse(stdout || JSON.stringify(stderr))).toEqual({
      unchanged: both(/^admitted$/),
      bound: both(/just been mounted at \/run\/bound/),
      namespace: both(/has it mounted at \/run\/bound/),
      disk: both(/on a disk/),
      started: both(/the runtime still has it running/),
      kept: [expect.stringContaining('kubebilge.dev/keep'), 'admitted'],
    });
  });

  it('says so when the kubelet has not moved', async () => {
    await lab.sh('systemctl kill -s KILL hung-server');
    await lab.until('! systemctl cat hung-server');
    await lab.fault('hung-mount');
    await frozen();
    await lab.sh(`umount --no-canonicalize --lazy $(grep -o '/var/[^ ]*pv-hung/mount' /proc/self/mountinfo)`);
    await lab.fault('dead-mount');
    const { status, report } = await lab.report('reclaim', '--yes', '--allow', 'disruptive', ...RULE);
    expect(status).toBe(1);
    expect(report.actions).toMatchObject([
      { outcome: 'done', remains: expect.stringMatching(/kubelet has not moved.*pv-hung/) },
    ]);
    expect(byName(report).kubelet).toMatchObject({ severity: 'critical', remedy: { risk: 'manual' } });
  });

  it('plainly unmounts a hung mount that only its own probe held', async () => {
    await lab.sh('systemctl kill -s KILL hung-server; systemctl stop kubelet; systemctl kill -s STOP healthy-server');
    const { report } = await lab.report('reclaim', '--yes', ...RULE, ...ANY_AGE);
    expect(report.actions).toMatchObject([
      { action: 'unmount', outcome: 'done', target: expect.stringContaining('pv-healthy') },
    ]);
  });
});
