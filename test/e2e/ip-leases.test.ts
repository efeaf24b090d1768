import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { imageDataTests, loopDeviceTests, runtimeLogTests, stalePortTests } from './node-leaks.ts';
import { ANY_AGE } from './node-state.ts';

const RULE = ['--rule', 'leaked-ip-leases', ...ANY_AGE];
const FOLDER = '/var/lib/cni/networks/lab';

describeLab('pod addresses', (lab) => {
  const leases = async () => (await lab.sh(`cd ${FOLDER} && ls -d 10.*`)).trim().split('\n');
  const reclaim = async () => (await lab.report('reclaim', '--yes', ...RULE)).report;
  let healthy;

  it('finds nothing on a healthy node, and gives the limit', async () => {
    await lab.fault('healthy');
    healthy = await leases();
    const { status, report } = await lab.report('scan', ...RULE);
    expect([status, report.findings]).toEqual([0, []]);
    expect(report.limits).toMatchObject([{ name: 'pod-addresses', used: healthy.length, limit: 253 }]);
  });

  it("releases lost leases, but not while the plugin's lock is taken", async () => {
    await lab.fault('ip-leak');
    const lost = (await leases()).filter((address) => !healthy.includes(address));
    const owner = (await lab.sh(`head -c 64 ${FOLDER}/${lost[0]}`)).trim();
    await lab.sh(`systemd-run --unit locker -p DefaultDependencies=no flock ${FOLDER}/lock sleep infinity`);
    await lab.until(`! flock --nonblock ${FOLDER}/lock true`);
    const locked = await lab.report('reclaim', '--yes', '--max-actions', '1', ...RULE);
    await lab.sh('systemctl stop locker');
    expect(locked.stdout).toContain(`another process holds ${FOLDER}/lock`);
    expect(locked.report.findings).toMatchObject([{ held: { addresses: lost.length } }]);

    const report = await reclaim();
    expect(report).toMatchObject({ findings: [], freed: { addresses: lost.length } });
    expect(await leases()).toEqual(healthy);
    expect(await lab.sh('cat /var/lib/bilge/*.jsonl')).toContain(`${owner}\\r\\neth0`);
  });

  it("removes a lost sandbox's host ports with its lease, and no live pod's", async () => {
    await lab.fault('mapped-lease');
    await lab.sh('systemctl restart containerd');
    await lab.apply(`{apiVersion: v1, kind: Pod, metadata: {name: mapped}, spec: {containers:
      [{name: main, image: 'localhost/busybox:1', ports: [{containerPort: 80, hostPort: 18081}]}]}}`);
    await lab.kubectl('wait', 'pod/mapped', '--for', 'condition=Ready', '--timeout', '120s');
    const ports = () => lab.sh("iptables -t nat -S | grep -o '1808[01]' | sort -u");
    expect(await ports()).toBe('18080\n18081\n');
    expect(await reclaim()).toMatchObject({ findings: [], freed: { addresses: 1 } });
    expect(await ports()).toBe('18081\n');
  });

  it('does not take a folder that it cannot see for an empty range', async () => {
    await lab.sh(`mv ${FOLDER} ${FOLDER}.hidden`);
    const { status, report } = await lab.report('scan', ...RULE);
    await lab.sh(`mv ${FOLDER}.hidden ${FOLDER}`);
    expect([status, report.limits]).toEqual([2, []]);
    expect(report.sources.find(({ name }) => name === 'leaked-leases').detail).toContain('shows no lease');
  });

  it('keeps the lease of a sandbox that is being set up, and those with any one sign of use', async () => {
    await lab.fault('slow-sandbox');
    await lab.sh(`for n in 1 2 3; do printf '%064d\\r\\neth0' $n >${FOLDER}/10.88.0.20$n; done
      touch -d '1 hour ago' ${FOLDER}/10.*
      systemd-run --unit plugin -p DefaultDependencies=no -p Type=exec -E CNI_CONTAINERID=$(printf %064d 1) sleep infinity
      ip netns add quiet && ip -n quiet address add 10.88.0.202/24 dev lo`);
    const before = await leases();
    expect(await reclaim()).toMatchObject({ findings: [], freed: { addresses: 1 } });
    expect(await leases()).toEqual(before.filter((address) => address !== '10.88.0.203'));

    const slow = await lab.sh(`cd ${FOLDER} && grep -l "$(cat /run/slow-plugin)" 10.* && rm /run/slow-plugin`);
    await lab.kubectl('wait', 'pod/slow', '--for', 'condition=Ready', '--timeout', '60s');
    expect(await lab.kubectl('get', 'pod/slow', '-o', 'jsonpath={.status.podIP}')).toBe(slow.trim());
  });

  stalePortTests(lab, 'stale-port', 18090, 'iptables-nft');
  runtimeLogTests(lab);
  imageDataTests(lab);
  loopDeviceTests(lab);
});
