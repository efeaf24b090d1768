// Sandboxes and namespaces that are not what the kubelet's runtime usually makes.
import { expect, it } from 'vitest';
import { under } from '../e2e/node-leaks.ts';
import { ANY_AGE, outcomesOf } from '../e2e/node-state.ts';
import { describeLab } from '../lab/harness.ts';

const ID = '240'.padStart(64, '0');
/** As gVisor leaves a namespace: with an interface, and no address. */
const HIDDEN = `unshare --net sh -c 'ip link add eth0 type veth peer name eth1 && touch /run/hidden && exec sleep infinity'`;

describeLab("a node with another runtime's sandboxes", (lab) => {
  const { scan, reclaim } = under(lab, 'stale-host-ports,leaked-ip-leases');
  const hide = (unit: string) =>
    lab.sh(`rm -f /run/hidden; systemd-run --unit ${unit} ${HIDDEN}; until [ -e /run/hidden ]; do sleep 0.1; done`);

  it('takes no address or host port as free while a namespace hides its own', async () => {
    await lab.sh('mkdir -p /var/lib/cni/networks/lab && touch /var/lib/cni/networks/lab/lock');
    await lab.fault('mapped-lease');
    await hide(`runsc-${ID}`);
    expect((await scan()).findings).toEqual([]);

    await lab.sh(`systemctl stop runsc-${ID}`);
    await hide('stranger');
    const report = await reclaim();
    expect(report.findings).toMatchObject([{ remedy: { risk: 'disruptive' } }, { remedy: { risk: 'disruptive' } }]);
    expect(outcomesOf(report).filter((outcome) => outcome.endsWith('done'))).toEqual([]);

    await lab.sh('systemctl stop stranger');
    expect(await reclaim()).toMatchObject({ findings: [], freed: { addresses: 1 } });
  });

  it("tells a network agent, whose children have networks of their own, from a virtual machine's shim", async () => {
    for (const [name, hostPID] of Object.entries({ agent: false, shim: true })) {
      await lab.apply(`{apiVersion: v1, kind: Pod, metadata: {name: ${name}}, spec: {hostNetwork: true, hostPID: ${hostPID},
        containers: [{name: main, image: 'localhost/busybox:1', securityContext: {privileged: true},
          command: [sh, -c, 'unshare -n sh -c "echo apart; exec sleep 9999" & wait']}]}}`);
      await lab.until(`kubectl logs ${name} | grep apart`);
    }
    const containers = JSON.parse((await lab.script(new URL('pod-processes.script.ts', import.meta.url))).stdout);
    const isOnHostNetwork = async (name: string) => {
      const id = await lab.kubectl('get', 'pod', name, '-o', 'jsonpath={.status.containerStatuses[0].containerID}');
      return containers.find(({ containerId }) => id.endsWith(containerId)).hostNetwork;
    };
    expect([await isOnHostNetwork('agent'), await isOnHostNetwork('shim')]).toEqual([true, false]);
  });

  it('names what it cannot see without koffi, and takes that for no fault', async () => {
    await lab.sh(`cp -r $(dirname $(realpath $(which bilge))) /tmp/bare
      systemd-run --unit watcher unshare --user tail -f /etc/passwd
      until ls -l /proc/$(systemctl show --value -p MainPID watcher)/fd | grep inotify; do sleep 0.1; done`);
    await lab.fault('block-loops');
    const rules = ['--rule', 'inotify-exhaustion,leaked-loop-devices', ...ANY_AGE];
    const { status, stdout } = await lab
      .run(['node', '/tmp/bare/bilge.js', 'scan', ...rules, '-o', 'json'])
      .finally(() => lab.fault('no-loops'));
    expect(JSON.parse(stdout).sources.filter(({ detail }) => detail?.includes('koffi'))).toMatchObject([
      { code: 'unavailable' },
      { code: 'unavailable' },
    ]);
    expect(status).toBe(0);
  });
});
