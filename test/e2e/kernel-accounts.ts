// `bilge why` for what the kernel hands out, and the rule for inotify. They leave their pods and units running.
import { expect, it } from 'vitest';
import type { Lab } from '../lab/harness.ts';

const MiB = 2 ** 20;

export async function accountsOf(lab: Lab, resource: string) {
  const { status, report } = await lab.report('why', resource);
  expect([status, report.sources.filter((source) => source.status === 'failed')]).toEqual([0, []]);
  return report.accounts;
}

export const holderOf = ({ holders }, kind, name) =>
  holders.find(({ subject }) => subject.kind === kind && subject.name === name);

const amountsIn = ({ parts }) => Object.fromEntries(parts.map(({ what, amount }) => [what, amount]));

/** What `fault memory-in-pod memory-in-units` plants. */
export function expectHiddenMemory(account): void {
  const pod = amountsIn(holderOf(account, 'Pod', 'hoarder'));
  expect(pod).toMatchObject({
    'memory volume cache': 24 * MiB,
    'shared memory (/dev/shm)': 8 * MiB,
    'shared memory (memfd)': 32 * MiB,
    'shared memory (sysv)': 16 * MiB,
  });
  // Its two processes share one heap.
  expect(pod['processes of main']).toBeGreaterThan(63 * MiB);
  expect(pod['processes of main']).toBeLessThan(80 * MiB);
  expect(pod['kernel memory (page-tables)']).toBeGreaterThan(0);
  const unit = amountsIn(holderOf(account, 'Unit', 'hoarder.service'));
  expect(unit.processes).toBeGreaterThan(47 * MiB);
  expect(unit['kernel memory (slab)'] ?? unit['kernel memory (unsorted)']).toBeGreaterThan(4 * MiB);
  expect(holderOf(account, 'Path', '/dev/shm').parts[0]).toMatchObject({
    subject: { path: '/dev/shm/left' },
    amount: 40 * MiB,
  });
  expect(holderOf(account, 'Kernel', 'sysv-segments').amount).toBe(12 * MiB);
  expect(holderOf(account, 'Kernel', 'dead-cgroups').amount).toBeGreaterThan(15 * MiB);
  expect(Math.abs(account.unaccounted) / account.used).toBeLessThan(0.05);
}

/** What `fault busy-tables` plants. */
function expectConnections(account): void {
  const [{ parts }] = holderOf(account, 'Pod', 'caller').parts;
  expect(parts.slice(0, 2)).toMatchObject([
    { subject: { kind: 'Peer', name: expect.stringMatching(/^udp\/10\.88\.\d\.1:53$/) }, amount: 300 },
    { subject: { kind: 'Port', name: 'udp/8080' }, amount: 70 },
  ]);
  expect(holderOf(account, 'Unit', 'talker.service')).toMatchObject({
    amount: 50,
    parts: [{ parts: [{ subject: { name: 'udp/127.0.0.1:9' } }] }],
  });
}

/** For a lab that has `fault zombies`. */
export function kernelAccountTests(lab: Lab): void {
  it('puts memory down to its holders wherever it hides, and shared pages once', async () => {
    await lab.sh('systemctl kill -s CONT kubelet');
    await Promise.all([lab.fault('memory-in-pod'), lab.fault('memory-in-units'), lab.fault('busy-tables')]);
    expectHiddenMemory((await accountsOf(lab, 'memory'))[0]);
  });

  it("counts threads and zombies against a pod's limit", async () => {
    await lab.sh(`uid=$(kubectl get pod no-reaper -o 'jsonpath={.metadata.uid}')
      echo 140 >$(find /sys/fs/cgroup -regex ".*pod\${uid//-/.}[.a-z]*/pids.max")`);
    const accounts = await accountsOf(lab, 'pids');
    expect(accounts[0]).toMatchObject({ name: 'pod/default/no-reaper', limit: 140, unaccounted: 0 });
    expect(amountsIn(accounts[0].holders[0])).toMatchObject({ zombies: 120, 'processes of main': 1 });
    const node = accounts.find(({ name }) => name === 'node');
    expect(amountsIn(holderOf(node, 'Pod', 'caller'))).toMatchObject({ 'processes of main': 4 });
    expect(holderOf(node, 'Unit', 'kubelet.service').amount).toBeGreaterThan(5);
  });

  it('counts inherited files once, and finds the process that is near its own limit', async () => {
    const accounts = await accountsOf(lab, 'files');
    expect(accounts[0]).toMatchObject({
      limit: 128,
      unaccounted: 0,
      holders: [{ subject: { name: 'talker.service' } }],
    });
    const { amount } = holderOf(
      accounts.find(({ name }) => name === 'node'),
      'Pod',
      'caller',
    );
    expect(amount).toBeGreaterThanOrEqual(330);
    expect(amount).toBeLessThan(350);
  });

  it('puts connections down to pods through DNAT, and to units by their ports', async () => {
    expectConnections((await accountsOf(lab, 'conntrack'))[0]);
  });

  it('reads the same connections by netlink as from /proc', async () => {
    const [byNetlink, byProc] = JSON.parse((await lab.script('test/e2e/flows.script.ts', '53')).stdout);
    expect(byNetlink.map(({ server }) => server)).toEqual(Array(300).fill({ address: '10.88.0.1', port: 5353 }));
    expect(byProc).toEqual(byNetlink);
  });

  it('finds a stack of mounts', async () => {
    const node = (await accountsOf(lab, 'mounts')).find(({ name }) => name === 'node');
    expect(node.unaccounted).toBe(0);
    expect(holderOf(node, 'Path', '/var/stacked').parts[0]).toMatchObject({
      subject: { path: '/var/stacked/here' },
      amount: 40,
    });
    // Two roots, /dev/shm, the token and the memory volume.
    expect(holderOf(node, 'Pod', 'caller').amount).toBe(5);
  });

  it('counts inherited inotify instances once, and calls them no leak', async () => {
    const accounts = (await accountsOf(lab, 'inotify')).filter(({ name }) => name === '4242');
    expect(Object.fromEntries(accounts.map((each) => [each.unit, holderOf(each, 'Pod', 'caller').amount]))).toEqual({
      instances: 30,
      watches: 600,
    });
    const { status, report } = await lab.report('scan', '--rule', 'inotify-exhaustion');
    expect([status, report.findings]).toEqual([0, []]);
  });

  it('finds the pod that has used up its inotify instances', async () => {
    await lab.fault('inotify-used-up');
    const { report } = await lab.report('scan', '--rule', 'inotify-exhaustion');
    const watcher = { subject: { kind: 'Pod', name: 'watcher' } };
    expect(report.findings).toMatchObject([
      {
        ...watcher,
        severity: 'critical',
        held: { inotifyInstances: 100 },
        victims: [watcher],
        remedy: { risk: 'manual' },
      },
    ]);
    expect(report.limits).toContainEqual(
      expect.objectContaining({ name: 'inotify-instances/4343', used: 100, limit: 100 }),
    );
  });
}
