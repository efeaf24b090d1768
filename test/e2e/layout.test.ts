import { beforeAll, expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { stdoutOf } from '../lab/process.ts';

// The kubelet's --root-dir is a symlink to this, which is a bind mount of /var/disk.
const root = '/var/big disk\udce9';
const dropIn = '/etc/systemd/system/kubelet.service.d/root.conf';

describeLab('a moved, symlinked and bind-mounted root, with a space and a byte that is not UTF-8', (lab) => {
  const find = () => lab.script('test/e2e/layout.script.ts');
  const layout = async () => JSON.parse(stdoutOf('layout', await find()));
  const runtimeEndpoint = expect.stringContaining('/run/containerd/containerd.sock');

  beforeAll(async () => {
    await lab.sh(String.raw`
      systemctl stop kubelet
      root=$'/var/big disk\xe9'
      mkdir /var/disk "$root" "$(dirname ${dropIn})"
      mount --bind /var/disk "$root"
      ln -s "$root" '/var/the link'
      rm -r /var/lib/kubelet/pods
      cp /etc/lab/kubelet.yaml /var/disk/config.yaml
      echo 'EXTRA=--root-dir="/var/the link" --config "/var/the link/config.yaml"' >/etc/kubelet.env
      printf '%s\n' '[Service]' EnvironmentFile=/etc/kubelet.env RestartSec=1h ExecStart= \
        "$(grep ^ExecStart /etc/systemd/system/kubelet.service) \$EXTRA" >${dropIn}
      systemctl daemon-reload
      systemctl start kubelet
      kubectl run pod --image localhost/busybox:1`);
    await lab.until('kubectl wait pod/pod --for condition=Ready --timeout 5s');
  });

  test('while the kubelet runs', async () => {
    const pid = Number(await lab.sh('systemctl show --value -p MainPID kubelet'));
    expect(await layout()).toMatchObject({ root, pid, runtimeEndpoint, units: ['kubelet.service'] });
  });

  test('while it waits to restart', async () => {
    await lab.sh('systemctl kill --kill-who main -s KILL kubelet');
    await lab.until('[ "$(systemctl show --value -p SubState kubelet)" = auto-restart ]');
    const found = await layout();
    expect(found).toMatchObject({ root, units: ['kubelet.service'] });
    expect(found.pid).toBeUndefined();
  });

  test('once it is stopped, and its config has gone', async () => {
    await lab.sh('systemctl stop kubelet; rm /var/disk/config.yaml');
    expect(await layout()).toMatchObject({ root, runtimeEndpoint, units: [] });
  });

  test('is not guessed when the unit names another', async () => {
    await lab.sh(`rm ${dropIn}`);
    expect((await find()).stderr).toContain('pass --kubelet-root');
  });

  test("from the pods' mounts, once the unit has gone", async () => {
    await lab.sh('rm /etc/systemd/system/kubelet.service');
    expect([root, '/var/disk']).toContain((await layout()).root);
  });

  test("from the containers' records, once the mounts have gone", async () => {
    await lab.sh('umount /var/disk/pods/*/volumes/*/*');
    expect(await layout()).toMatchObject({ root });
  });

  test('a unit of any name counts only when the kubelet is its main process', async () => {
    const kubelet = '/opt/k8s/bin/kubelet --config /etc/lab/kubelet.yaml --kubeconfig /etc/lab/kubeconfig';
    for (const [name, command, units] of [
      ['own', `exec ${kubelet}`, ['own.service']],
      ['login', `${kubelet}; true`, []],
    ] as const) {
      await lab.sh(`systemd-run --unit ${name} sh -c '${command}'`);
      await lab.until('pgrep -x kubelet');
      expect(await layout()).toMatchObject({ pid: expect.any(Number), units });
      await lab.sh(`systemctl stop ${name}`);
    }
  });
});
