import { expect, it } from 'vitest';
import { ANY_AGE, EVERYTHING, healthyState, mountsMatching } from '../e2e/node-state.ts';
import { describeLab } from '../lab/harness.ts';

const NODE = ['--scope', 'node'];
const STACKS = [
  { stack: 'current', runtime: 'containerd://2.', oci: 'runc', cgroup: '/kubepods.slice/' },
  { stack: 'crun', runtime: 'containerd://2.', oci: 'crun', cgroup: '/kubepods/' },
  { stack: 'old', runtime: 'containerd://1.', oci: 'runc', cgroup: '/kubepods/' },
] as const;
/** What a person must repair. */
const MANUAL = ['deleted-open-files', 'leaked-cgroups', 'leaked-shims', 'pinned-mount', 'zombie-processes'];
const RECLAIMED = [
  ...['terminated-pod-volume', 'unresponsive-mount', 'orphaned-staging-mount', 'orphaned-pod-dir'],
  ...['dead-systemd-units', 'failed-systemd-units', 'dead-runtime-records', 'leaked-ip-leases', 'stale-host-ports'],
];

const rulesOf = (findings) => [...new Set(findings.map(({ rule }) => rule))].sort();

for (const { stack, runtime, oci, cgroup } of STACKS) {
  describeLab(`the ${stack} stack`, { stack }, (lab) => {
    const precious = () => lab.sh('cd /var/precious; find . -type f -exec sha256sum {} + | sort');
    let healthy;

    it('is what it says, and gives no finding while healthy', async () => {
      await lab.fault('healthy');
      healthy = await healthyState(lab);
      expect(await lab.kubectl('get', 'nodes', '-o', 'wide')).toContain(runtime);
      expect(await lab.kubectl('exec', 'healthy-cache', '--', 'cat', '/proc/self/cgroup')).toContain(cgroup);
      expect(await lab.sh('ls /run/containerd/runc/k8s.io/*/')).toContain(oci === 'crun' ? 'status' : 'state.json');

      const { status, report } = await lab.report('scan', ...ANY_AGE);
      expect(report.sources.filter((source) => source.status === 'failed')).toEqual([]);
      expect([status, report.findings]).toEqual([0, []]);
      expect((await lab.report('reclaim', ...EVERYTHING)).report.actions).toEqual([]);
    });

    it('finds a pod that its memory volume keeps from starting', async () => {
      await lab.fault('tmpfs-oom-loop');
      // The kubelet measures a volume once a minute.
      await lab.until(async () => {
        const { report } = await lab.report('scan', '--rule', 'memory-volume-oom-loop', ...ANY_AGE);
        return report.findings[0]?.subject.name === 'tmpfs-oom-loop';
      });
      await lab.kubectl('delete', 'pod', 'tmpfs-oom-loop');
    });

    it('finds every leak on the node', async () => {
      await Promise.all([
        lab.fault('tmpfs-busy', 'tmpfs-pinned'),
        lab.fault('zombies', 'deleted-open', 'leaked-shim'),
        lab.fault('failed-units', 'orphan-staging'),
      ]);
      await lab.fault('ip-leak', 'mapped-lease', 'dead-units', 'tmpfs-orphan', 'orphan-dir', 'dead-records');
      await lab.fault('hung-mount', 'leaked-cgroups');
      const { report } = await lab.report('scan', ...NODE, ...ANY_AGE);
      expect(rulesOf(report.findings)).toEqual([...MANUAL, ...RECLAIMED].sort());
    });

    it('reclaims each that has a remedy, and harms nothing', async () => {
      const before = await precious();
      const { report } = await lab.report('reclaim', ...NODE, ...EVERYTHING);
      expect(report.actions.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
      expect(report.actions).toContainEqual(expect.objectContaining({ action: 'remove-cgroup', outcome: 'done' }));

      // Only a kubelet that works shows that it has given up a folder's volumes.
      await lab.sh('systemctl kill -s CONT kubelet');
      await lab.report('reclaim', ...NODE, ...EVERYTHING);
      const { findings } = (await lab.report('scan', ...NODE, ...ANY_AGE)).report;
      expect(findings.filter(({ rule, remedy }) => remedy.risk !== 'manual' || !MANUAL.includes(rule))).toEqual([]);
      expect([await healthyState(lab), await precious()]).toEqual([healthy, before]);
    });

    it("tears down, and leaves no pod's mount or process", async () => {
      const before = await precious();
      await lab.sh('systemctl stop straggler || true');
      const { status, report } = await lab.report('teardown', '--stop-services', '--yes');
      expect([report.findings.filter(({ severity }) => severity !== 'info'), status]).toEqual([[], 0]);
      expect(await mountsMatching(lab, /^\/var\/lib\/kubelet\/|^\/run\/(netns|containerd)\//)).toEqual([]);
      expect(await lab.sh('grep -l kubepods /proc/[0-9]*/cgroup || true')).toBe('');
      expect(await precious()).toBe(before);
    });
  });
}
