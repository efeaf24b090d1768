import { createHash } from 'node:crypto';
import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { stdoutOf } from '../lab/process.ts';
import { ANY_AGE, mountsMatching, outcomesOf, plantOrphan } from './node-state.ts';

const CSI = '/var/lib/kubelet/plugins/kubernetes.io/csi';
const PROPERTY = [process.env.REMOVAL_SEED ?? '1', process.env.REMOVAL_RUNS ?? '100'];
const containing = (text) => expect.stringContaining(text);

describeLab('orphaned pod folders and staging mounts', (lab) => {
  const reclaim = async (rule, ...flags) =>
    (await lab.report('reclaim', '--yes', '--rule', rule, ...ANY_AGE, ...flags)).report;
  const answers = async (steps) =>
    JSON.parse(stdoutOf('prepare', await lab.script('test/e2e/removal/prepare.script.ts', JSON.stringify(steps))));
  const removal = (pod) => ({ action: 'remove-pod-dir', podUid: pod.split('/').at(-1) });
  const csiVolume = (handle, name = handle) => `c=$pod/volumes/kubernetes.io~csi/${name}; mkdir -p $c/mount
    echo '{"driverName":"gone.example","specVolID":"${name}","volumeHandle":"${handle}"}' >$c/vol_data.json`;
  const pod = (name, spec) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: {
      nodeName: 'node-1',
      restartPolicy: 'Never',
      containers: [{ name: 'main', image: 'localhost/busybox:1' }],
      ...spec,
    },
  });
  /** Runs a command in the background as soon as someone has an inotify watch on the path. */
  const onceWatched = (path, command) =>
    lab.sh(`script=$(mktemp)
      echo "until find /proc/[0-9]*/fd -lname anon_inode:inotify | sed s,/fd/,/fdinfo/, | xargs cat |
        grep -q ' ino:$(printf %x $(stat -c %i ${path})) '; do sleep 0.1; done; ${command}" >$script
      systemd-run --quiet -p DefaultDependencies=no sh $script`);
  const uidOf = (name) => lab.kubectl('get', 'pod', name, '-o', 'jsonpath={.metadata.uid}');

  it.each(['openat2', 'mount-id'])(
    'removes nothing behind a mount or a link in random trees, by %s',
    async (method) => {
      const first = JSON.parse(
        stdoutOf('the property', await lab.script('test/e2e/removal/property.script.ts', method, ...PROPERTY)),
      );
      const onLts = JSON.parse(
        stdoutOf('the property', await lab.run(['/opt/k8s/node-lts/bin/node', first.program, method, ...PROPERTY])),
      );
      expect(onLts.node).toBeGreaterThanOrEqual(24);
      for (const { openat2, mounts, links, removed } of [first, onLts]) {
        expect(openat2).toBe(method === 'openat2');
        expect(Math.min(mounts, links, removed)).toBeGreaterThan(100);
      }
    },
  );

  it("removes the folders that the kubelet cannot, and keeps users' data", async () => {
    await lab.apply(pod('live'));
    await lab.fault('orphan-dir');
    const scratch = await plantOrphan(
      lab,
      'v=$pod/volumes/kubernetes.io~empty-dir/tmp; mkdir -p $v; ln -s /var/precious $v/link',
    );
    const missed = await plantOrphan(lab, `${csiVolume('missed')}; echo mine >$c/mount/db`);
    const busy = await plantOrphan(
      lab,
      's=$pod/volume-subpaths/v/main/0; mkdir -p $s; mount --bind /var/precious $s; daemon holder -p WorkingDirectory=$s sleep infinity',
    );
    await lab.kubectl('wait', 'pod/live', '--for', 'condition=Ready', '--timeout', '120s');
    const live = await uidOf('live');

    const report = await reclaim('orphaned-pod-dir', '--rule', 'terminated-pod-volume');
    expect(outcomesOf(report).sort()).toEqual(['remove-pod-dir done', 'remove-pod-dir done', 'unmount done']);
    expect(report.actions.find(({ target }) => target === scratch).freed).toEqual({ inodes: 4 });
    const causes = report.findings.map(({ rule, subject, remedy, cause }) => [
      subject.path,
      [rule, remedy.risk, cause],
    ]);
    expect(causes).toHaveLength(2);
    expect(Object.fromEntries(causes)).toEqual({
      [missed]: ['orphaned-pod-dir', 'manual', containing('missed the volume')],
      [busy]: ['orphaned-pod-dir', 'manual', containing('holder.service')],
    });
    expect((await lab.sh('ls -d /var/lib/kubelet/pods/*')).trim().split('\n').sort()).toEqual(
      [missed, busy, `/var/lib/kubelet/pods/${live}`].sort(),
    );
    expect(
      await lab.sh(
        `cat /var/precious/subpath/data ${missed}/volumes/*/*/mount/db; test -s ${missed}/volumes/*/*/vol_data.json`,
      ),
    ).toBe('subpath\nmine\n');

    await lab.apply(pod('done', { containers: [{ name: 'main', image: 'localhost/busybox:1', command: ['true'] }] }));
    await lab.until(`kubectl get pod done | grep Completed && ! grep ${await uidOf('done')} /proc/self/mountinfo`);
    expect(await answers([live, await uidOf('done'), busy, missed, scratch].map(removal))).toEqual([
      'the runtime still has it running',
      'the runtime has a record of the pod',
      containing('is still mounted'),
      containing('mount/db is not the kubelet'),
      'the kubelet has removed it',
    ]);
    await lab.sh(
      `systemctl stop holder; umount ${busy}/volume-subpaths/v/main/0; rm ${missed}/volumes/*/*/{mount/db,vol_data.json}`,
    );
  });

  it('unmounts only the staging mounts that nothing uses', async () => {
    const stage = async (handle, { driver = 'gone.example', folder, then = '' } = {}) => {
      const volume = `${CSI}/${folder ?? `${driver}/${createHash('sha256').update(handle).digest('hex')}`}`;
      const path = `${volume}/globalmount`;
      const device =
        await lab.sh(`s=${path}; mkdir -p $s; echo '{"driverName":"${driver}","volumeHandle":"${handle}"}' >${volume}/vol_data.json
        mount -t tmpfs tmpfs $s; mountpoint -d $s; ${then}`);
      return { path, device: device.trim() };
    };
    await lab.fault('orphan-staging');
    const old = await stage('old', {
      folder: 'pv/pv-old',
      then: 'umount $s; echo mine >$s/missed; mount -t tmpfs tmpfs $s',
    });
    const registered = await stage('registered', { driver: 'disk.example' });
    const busy = await stage('busy', {
      then: 'systemd-run -q -p DefaultDependencies=no -p Type=exec -p WorkingDirectory=$s --unit holder sleep infinity',
    });
    const nested = await stage('nested', { then: 'mkdir $s/in; mount -t tmpfs tmpfs $s/in' });
    const [bound, published, block, claimed, ephemeral, listed] = await Promise.all(
      ['bound', 'published', 'block', 'claimed', 'ephemeral', 'listed'].map((handle) => stage(handle)),
    );
    await plantOrphan(
      lab,
      `${csiVolume('other', 'bound')}; mount --bind ${bound.path} $c/mount
      ${csiVolume('published')}; mount -t tmpfs tmpfs $c/mount
      d=${CSI}/volumeDevices; mkdir -p $d/pv/data $d/publish/pv; echo '{"volumeHandle":"block"}' >$d/pv/data/vol_data.json
      touch $d/publish/pv/uid; mount --bind /dev/null $d/publish/pv/uid`,
    );
    const storage = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const claim = { ...storage, resources: { requests: { storage: '1Mi' } } };
    await lab.apply([
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'CSIDriver',
        metadata: { name: 'gone.example' },
        spec: { attachRequired: false },
      },
      ...Object.entries({ claimed: 'claimed', ephemeral: 'starting-own' }).flatMap(([volumeHandle, name]) => [
        {
          apiVersion: 'v1',
          kind: 'PersistentVolume',
          metadata: { name },
          spec: { ...storage, capacity: { storage: '1Mi' }, csi: { driver: 'gone.example', volumeHandle } },
        },
        { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec: { ...claim, volumeName: name } },
      ]),
      pod('starting', {
        volumes: [
          { name: 'data', persistentVolumeClaim: { claimName: 'claimed' } },
          { name: 'own', ephemeral: { volumeClaimTemplate: { spec: claim } } },
        ],
      }),
    ]);
    // The kubelet would take back a volume that it did not list itself.
    await lab.sh(`systemctl stop kubelet
      kubectl patch node node-1 --subresource status --type merge -p '{"status":{"volumesInUse":["kubernetes.io/csi/gone.example^listed"]}}'
      kubectl patch csinode node-1 --type merge -p '{"spec":{"drivers":[{"name":"disk.example","nodeID":"n"}]}}'`);

    const steps = [
      bound,
      published,
      block,
      claimed,
      ephemeral,
      listed,
      nested,
      registered,
      { ...busy, device: '0:0' },
      { path: '/var' },
    ];
    expect(await answers(steps.map((volume) => ({ action: 'unmount-staging', risk: 'safe', volume })))).toEqual([
      containing('a pod has it mounted'),
      containing('published/mount publishes it'),
      containing('publish/pv/uid publishes it'),
      'pod default/starting claims it',
      'pod default/starting claims it',
      containing("the Node's volumesInUse lists it"),
      containing('is mounted inside it'),
      containing('disk.example is still registered'),
      'another filesystem is mounted there now',
      'it is not a staging mount',
    ]);

    const report = await reclaim('orphaned-staging-mount');
    expect(outcomesOf(report).sort()).toEqual([
      'unmount-staging done',
      'unmount-staging done',
      'unmount-staging skipped',
      'unmount-staging skipped',
    ]);
    expect(report.freed).toEqual({ mounts: 2 });
    expect(Object.fromEntries(report.findings.map(({ subject, remedy }) => [subject.path, remedy.risk]))).toEqual({
      [registered.path]: 'disruptive',
      [listed.path]: 'disruptive',
      [busy.path]: 'manual',
      [nested.path]: 'manual',
    });
    expect(
      await lab.sh(
        `cat /var/precious/staged/data ${old.path}/missed; test -s ${old.path}/../vol_data.json; ls ${CSI}/gone.csi.example`,
      ),
    ).toBe('staged\nmine\n');

    expect(outcomesOf(await reclaim('orphaned-staging-mount', '--allow', 'unmount-staging'))).toEqual([
      'unmount-staging done',
      'unmount-staging done',
    ]);
    await lab.sh(`test -s ${registered.path.replace(/globalmount$/, 'vol_data.json')}`);
    expect(await mountsMatching(lab, /globalmount$/)).toHaveLength(7);
  });

  it('does not take a Node that it may not read for one that lists nothing', async () => {
    const { status, stdout } = await lab.run([
      'bash',
      '-ec',
      `kubectl create clusterrole pods --verb list --resource pods >&2
      kubectl create clusterrolebinding pods --clusterrole pods --user limited >&2
      kubectl config view --raw -o json | jq '.users[0].user.as = "limited"' >/tmp/limited
      bilge scan --kubeconfig /tmp/limited --rule orphaned-staging-mount --min-age 0s -o json`,
    ]);
    const { findings, sources } = JSON.parse(stdout);
    expect([status, findings]).toEqual([2, []]);
    expect(sources).toContainEqual({
      name: 'staging-mounts',
      status: 'failed',
      code: 'error',
      detail: containing('volumesInUse is unknown'),
    });
  });

  it('leaves vol_data.json while the kubelet tracks that volume', async () => {
    const tracked = `/var/lib/kubelet/pods/${crypto.randomUUID()}`;
    await lab.sh(`pod=${tracked}; ${csiVolume('rebuilt')}; systemctl start kubelet`);
    await lab.until(async () => (await answers([removal(tracked)]))[0].includes('still tracks'));
    const report = await reclaim('orphaned-pod-dir');
    expect(report.actions).toEqual([]);
    expect(report.findings).toMatchObject([
      { subject: { path: tracked }, cause: containing('still tracks'), remedy: { risk: 'manual' } },
    ]);

    const cutOff = `sed 's|127.0.0.1|&:9|' $KUBECONFIG >/tmp/cut-off; unit=/etc/systemd/system/kubelet.service
      sed -i "s|$KUBECONFIG|/tmp/cut-off|" $unit; systemctl daemon-reload; systemctl restart kubelet`;
    for (const halt of ['systemctl kill -s STOP kubelet', cutOff]) {
      await lab.sh(halt);
      expect(await reclaim('orphaned-pod-dir')).toMatchObject({
        actions: [],
        findings: [{ cause: containing('still track'), remedy: { risk: 'manual' } }],
      });
    }

    // Another run's reading is not the kubelet's clean-up, nor a sign that the kubelet tracks the volume.
    const volumes = `${tracked}/volumes/kubernetes.io~csi`;
    await onceWatched(
      volumes,
      `ls ${volumes}; sleep 7; timeout 2 sh -c 'while ls ${volumes}; do sleep 0.1; done'; touch /run/opened`,
    );
    expect((await lab.report('scan', '--rule', 'orphaned-pod-dir', ...ANY_AGE)).report.findings).toMatchObject([
      { remedy: { risk: 'manual' } },
    ]);
    await lab.until('test -e /run/opened');
    await lab.sh('systemctl stop kubelet');
    await onceWatched(`${volumes}/rebuilt/vol_data.json`, `cat ${volumes}/rebuilt/vol_data.json`);
    expect(outcomesOf(await reclaim('orphaned-pod-dir'))).toEqual(['remove-pod-dir done']);
  });
});
