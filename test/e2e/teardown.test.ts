import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE, mountsMatching, plantOrphan } from './node-state.ts';

const TEARDOWN = ['teardown', '--stop-services', '--yes'];
const KUBERNETES_MOUNT = /^\/var\/lib\/kubelet\/|^\/run\/netns\/cni-|\/k8s\.io\/|\/sandboxes\//;
const warnings = (report) => report.findings.filter(({ severity }) => severity !== 'info');
const failures = (report) => report.actions.filter(({ outcome }) => outcome === 'failed');

describeLab('teardown of a sick node', (lab) => {
  const precious = () => lab.sh('cd /var/precious; find . -type f -exec sha256sum {} + | sort; find . | sort');

  it('finds every fault in one scan, which ends', async () => {
    await lab.fault('new-cluster');
    await Promise.all([
      lab.fault('healthy', 'tmpfs-pinned'),
      lab.fault('mount-doubling'),
      lab.fault('tmpfs-busy', 'raw-block'),
    ]);
    await lab.fault('orphan-dir', 'dead-mount', 'hung-parent', 'hung-mount');
    const { report } = await lab.report('scan', '--scope', 'node', ...ANY_AGE);
    expect(report.findings.map(({ rule }) => rule).sort()).toEqual([
      'leaked-loop-devices',
      'multiplying-mounts',
      'orphaned-pod-dir',
      'pinned-mount',
      'terminated-pod-volume',
      'unresponsive-mount',
      'unresponsive-mount',
      'unresponsive-mount',
    ]);
  });

  it('refuses while the kubelet runs, and without --yes only plans', async () => {
    const before = await mountsMatching(lab, KUBERNETES_MOUNT);
    expect(await lab.bilge('teardown', '--yes')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--stop-services'),
    });
    const { status, report } = await lab.report('teardown', '--stop-services');
    expect(status).toBe(1);
    expect([report.actions[0].target, report.actions.at(-1).action]).toEqual(['kubelet.service', 'empty-root']);
    expect(new Set(report.actions.map(({ outcome }) => outcome))).toEqual(new Set(['planned']));
    expect(await mountsMatching(lab, KUBERNETES_MOUNT)).toEqual(before);
    await lab.sh('systemctl is-active kubelet');
  });

  it("asks this machine's systemd, whatever bus the environment names", async () => {
    const env = { DBUS_SYSTEM_BUS_ADDRESS: 'unix:path=/run/another-bus' };
    const { stdout } = await lab.run(['bilge', 'teardown', '--stop-services', '-o', 'json'], { env });
    expect(JSON.parse(stdout).actions[0]).toMatchObject({ target: 'kubelet.service', outcome: 'planned' });
  });

  it('leaves no mount and no identity, harms no data, and can be cut short and run again', async () => {
    const before = await precious();
    await lab.sh(`test -s /var/lib/kubelet/pki/kubelet-client-current.pem
      systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver
      ctr -n moby images import /etc/lab/busybox.tar; ctr -n moby run --detach --null-io localhost/busybox:1 not-ours`);
    expect((await lab.report(...TEARDOWN, '--max-actions', '6')).status).toBe(1);

    const { status, report } = await lab.report(...TEARDOWN);
    expectValidReport(report);
    expect([warnings(report), failures(report), status]).toEqual([[], [], 0]);
    expect(await mountsMatching(lab, KUBERNETES_MOUNT)).toEqual([]);
    expect(
      await lab.sh('find /var/lib/kubelet /var/log/pods /var/log/containers -mindepth 1; ls /etc/kubernetes'),
    ).toBe('manifests\n');
    expect(
      await lab.sh(
        'ctr -n k8s.io containers list -q; losetup -j /var/precious/raw/disk; ls /var/lib/cni/networks/lab | grep ^10 || true',
      ),
    ).toBe('');
    expect(await lab.sh('ctr -n moby tasks list')).toMatch(/not-ours.*RUNNING/);
    expect(await precious()).toBe(before);
    expect(await lab.report(...TEARDOWN)).toMatchObject({ status: 0, report: { actions: [] } });
  });

  it('lets the node join a new cluster, with a new CA, and run a pod', async () => {
    await lab.sh('systemctl start kube-apiserver');
    await lab.fault('new-cluster');
    await lab.sh(
      'kubectl run fresh --image localhost/busybox:1; kubectl wait pod/fresh --for condition=Ready --timeout 120s',
    );
    expect(
      await lab.sh('openssl verify -CAfile /etc/lab/cert.pem /var/lib/kubelet/pki/kubelet-client-current.pem'),
    ).toContain('OK');
  });
});

// Under cgroupfs nothing but the runtime can stop a pod.
describeLab("teardown and what is not Kubernetes'", { stack: 'old' }, (lab) => {
  it("stops a volume's client before the pod that serves it, so that the last write arrives", async () => {
    await lab.fault('served-by-pod');
    expect(await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/precious')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("is not the running kubelet's"),
    });
    const { status, report } = await lab.report(...TEARDOWN);
    const position = (action, target) =>
      report.actions.findIndex((each) => each.action === action && each.target.includes(target));
    expect(await lab.sh('cat /var/precious/served/last')).toBe('arrived\n');
    expect(position('stop-container', 'z-client')).toBeLessThan(position('release-mount', 'local-volume/served'));
    expect(position('release-mount', 'local-volume/served')).toBeLessThan(position('stop-container', 'a-server'));
    expect([warnings(report), failures(report), status]).toEqual([[], [], 0]);
  });

  it('refuses a folder that is no kubelet root', async () => {
    await lab.sh(
      'mkdir -p /var/other/pki; echo mine | tee /var/other/config.yaml /var/other/pki/ca.key; cp /etc/lab/cert.pem /var/other/pki/kubelet.crt',
    );
    expect(await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/other')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('check --kubelet-root'),
    });
    expect(await lab.sh('cd /var/other; test -s pki/kubelet.crt; cat config.yaml pki/ca.key')).toBe('mine\nmine\n');
  });

  it("keeps the root's own mount, operators' mounts and missed writes, and names a busy disk's holder", async () => {
    const root = `/var/moved root/$'\\xff'`.replace(' ', '\\ ');
    await lab.sh(`mkdir -p ${root} /var/precious/{shared/disk,own} /var/mirror; ln -s ${root} /var/link
      cd /var; mount --bind link/ link/; mount --make-private link/; mount --make-shared link/; mount --bind link/ mirror
      pod=link/pods/$(cat /proc/sys/kernel/random/uuid); csi=$pod/volumes/kubernetes.io~csi
      mkdir -p link/{own,pki} $csi/{missed,busy}/mount $pod/volume-subpaths/v/c/0; touch link/pki/kubelet.key $csi/missed/vol_data.json
      echo mine | tee precious/own/data $csi/missed/mount/data link/notes.txt
      mount --bind precious/own link/own; mount -t tmpfs tmpfs $csi/missed/mount
      mount -t tmpfs tmpfs precious/shared/disk; echo mine >precious/shared/disk/data
      mount --rbind precious/shared $pod/volume-subpaths/v/c/0
      truncate -s 8M disk.img; mkfs.ext4 -q disk.img; [ -e /dev/loop-control ] || mknod /dev/loop-control c 10 237
      until loop=$(losetup --find | cut -d' ' -f1) && { [ -e $loop ] || mknod $loop b $(tr : ' ' </sys/block/\${loop#/dev/}/dev); } && mount -o loop=$loop disk.img $csi/busy/mount; do sleep 0.1; done
      systemd-run --quiet --unit backup -p DefaultDependencies=no -p Type=exec -p WorkingDirectory=/var/$csi/busy/mount sleep infinity`);

    const { status, report } = await lab.report(...TEARDOWN, '--kubelet-root', '/var/link');
    expect(status).toBe(1);
    const ofKind = (kind) => report.findings.filter(({ subject }) => subject.kind === kind);
    expect(ofKind('Mount')[0]).toMatchObject({
      subject: { path: expect.stringMatching(/^\/var\/moved root\/\udcff\/.*busy\/mount$/) },
      cause: expect.stringContaining('backup.service'),
    });
    expect(ofKind('KeptData')).toMatchObject([
      { severity: 'warning', evidence: [expect.stringMatching(/missed\/mount\/data$/)] },
    ]);
    expect(ofKind('ForeignFiles')).toMatchObject([
      { severity: 'info', evidence: [expect.stringMatching(/notes.txt$/), expect.stringMatching(/own$/)] },
    ]);

    await lab.sh('systemctl stop backup');
    expect(warnings((await lab.report(...TEARDOWN, '--kubelet-root', '/var/link')).report)).toMatchObject([
      { subject: { kind: 'KeptData' } },
    ]);
    expect(await mountsMatching(lab, /^\/var\/(moved|mirror).*\/pods\//)).toEqual([]);
    const left =
      await lab.sh(`cd /var; for path in link/ mirror link/own precious/shared/disk; do mountpoint -q $path; done
      test ! -e link/pki; ls link/pods/*/volumes/*/missed; cat link/own/data link/notes.txt precious/shared/disk/data link/pods/*/volumes/*/missed/mount/data`);
    expect(left).toBe(`mount\nvol_data.json\n${'mine\n'.repeat(4)}`);
  });

  it('clears a root that is bound on itself, where each mount shows twice', async () => {
    await lab.sh(`mkdir /var/twice; mount --bind /var/twice /var/twice
      volume=/var/twice/pods/$(cat /proc/sys/kernel/random/uuid)/volumes/kubernetes.io~secret/token
      mkdir -p $volume; mount -t tmpfs tmpfs $volume`);
    expect(await mountsMatching(lab, /^\/var\/twice\//)).toHaveLength(2);
    expect((await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/twice')).status).toBe(0);
    expect(await mountsMatching(lab, /^\/var\/twice/)).toEqual(['/var/twice']);
    expect((await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/twice')).status).toBe(0);
  });

  it('refuses to run in a pod', async () => {
    const cgroup = `/sys/fs/cgroup/$([ -d /sys/fs/cgroup/pids ] && echo pids)/custom/kubepods/pod${crypto.randomUUID()}/${'a'.repeat(64)}`;
    expect(await lab.sh(`mkdir -p ${cgroup}; echo $$ >${cgroup}/cgroup.procs; bilge teardown 2>&1 || true`)).toContain(
      'would stop the pod that it runs in',
    );
  });

  it("does not unmount a volume that would take an operator's mount along", async () => {
    await lab.sh(`volume=/var/lib/kubelet/pods/$(cat /proc/sys/kernel/random/uuid)/volumes/kubernetes.io~local-volume/pv
      mkdir -p $volume /var/precious/disk; mount --bind /var/precious/disk $volume
      mount -t tmpfs tmpfs /var/precious/disk; echo mine >/var/precious/disk/data`);
    const { status, report } = await lab.report(...TEARDOWN);
    expect([status, warnings(report).find(({ subject }) => subject.kind === 'Mount').cause]).toEqual([
      1,
      "unmounting it would also unmount an operator's mount",
    ]);
    expect(await lab.sh('cat /var/precious/disk/data; umount /var/precious/disk')).toBe('mine\n');
    expect((await lab.bilge(...TEARDOWN)).status).toBe(0);
  });

  it('loses no write to a FUSE server that answers, and says where it forced one that does not', async () => {
    await lab.fault('busy-fuse');
    const { report } = await lab.report(...TEARDOWN);
    await lab.sh('echo >/run/write; systemctl kill -s KILL silent-server silent-holder || true');
    const detailOf = (name) => report.actions.find(({ target }) => target.includes(name)).detail;
    expect(['pv-written', 'globalmount', 'pv-silent'].map(detailOf)).toEqual([
      expect.not.stringContaining('forced'),
      expect.not.stringContaining('forced'),
      expect.stringContaining('forced, as its server did not answer'),
    ]);
    expect(warnings(report).filter(({ subject }) => !/pv-(written|silent)/.test(subject.path))).toEqual([]);
    await lab.until('grep -q last /var/precious/written/log');
    expect(await lab.sh("debugfs -R 'cat /last' /var/precious/bucket/image")).toBe('arrived\n');
  });

  it("releases a dead CRI-O's mounts, and not Podman's", async () => {
    await lab.fault('crio-leftovers');
    const { status, report } = await lab.report(...TEARDOWN);
    const left = await mountsMatching(lab, /^\/run\/(\w+ns|containers)\/./);
    expect(left.map((path) => /podman|unknown/.exec(path)?.[0]).sort()).toEqual(['podman', 'podman', 'unknown']);
    expect([status, warnings(report)]).toMatchObject([1, [{ subject: { path: expect.stringContaining('unknown') } }]]);
    await lab.sh(`umount ${left.join(' ')}`);
  });

  it('says in a second run that a detached mount is still held, until it is let go', async () => {
    await lab.sh(`volume=/var/lib/kubelet/pods/$(cat /proc/sys/kernel/random/uuid)/volumes/kubernetes.io~local-volume/pv
      mkdir -p $volume /var/precious/held; mount --bind /var/precious/held $volume; mkfifo /run/leave
      systemd-run --quiet --unit visitor -p DefaultDependencies=no -p Type=exec -p WorkingDirectory=$volume sh -c 'read x </run/leave; cd /; touch /run/left; read x </run/leave'`);
    for (const run of ['first', 'second']) {
      const { status, report } = await lab.report(...TEARDOWN);
      expect([status, warnings(report)], run).toMatchObject([
        1,
        [{ subject: { kind: 'DetachedMount' }, cause: expect.stringContaining('visitor.service') }],
      ]);
    }
    await lab.sh('echo >/run/leave');
    await lab.until('test -e /run/left');
    expect((await lab.bilge(...TEARDOWN)).status).toBe(0);
    await lab.sh('systemctl stop visitor');
  });

  it('finishes a tree of any depth with few descriptors, and keeps a file at the bottom of a volume', async () => {
    await lab.sh(`volumes=/var/lib/kubelet/pods/$(cat /proc/sys/kernel/random/uuid)/volumes
      for volume in empty-dir nfs; do mkdir -p $volumes/kubernetes.io~$volume/v
        (cd $volumes/kubernetes.io~$volume/v; perl -e 'for (1..6000) { mkdir "d"; chdir "d" } open F, ">last"; print F "x"'); done`);
    const run = () =>
      lab.sh(
        `ulimit -n 256; bilge ${TEARDOWN.join(' ')} >/dev/null && echo 0 || echo $?; ls /var/lib/kubelet/pods/*/volumes || true`,
      );
    expect(await run()).toBe('1\nkubernetes.io~nfs\n');
    await lab.sh('find /var/lib/kubelet -name last -delete');
    expect(await run()).toBe('0\n');
  });

  it('gives no all-clear from the default root while a moved one is on a disk, and clears both when told', async () => {
    await lab.sh(`rm /run/bilge/teardown/root.json; mkdir -p /var/data/k/{pods,flink_state} /var/lib/kubelet/{pki,device-plugins}
      cp /etc/lab/key.pem /var/lib/kubelet/pki/kubelet.key; echo mine >/var/data/k/flink_state/db
      echo '{"policyName":"none","checksum":1}' >/var/data/k/cpu_manager_state`);
    expect(await lab.bilge(...TEARDOWN)).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/\/var\/data\/k;\s+pass\s+--kubelet-root/),
    });
    expect((await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/data/k')).status).toBe(0);
    expect(await lab.sh('find /var/lib/kubelet /var/data/k -mindepth 1; rm /run/bilge/teardown/root.json')).toBe(
      '/var/data/k/flink_state\n/var/data/k/flink_state/db\n',
    );
    expect((await lab.bilge(...TEARDOWN)).status).toBe(0);

    await lab.sh('rmdir /var/lib/kubelet');
    expect(await lab.bilge(...TEARDOWN)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Kubernetes was not found'),
    });
  });

  it('knows a kubelet of any name, while it starts and between two starts', async () => {
    // It waits for its kubeconfig, and so opens no socket.
    await lab.sh(`mkdir /var/lib/kubelet; ln -s /opt/k8s/bin/kubelet /var/node-agent; mkfifo /run/never
      systemd-run --quiet --unit site -p Type=exec -p Restart=always -p RestartSec=1h /var/node-agent --kubeconfig /run/never`);
    const refusal = { status: 2, stderr: expect.stringContaining('stop site.service first') };
    await lab.until('grep -Eq "^Threads:\\s+([2-9]|..)" /proc/$(systemctl show --value -p MainPID site)/status');
    expect(await lab.bilge('teardown', '--yes')).toMatchObject(refusal);
    await lab.sh('systemctl kill -s KILL site');
    await lab.until('[ "$(systemctl show --value -p SubState site)" = auto-restart ]');
    expect(await lab.bilge('teardown', '--yes')).toMatchObject(refusal);
    expect((await lab.bilge(...TEARDOWN)).status).toBe(0);
    expect((await lab.run(['systemctl', 'is-active', 'site'])).stdout).not.toContain('activating');
  });

  it('knows a kubelet inside another program by its socket, and kills one that will not stop', async () => {
    await lab.sh(`mkdir -p /var/lib/kubelet/pod-resources; systemd-run --quiet --unit embedded $(command -v node) \\
      -e "process.on('SIGTERM', () => {}); net.createServer().listen('/var/lib/kubelet/pod-resources/123')"`);
    await lab.until('test -S /var/lib/kubelet/pod-resources/123');
    expect(await lab.bilge('teardown', '--yes')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('stop embedded.service first'),
    });
    const { report } = await lab.report(...TEARDOWN, '--grace-period', '1s');
    expect(report.actions[0]).toMatchObject({ action: 'stop-service', target: 'embedded.service', outcome: 'done' });
    expect(await lab.sh('systemctl show --value -p Result embedded')).toBe('signal\n');
  });

  it('with a runtime that does not answer, leaves the pods that it could not stop all that they have', async () => {
    await lab.sh(
      `kubectl delete pods --all --force; systemctl start kubelet; kubectl run left --image localhost/busybox:1; kubectl wait pod/left --for condition=Ready --timeout 120s`,
    );
    const uid = await lab.kubectl('get', 'pod/left', '-o', 'jsonpath={.metadata.uid}');
    await plantOrphan(lab, 'memory cache 1M');
    await lab.sh('systemctl stop kubelet; systemctl kill --kill-who main -s STOP containerd');
    const belongings = async () => [
      await mountsMatching(lab, new RegExp(`${uid}|^/run/netns/cni-|/k8s\\.io/`)),
      await lab.sh(`find /var/lib/kubelet/pods/${uid} /var/log/pods/*_${uid} /var/log/containers/left_* | sort`),
    ];
    const before = await belongings();
    const { status, report } = await lab.report(...TEARDOWN);
    await lab.sh('systemctl kill --kill-who main -s CONT containerd');
    expect(status).toBe(1);
    expect(warnings(report).map(({ subject }) => subject.kind)).toEqual(expect.arrayContaining(['Pod', 'Runtime']));
    expect(await belongings()).toEqual(before);
    expect(await mountsMatching(lab, /empty-dir\/cache$/)).toEqual([]);

    const again = await lab.report(...TEARDOWN);
    expect([warnings(again.report), failures(again.report), again.status]).toEqual([[], [], 0]);
  });

  it("with a runtime that went with the kubelet, stops the containers' scopes, though there is no dbus-daemon", async () => {
    await lab.sh(`sed -i 's/cgroupfs/systemd/' /etc/lab/kubelet.yaml
      printf '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\\nruntime_type = "io.containerd.runc.v2"\\noptions = { SystemdCgroup = true }\\n' >>/etc/containerd/config.toml
      kubectl delete pods --all --force; systemctl restart containerd kubelet
      kubectl run scoped --image localhost/busybox:1; kubectl wait pod/scoped --for condition=Ready --timeout 120s
      systemctl stop kubelet containerd; mount --bind /dev/null /run/dbus/system_bus_socket`);
    expect(await lab.bilge(...TEARDOWN, '--kubelet-root', '/var/precious')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("this node's is /var/lib/kubelet"),
    });
    const { status, report } = await lab.report(...TEARDOWN);
    expect([warnings(report), failures(report), status]).toEqual([[], [], 0]);
    expect(report.actions.filter(({ action }) => action === 'stop-scope')).toMatchObject([
      { outcome: 'done' },
      { outcome: 'done' },
    ]);
    expect(await mountsMatching(lab, KUBERNETES_MOUNT)).toEqual([]);
    expect(await lab.sh('grep -l kubepods /proc/[0-9]*/cgroup || true')).toBe('');
  });
});
