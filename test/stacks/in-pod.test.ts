import { expect, it } from 'vitest';
import { loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { ANY_AGE, EVERYTHING, healthyState } from '../e2e/node-state.ts';

const NODE = ['--scope', 'node'];
const PODS = {
  inside: { hostPID: true, privileged: true },
  'no-host-pid': { privileged: true },
  'shared-pids': { shareProcessNamespace: true, privileged: true },
  unprivileged: { hostPID: true, privileged: false },
};

/** With no hostPath at all. The image has no `sleep`. */
function podOf([name, { privileged, ...spec }]) {
  const container = {
    name: 'agent',
    image: 'localhost/kubebilge:lab',
    command: ['node', '--eval', 'setInterval(() => {}, 1e9)'],
    env: [{ name: 'BILGE_IN_POD', value: 'true' }],
    securityContext: { privileged, runAsUser: 0 },
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { ...spec, containers: [container] } };
}

describeLab('bilge in a pod', (lab) => {
  let healthy;
  /** Through the runtime, which works while the kubelet is paused. */
  const inPod = (pod, ...args) =>
    lab.run([
      'sh',
      '-c',
      `id=$(ctr -n k8s.io containers ls -q 'labels."io.kubernetes.pod.name"==${pod},labels."io.cri-containerd.kind"==container')
       exec ctr -n k8s.io tasks exec --exec-id $$ $id /usr/local/bin/bilge "$@"`,
      'sh',
      ...args,
    ]);
  async function reportIn(pod, ...args) {
    const { status, stdout, stderr } = await inPod(pod, ...args, '-o', 'json');
    expect(stdout, stderr).not.toBe('');
    return { status, report: JSON.parse(stdout) };
  }
  const essenceOf = ({ findings, limits, sources }) => ({
    findings: findings.map(({ id, rule, severity, node, subject, cause, held, remedy }) => ({
      ...{ id, rule, severity, node, subject, cause, risk: remedy.risk },
      // A live shim's threads and memory change between two readings, and so may a file's blocks as it is written out.
      held: ['leaked-shims', 'deleted-open-files'].includes(rule) ? Object.keys(held) : held,
    })),
    limits: Object.fromEntries(
      limits.map(({ name, limit, used }) => [name, { limit, used: /^(mounts|pod-addresses)$/.test(name) && used }]),
    ),
    sources: sources.map(({ name, status, detail }) => `${name} ${status === 'failed' ? detail : status}`),
  });

  it('finds nothing on a healthy node, not even itself', async () => {
    await lab.kubectl(
      ...'create clusterrolebinding pods --clusterrole cluster-admin --serviceaccount default:default'.split(' '),
    );
    await Promise.all([loadImage(lab), lab.fault('healthy')]);
    await lab.apply(Object.entries(PODS).map(podOf));
    await lab.kubectl('wait', 'pod', ...Object.keys(PODS), '--for', 'condition=Ready', '--timeout', '180s');
    healthy = await healthyState(lab);
    const { status, report } = await reportIn('inside', 'scan', ...NODE, ...ANY_AGE);
    expect(report.sources.filter((source) => source.status !== 'ok')).toEqual([]);
    expect({ status, findings: report.findings }).toEqual({ status: 0, findings: [] });
  });

  it.each([
    ['no-host-pid', 'needs hostPID: true'],
    ['shared-pids', 'needs hostPID: true'],
    ['unprivileged', 'must be privileged'],
  ])('does nothing from the pod %s, and says what it lacks', async (pod, lack) => {
    const { status, report } = await reportIn(pod, 'reclaim', ...NODE, ...EVERYTHING);
    expect({ status, ...report }).toMatchObject({ status: 2, findings: [], actions: [] });
    expect(report.sources.find(({ name }) => name === 'kubelet').detail).toContain(lack);
  });

  it('refuses to tear down', async () => {
    expect(await inPod('inside', 'teardown', '--yes')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('would stop the pod that it runs in'),
    });
  });

  it('sees what a scan on the node sees', async () => {
    await Promise.all([
      lab.fault('tmpfs-busy', 'tmpfs-pinned'),
      lab.fault('zombies', 'deleted-open', 'leaked-shim'),
      lab.fault('failed-units', 'orphan-staging'),
    ]);
    await lab.fault(
      'ip-leak',
      'mapped-lease',
      'dead-units',
      'tmpfs-orphan',
      'orphan-dir',
      'dead-records',
      'hung-mount',
    );
    await lab.fault('leaked-cgroups');
    const [outside, inside] = await Promise.all([
      lab.report('scan', ...NODE, ...ANY_AGE),
      reportIn('inside', 'scan', ...NODE, ...ANY_AGE),
    ]);
    expect(essenceOf(inside.report)).toEqual(essenceOf(outside.report));
    expect(inside.report.findings.map(({ rule }) => rule)).toEqual(
      expect.arrayContaining([
        ...['terminated-pod-volume', 'pinned-mount', 'unresponsive-mount', 'orphaned-staging-mount'],
        ...['dead-systemd-units', 'failed-systemd-units', 'dead-runtime-records', 'leaked-ip-leases'],
        ...['leaked-cgroups', 'zombie-processes', 'stale-host-ports'],
      ]),
    );
  });

  it.each([
    ['memory', 'kubelet.service'],
    ['conntrack', 'kube-apiserver.service'],
  ])("counts the node's %s, and not its own, past a hung mount", async (resource, unit) => {
    const { status, report } = await reportIn('inside', 'why', resource);
    expect([status, report.accounts[0].holders.map(({ subject }) => subject.name)]).toEqual([
      0,
      expect.arrayContaining([unit]),
    ]);
  });

  it("clears it, spares what is healthy, and keeps the journal on the node's disk", async () => {
    const { report } = await reportIn('inside', 'reclaim', ...NODE, ...EVERYTHING);
    expect(report.actions.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
    expect(report.actions.filter(({ outcome }) => outcome === 'done').map(({ action }) => action)).toEqual(
      expect.arrayContaining([
        ...['unmount', 'daemon-reload', 'reset-failed'],
        ...['remove-records', 'release-address', 'remove-cgroup'],
      ]),
    );
    expect(await lab.sh('iptables -t nat -S')).not.toContain('18080');

    // Only a kubelet that works shows that it has given up a folder's volumes.
    await lab.sh('systemctl kill -s CONT kubelet');
    const again = await reportIn('inside', 'reclaim', '--rule', 'orphaned-pod-dir', ...EVERYTHING);
    expect(again.report.actions).toContainEqual(expect.objectContaining({ action: 'remove-pod-dir', outcome: 'done' }));
    const left = (await lab.report('scan', ...NODE, ...ANY_AGE)).report.findings;
    expect(left.filter(({ remedy }) => remedy.risk !== 'manual')).toEqual([]);
    expect(await lab.sh('cat /proc/self/mountinfo')).not.toContain('pv-hung');
    expect(await healthyState(lab)).toBe(healthy);
    expect(await lab.sh('cd /var/precious; cat hung/data subpath/data staged/data')).toBe('hung\nsubpath\nstaged\n');
    expect(report.journal).toMatch(/^\/var\/lib\/bilge\/journal-[^,]+$/);
    expect(await lab.sh(`cat ${report.journal}`)).toContain('pv-hung');
    expect(await lab.sh('ls /run/bilge')).toContain('last-reload.json');
  });

  it("relieves by the node's own signals", async () => {
    await lab.apply(`{apiVersion: v1, kind: Pod, metadata: {name: hog}, spec: {terminationGracePeriodSeconds: 1,
      containers: [{name: main, image: 'localhost/busybox:1', command: [sh, -c, 'fallocate -l 2G /big && exec sleep 9999']}]}}`);
    await lab.kubectl('wait', 'pod/hog', '--for', 'condition=Ready', '--timeout', '180s');
    await lab.until('(($(df --output=avail /var | tail -1) < 6 * 1024 * 1024))');
    const { report } = await reportIn('inside', 'relieve', '--target', 'nodefs.available>6Gi', ...EVERYTHING);
    expect(report.actions, JSON.stringify([report.actions, report.notes, report.verdict])).toContainEqual(
      expect.objectContaining({ target: expect.stringContaining('hog'), outcome: 'done' }),
    );
    expect(await healthyState(lab)).toBe(healthy);
  });

  it('with one Host, follows a mount that hangs and comes back, and services that restart', async () => {
    const { stdout, stderr } = await lab.script(
      'test/stacks/long-lived-host.script.ts',
      'systemctl kill -s KILL hung-server || true; while systemctl is-active hung-server; do sleep 0.1; done; test/lab/fault hung-mount; systemctl kill -s STOP kubelet',
      'systemctl stop containerd',
      // containerd answers before its CRI service does.
      `systemctl start containerd; run=$(systemctl show -p InvocationID --value containerd)
        until journalctl _SYSTEMD_INVOCATION_ID=$run | grep 'Start streaming server'; do sleep 0.2; done; systemctl restart dbus`,
      'systemctl kill -s CONT hung-server',
    );
    expect(stdout, stderr).not.toBe('');
    expect(JSON.parse(stdout)).toEqual([
      { sick: ['silent'], failed: [], children: 1 },
      { sick: ['silent'], failed: expect.arrayContaining(['runtime']), children: 1 },
      { sick: ['silent'], failed: [], children: 1 },
      { sick: [], failed: [], children: 1 },
    ]);
  });
});
