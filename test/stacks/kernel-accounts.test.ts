// On a kernel of its own, with cgroup v2: the books of a whole machine, and inotify's real limit.
import { expect, it } from 'vitest';
import { accountsOf, expectHiddenMemory, holderOf } from '../e2e/kernel-accounts.ts';
import { podOnVm, VM_LAB } from '../e2e/vm-node.ts';
import { describeLab } from '../lab/harness.ts';

const MiB = 2 ** 20;
const EMULATED = { timeout: 20 * 60_000 };

describeLab("the kernel's accounts on cgroup v2", VM_LAB, (lab) => {
  const vm = lab.on('node-2');

  it("balance a whole machine's memory", EMULATED, async () => {
    await lab.sh('ON_NODE=node-2 test/lab/fault memory-in-pod');
    await vm.fault('memory-in-units');
    await vm.sh('echo 16 >/proc/sys/vm/nr_hugepages');
    const [account] = await accountsOf(vm, 'memory');
    expectHiddenMemory(account);
    expect(holderOf(account, 'Kernel', 'huge-pages').amount).toBe(32 * MiB);
    expect(holderOf(account, 'Kernel', 'slab').amount).toBeGreaterThan(MiB);
  });

  it("find that containerd's shims have used up root's inotify instances", EMULATED, async () => {
    const containers = Array.from({ length: 8 }, (_, at) => ({ name: `c${at}`, image: 'localhost/busybox:1' }));
    await lab.apply(podOnVm('many', '', {}, { containers }));
    await lab.kubectl('wait', 'pod/many', '--for', 'condition=Ready', '--timeout', '10m');
    const scan = async () => (await vm.report('scan', '--rule', 'inotify-exhaustion')).report;
    const healthy = await scan();
    expect(healthy.findings).toEqual([]);

    // The kernel agrees with the count: it has one instance left, and then none.
    const { used } = healthy.limits.find(({ name }) => name === 'inotify-instances/root');
    const take = `perl -e 'print scalar grep { syscall(294, 0) >= 0 } 1 .. 5'`;
    expect(await vm.sh(`sysctl -qw fs.inotify.max_user_instances=${used + 1}; ${take}`)).toBe('1');
    await vm.sh(`sysctl -qw fs.inotify.max_user_instances=${used}`);
    const [finding] = (await scan()).findings;
    expect(finding).toMatchObject({
      severity: 'critical',
      evidence: expect.arrayContaining([expect.stringContaining('containerd-shim')]),
    });
    expect(await vm.sh(`${finding.remedy.commands[0]} >/dev/null; ${take}`)).toBe('5');
  });

  it('still name the pod by its UID while the runtime and the API are down', EMULATED, async () => {
    const uid = await lab.kubectl('get', 'pod', 'hoarder', '-o', 'jsonpath={.metadata.uid}');
    await Promise.all([
      vm.sh('systemctl stop kubelet containerd'),
      lab.sh('systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver'),
    ]);
    const { report } = await vm.report('why', 'memory');
    expect(holderOf(report.accounts[0], 'Pod', uid).amount).toBeGreaterThan(140 * MiB);
  });
});
