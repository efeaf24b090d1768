// The CSI cases that restart the kubelet, or wait out its retries.
import { expect, it } from 'vitest';
import { DOOMED, findAndReclaim } from '../e2e/csi/suite.ts';
import { mountsMatching } from '../e2e/node-state.ts';
import { CsiScene } from '../lab/csi/scene.ts';
import { describeLab } from '../lab/harness.ts';

const containing = (text) => expect.stringContaining(text);
const EVERYTHING = ['reclaim', '--yes', '--allow', 'disruptive'];

describeLab('CSI drivers that fail and are repaired', (lab) => {
  const scene = new CsiScene(lab);
  findAndReclaim(lab, scene);

  it('leaves the kubelet content, and every volume fit for a new pod', async () => {
    const precious = await scene.precious();
    await scene.fail({ 'unpublish-fails.unpublish': '', 'unpublish-lies.unpublish': '', 'unstage-fails.unstage': '' });
    await scene.fail({ 'staged-driverless.unstage': '', 'healthy-staging.stage': '' });
    await lab.sh('systemctl start csi@old-share.lab; kubectl delete pod replacement --wait=false');
    await scene.untilRuntimeForgets('unpublish-lies');
    await scene.bilge('reclaim', '--yes');
    // That of old-disk.lab is released and detached with no driver.
    await scene.untilReleased(...Object.keys(DOOMED));

    const complaints = await scene.complaintsDuring(async () => {
      await lab.sh('systemctl start csi@old-disk.lab');
      await scene.runPods(Object.fromEntries(Object.keys(DOOMED).map((claim) => [`after-${claim}`, { claim }])));
      await scene.untilRead('healthy-staging');
      expect((await scene.bilge('scan')).findings).toEqual({});
    });
    expect(complaints).toEqual([]);
    expect((await scene.precious()).split('\n')).toEqual(expect.arrayContaining(precious.split('\n')));
  });
});

describeLab('CSI volumes across restarts of the kubelet', (lab) => {
  const scene = new CsiScene(lab);
  const DELETED = {
    rebuilt: 'disk.lab',
    driverless: 'old-disk.lab',
    'subpath-left': 'share.lab',
    'subpath-busy': 'share.lab',
    'unpublish-hangs': 'share.lab',
    'unstage-lies': 'disk.lab',
    'bound-elsewhere': 'share.lab',
    'same-disk': 'share.lab',
  };
  const subPathOf = (pod) => `${scene.folderOf(pod)}/volume-subpaths/${pod}/main/1`;
  let healthy, precious;

  it('finds nothing in a migrated volume that is being set up', async () => {
    await lab.fault('csi-driver', 'csi-migrated');
    await lab.sh(`cd /var/precious; mkdir same-disk; ln -s ../same-disk csi/same-disk`);
    await scene.addVolumes({ ...DELETED, healthy: 'disk.lab', 'healthy-driverless': 'old-disk.lab' });
    // The kubelet makes the handle from the last part of the id.
    await scene.addVolumes({ 'vol-1': 'ebs.csi.aws.com' }, { awsElasticBlockStore: { volumeID: 'aws://zone/vol-1' } });
    await scene.fail({ 'vol-1.publish': 'error' });
    await scene.addPods({ 'vol-1': {} });
    await scene.runPods({
      ...Object.fromEntries(Object.keys(DELETED).map((name) => [name, { subPath: name.startsWith('subpath') }])),
      healthy: { subPath: true },
      'healthy-driverless': {},
    });
    await scene.untilCalled('publish', 'vol-1');
    expect(await scene.bilge(...EVERYTHING)).toEqual({ findings: {}, actions: [] });

    await scene.fail({ 'vol-1.publish': '' });
    await scene.untilRead('vol-1');
    await lab.kubectl('wait', 'pods', '--all', '--for', 'condition=Ready', '--timeout', '120s');
    [healthy, precious] = [await scene.healthy(), await scene.precious()];
  });

  it('tells apart what is busy, hung, bound elsewhere or falsely reported as released', async () => {
    await scene.fail({
      'unpublish-hangs.unpublish': 'hang',
      'unstage-lies.unstage': 'lie',
      'same-disk.unpublish': 'lie',
    });
    await lab.sh(`mkdir /run/rescue; mount --bind ${scene.stagedAt('bound-elsewhere')} /run/rescue
      systemd-run -q -p DefaultDependencies=no -p Type=exec -p WorkingDirectory=${subPathOf('subpath-busy')} --unit holder sleep infinity
      kubectl delete pod --force subpath-busy unpublish-hangs unstage-lies bound-elsewhere same-disk`);
    await scene.untilKubeletLogs('error cleaning subPath mounts.*subpath-busy');
    await scene.untilKubeletLogs('bound-elsewhere.*still mounted by other references');
    await scene.untilCalled('unpublish', 'unpublish-hangs');
    await scene.untilCalled('unpublish', 'same-disk');
    await scene.untilCalled('unstage', 'unstage-lies');

    const stay = {
      'terminated-pod-volume subpath-busy': expect.stringMatching(/^manual: .*holder\.service/),
      'orphaned-staging-mount bound-elsewhere': containing('manual: it is also mounted at /run/rescue'),
    };
    expect((await scene.bilge('scan')).findings).toEqual({
      ...stay,
      'terminated-pod-volume unpublish-hangs': containing('disruptive: CSI driver share.lab is still registered'),
      'terminated-pod-volume same-disk': containing('disruptive: CSI driver share.lab is still registered'),
      'orphaned-staging-mount unstage-lies': containing('disruptive: CSI driver disk.lab is still registered'),
    });
    expect((await scene.bilge('reclaim', '--yes')).actions).toEqual([]);
    expect(await scene.bilge(...EVERYTHING)).toMatchObject({
      actions: expect.arrayContaining([
        'unmount same-disk done',
        'unmount unpublish-hangs done',
        'unmount-staging unstage-lies done',
      ]),
      findings: { ...stay, 'orphaned-staging-mount unpublish-hangs': expect.stringMatching(/^manual: /) },
    });

    await scene.fail({ 'unpublish-hangs.unpublish': '', 'unstage-lies.unstage': '', 'same-disk.unpublish': '' });
    await lab.sh('systemctl stop holder; umount /run/rescue');
    // The kubelet believed the lie, and leaves that pod's vol_data.json for good.
    await scene.untilRuntimeForgets('same-disk');
    await scene.bilge('reclaim', '--yes');
    await scene.untilReleased('subpath-busy', 'unpublish-hangs', 'unstage-lies', 'bound-elsewhere', 'same-disk');
  });

  it('finds what a kubelet that starts rebuilds from disk, and what it misses', async () => {
    await scene.fail({ 'rebuilt.unpublish': 'error' });
    await scene.uninstall('old-disk.lab');
    // An operator clears away a volume by hand, and overlooks its subPath.
    const volume = scene.publishedAt('subpath-left');
    await lab.sh(`systemctl stop kubelet; kubectl delete pod --force rebuilt driverless subpath-left
      umount ${volume}; rmdir ${volume}; rm ${volume.replace(/mount$/, 'vol_data.json')}; rmdir ${volume.replace(/mount$/, '')}
      systemctl start kubelet`);
    await scene.untilCalled('unpublish', 'rebuilt');
    for (const pod of ['rebuilt', 'driverless', 'subpath-left']) await scene.untilRuntimeForgets(pod);

    expect((await scene.bilge('scan')).findings).toEqual({
      'terminated-pod-volume rebuilt': containing('disruptive: CSI driver disk.lab is still registered'),
      'terminated-pod-volume driverless': containing('safe: CSI driver old-disk.lab is not registered'),
      'orphaned-pod-dir subpath-left': expect.stringMatching(/^safe: .*1 mounted subPath/),
    });
    const tracked = containing('manual: the kubelet still tracks');
    const { actions, findings } = await scene.bilge(...EVERYTHING);
    // The kubelet may be the first to remove the folder.
    expect(actions.filter((action) => action !== 'remove-pod-dir subpath-left done')).toEqual([
      'unmount driverless done',
      'unmount rebuilt done',
      'unmount subpath-left done',
      'unmount-staging subpath-left done',
    ]);
    expect(findings).toEqual({
      'orphaned-pod-dir rebuilt': tracked,
      'orphaned-pod-dir driverless': tracked,
      'orphaned-staging-mount rebuilt': expect.stringMatching(/^manual: /),
      'orphaned-staging-mount driverless': expect.stringMatching(/^manual: /),
    });
  });

  it('clears the rest while the kubelet is stopped, as it advises, and the kubelet is then content', async () => {
    await lab.sh('systemctl stop kubelet');
    expect(await scene.bilge(...EVERYTHING)).toEqual({
      actions: [
        'remove-pod-dir driverless done',
        'remove-pod-dir rebuilt done',
        'unmount-staging driverless done',
        'unmount-staging rebuilt done',
      ],
      findings: {},
    });
    const complaints = await scene.complaintsDuring(async () => {
      await lab.sh('systemctl start kubelet');
      await scene.untilReleased(...Object.keys(DELETED));
      expect([await scene.healthy(), await scene.precious()]).toEqual([healthy, precious]);
      await lab.sh('systemctl start csi@old-disk.lab');
      await scene.runPods(Object.fromEntries(Object.keys(DELETED).map((claim) => [`after-${claim}`, { claim }])));
    });
    expect(complaints).toEqual([]);
    expect((await scene.bilge('scan')).findings).toEqual({});
  });

  it('tears down a node whose drivers have gone, and harms no volume', async () => {
    await scene.runPods({ inline: { claim: 'healthy', inline: 'share.lab', subPath: true } });
    // Those that are killed leave their sockets.
    await lab.sh("systemctl kill -s KILL csi@disk.lab csi@share.lab; systemctl stop 'csi@*'");
    const before = await scene.precious();
    const { status, report } = await lab.report('teardown', '--stop-services', '--yes');
    expect([status, report.findings.filter(({ severity }) => severity !== 'info')]).toEqual([0, []]);
    expect(await mountsMatching(lab, /^\/var\/(lib\/kubelet|precious)/)).toEqual(['/var/precious/csi']);
    expect([await lab.sh('find /var/lib/kubelet -mindepth 1'), await scene.precious()]).toEqual(['', before]);
  });
});
