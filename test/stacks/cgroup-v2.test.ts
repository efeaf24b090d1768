import { beforeAll, expect, it } from 'vitest';
import { ANY_AGE, MiB, mountsMatching, outcomesOf } from '../e2e/node-state.ts';
import { podOnVm, VM_LAB } from '../e2e/vm-node.ts';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { stdoutOf } from '../lab/process.ts';

const NODE = ['--scope', 'node', ...ANY_AGE];
const TEARDOWN = ['teardown', '--stop-services', '--yes'];
const SLOWLY = { timeoutMs: 10 * 60_000 };
const IN_MEMORY = { volumes: [{ name: 'cache', emptyDir: { medium: 'Memory' } }] };
const MOUNTED = { volumeMounts: [{ name: 'cache', mountPath: '/cache' }] };
const ALL_BUT_PRIVILEGED = { privileged: false, runAsUser: 0, capabilities: { add: ['ALL'] } };

/** Past a soft threshold the kubelet reports pressure at once, and for an hour leaves the evictions to bilge. */
const KUBELET_CONFIG = `
systemReserved: {memory: 200Mi}
podPidsLimit: 400
evictionSoft: {memory.available: 850Mi, pid.available: "600"}
evictionSoftGracePeriod: {memory.available: 1h, pid.available: 1h}
evictionPressureTransitionPeriod: 1s
`;
const NESTS_CGROUPS = `own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
  mkdir -p $own/init.scope $own/kubepods/pod${crypto.randomUUID()} && echo 0 >$own/init.scope/cgroup.procs && exec sleep 86400`;
const NEVER_REAPS = `mkfifo /tmp/end; exec 3<>/tmp/end; for i in $(seq 120); do read line <&3 & done
  (until read command </proc/1/comm && [ $command = sleep ]; do sleep 1; done; seq 120 >&3; sleep 86400) & exec sleep 86400`;
const FILLS_PIPES_AND_FORKS = `cd /tmp; mkfifo $(seq 10 609); text=$(seq 12000)
  for fd in $(seq 10 609); do eval "exec $fd<>$fd; echo \\"\\$text\\" >&$fd"; done
  mkfifo never; exec 3<>never; until [ -e /cache/go ]; do sleep 5; done; for i in $(seq 350); do read line <&3 & done; wait`;

describeLab('cgroup v2 with the systemd driver', VM_LAB, (lab) => {
  const vm = lab.on('node-2');
  const field = (object, path) => lab.kubectl('get', object, '-o', `jsonpath={${path}}`);
  const start = async (...pods) => {
    await lab.apply(pods);
    await lab.kubectl(
      'wait',
      'pod',
      ...pods.map((pod) => pod.metadata.name),
      '--for',
      'condition=Ready',
      '--timeout',
      '10m',
    );
  };
  const remove = (...pods) => lab.kubectl('delete', 'pod', ...pods, '--timeout', '10m');
  const condition = (state) => lab.kubectl('wait', 'node/node-2', '--for', `condition=${state}`, '--timeout', '10m');
  const sliceOf = async (pod) =>
    (
      await vm.sh(
        `find /sys/fs/cgroup -name '*pod${(await field(`pod/${pod}`, '.metadata.uid')).replaceAll('-', '_')}.slice'`,
      )
    ).trim();
  const slices = async () =>
    (await vm.sh(`find /sys/fs/cgroup/kubepods.slice -name '*-pod*.slice' | sort`)).trim().split('\n');
  const healthyState = () =>
    lab.kubectl(
      'get',
      'pod',
      'healthy-cache',
      'healthy-nested',
      '-o',
      'jsonpath={.items[*].metadata.uid} {..containerID} {..restartCount} {..phase}',
    );
  const resumeKubelet = () => vm.sh('systemctl kill -s CONT kubelet').then(() => condition('Ready'));
  let healthy;

  beforeAll(async () => {
    await vm.sh(`echo 1000 >/proc/sys/kernel/threads-max
      echo '${KUBELET_CONFIG}' >>/etc/lab/kubelet.yaml; systemctl restart kubelet`);
    const guaranteed = { resources: { limits: { cpu: '1', memory: '64Mi' } } };
    await start(
      podOnVm(
        'healthy-cache',
        'fallocate -l 8M /cache/big; exec sleep 86400',
        { ...MOUNTED, ...guaranteed },
        IN_MEMORY,
      ),
      podOnVm('healthy-nested', NESTS_CGROUPS, { securityContext: { privileged: true } }),
    );
    healthy = await healthyState();
  });

  it('finds nothing on a healthy node, where a pod has cgroups of its own', async () => {
    await vm.until(`find ${await sliceOf('healthy-nested')} | grep -q /kubepods/pod`, SLOWLY);
    const { status, report } = await vm.report('scan', ...NODE);
    expect(report.sources.filter((source) => source.status !== 'ok')).toEqual([]);
    expect([status, report.findings]).toEqual([0, []]);
  });

  it("computes the kubelet's own figures for memory, the pods' memory and PIDs", async () => {
    const { node, signals } = JSON.parse(stdoutOf('signals', await vm.script('test/stacks/signals.script.ts')));
    const [memory, allocatable, pids] = ['memory', 'allocatableMemory', 'pid'].map((name) =>
      signals.find(({ signal }) => signal === `${name}.available`),
    );
    const pods = node.systemContainers.find(({ name }) => name === 'pods').memory;
    expect([memory.capacity, allocatable.capacity, pids.capacity]).toEqual([
      node.memory.availableBytes + node.memory.workingSetBytes,
      pods.availableBytes + pods.workingSetBytes,
      node.rlimit.maxpid,
    ]);
    expect(Math.abs(memory.available - node.memory.availableBytes)).toBeLessThan(24 * MiB);
    expect(Math.abs(allocatable.available - pods.availableBytes)).toBeLessThan(2 * MiB);
    expect(Math.abs(pids.available - (node.rlimit.maxpid - node.rlimit.curproc))).toBeLessThan(10);
  });

  it('finds planted leaks, and reclaims those that are safe', async () => {
    await start(podOnVm('no-reaper', NEVER_REAPS));
    await vm.until('(($(ps -eo stat= | grep -c ^Z) >= 120))', SLOWLY);
    const live = await slices();
    await vm.fault('tmpfs-orphan', 'leaked-cgroups', 'leaked-slice');
    const { report } = await vm.report(
      'reclaim',
      '--yes',
      '--rule',
      'leaked-cgroups,zombie-processes,terminated-pod-volume',
      ...ANY_AGE,
    );
    expect(outcomesOf(report).filter((each) => each.startsWith('remove-cgroup'))).toEqual(
      Array(4).fill('remove-cgroup done'),
    );
    expect(report.freed).toMatchObject({ cgroups: 9, memoryBytes: 32 * MiB });
    expect(report.findings.toSorted((a, b) => a.rule.localeCompare(b.rule))).toMatchObject([
      { rule: 'leaked-cgroups', subject: { kind: 'Pod' }, held: { pids: 1 }, remedy: { risk: 'manual' } },
      { rule: 'zombie-processes', severity: 'critical', subject: { name: 'no-reaper' }, held: { pids: 120 } },
    ]);
    // systemd allows a container's scope 15% of the node's PIDs, which is less than podPidsLimit.
    expect(report.limits).toContainEqual(expect.objectContaining({ name: 'pids/no-reaper', limit: 150 }));
    await vm.sh('systemctl daemon-reload');
    expect(await slices()).toHaveLength(live.length + 1);
    await resumeKubelet();
    await remove('no-reaper');
  });

  it('finds OOM loops that a memory volume causes', async () => {
    const cramped = { ...MOUNTED, resources: { limits: { memory: '48Mi' } } };
    await lab.apply([
      podOnVm(
        'full',
        'exec dd if=/dev/zero of=/cache/big bs=1M count=100 oflag=append conv=notrunc',
        cramped,
        IN_MEMORY,
      ),
      podOnVm(
        'cramped',
        'fallocate -l 32M /cache/big; exec dd if=/dev/zero of=/dev/null bs=24M count=1',
        cramped,
        IN_MEMORY,
      ),
    ]);
    const found = {};
    await lab.until(`(($(kubectl get pod cramped -o jsonpath={..restartCount}) >= 2))`, SLOWLY);
    await lab.until(async () => {
      const { report } = await lab.report('scan', '--scope', 'cluster', '--rule', 'memory-volume-oom-loop', ...ANY_AGE);
      for (const finding of report.findings) found[finding.subject.name] = finding;
      return found.full && found.cramped;
    }, SLOWLY);
    await remove('full', 'cramped');
    expect(found.full.cause).toMatch(/memory volume cache .* 48 MiB/);
    expect(found.cramped.held.memoryBytes).toBeCloseTo(32 * MiB, -6);
  });

  it('names who holds the memory and the PIDs when the kubelet reports pressure', async () => {
    await vm.sh(`cd /etc/systemd/system; mkdir -p cri-containerd-.scope.d
      printf '[Scope]\\nTasksMax=infinity\\n' >cri-containerd-.scope.d/tasks.conf`);
    await start(
      podOnVm('forker', FILLS_PIPES_AND_FORKS, MOUNTED, IN_MEMORY),
      podOnVm(
        'hog',
        'until [ -e /cache/go ]; do sleep 5; done; fallocate -l 1000M /cache/big; exec sleep 86400',
        MOUNTED,
        IN_MEMORY,
      ),
    );
    const forker = await sliceOf('forker');
    // Only now, for a kubelet under pressure admits no such pod.
    await vm.sh('for volume in /var/lib/kubelet/pods/*/volumes/*/cache; do touch $volume/go; done');
    await vm.until(`(($(<${forker}/pids.current) > 350))`, SLOWLY);
    await condition('PIDPressure');
    await condition('MemoryPressure');
    const { findings } = (await vm.report('scan', '--rule', 'node-pressure')).report;
    const [memory, pids] = ['memory', 'PIDs'].map((noun) => findings.find(({ summary }) => summary.includes(noun)));
    expect(findings).toMatchObject([{ severity: 'critical' }, { severity: 'critical' }]);
    // The wording differs where this slow node does not finish its count of the holders in time.
    const naming = (pod) => [
      expect.stringMatching(/^the largest share is/),
      expect.stringMatching(`^[^/]*default/${pod}`),
    ];
    expect([pids.cause, pids.evidence[0]]).toEqual(naming('forker'));
    expect([memory.cause, memory.evidence[0]]).toEqual(naming('hog'));
    // Its pipes are the kernel's memory, which memory.available leaves out: evicting it would not give that back.
    const uid = await field('pod/forker', '.metadata.uid');
    const { pods } = JSON.parse(stdoutOf('usage', await vm.script('test/e2e/usage.script.ts', '0:0')));
    const credit = (wanted) => pods.find(({ podUid, resource }) => podUid === uid && resource === wanted).amount;
    const credited = credit('memoryBytes');
    expect(credit('pids')).toBeGreaterThan(350);
    expect(Number(await vm.sh(`cat ${forker}/memory.current`)) - credited).toBeGreaterThan(30 * MiB);
  });

  it('ends each pressure with one eviction, and the kubelet agrees', async () => {
    const { status, report } = await vm.report('relieve', '--yes', '--allow', 'evict-pod', ...ANY_AGE);
    const gains = Object.fromEntries(
      report.actions.map(({ target, reading }) => [`${target} ${reading?.signal}`, reading?.after - reading?.before]),
    );
    expect([status, report.actions]).toMatchObject([0, Array(2).fill({ action: 'evict-pod', outcome: 'done' })]);
    expect(gains['Pod default/hog memory.available']).toBeGreaterThan(850 * MiB);
    expect(gains['Pod default/forker pid.available']).toBeGreaterThan(300);
    await condition('MemoryPressure=false');
    await condition('PIDPressure=false');
    expect(await healthyState()).toBe(healthy);
  });

  it("runs the chart's agent, which also reclaims from a private cgroup namespace", async () => {
    const namespaceOf = (pid) => `$(readlink /proc/${pid}/ns/cgroup)`;
    const isPrivate = async () =>
      (await vm.sh(`[ ${namespaceOf(1)} = ${namespaceOf(`$(pgrep -nf '[b]ilge.* agent')`)} ] || echo yes`)) !== '';
    const published = async () => JSON.parse(await lab.kubectl('get', 'nodereport', 'node-2', '-o', 'json'));
    await loadImage(lab);
    await installChart(lab, {
      controller: { enabled: false },
      agent: {
        interval: '10s',
        reclaim: { rules: ['leaked-cgroups'] },
        nodeSelector: { 'kubernetes.io/hostname': 'node-2' },
      },
    });
    await lab.until(published, SLOWLY);
    expect((await published()).summary).toMatchObject({ critical: 0, warning: 0, blind: 0 });
    // containerd leaves a privileged container in the node's cgroup namespace, and gives any other its own.
    expect(await isPrivate()).toBe(false);
    const patch = [
      { op: 'replace', path: '/spec/template/spec/containers/0/securityContext', value: ALL_BUT_PRIVILEGED },
    ];
    await lab.kubectl('-n', 'bilge', 'patch', 'daemonset/bilge-agent', '--type=json', '-p', JSON.stringify(patch));
    await lab.kubectl('-n', 'bilge', 'rollout', 'status', 'daemonset/bilge-agent', '--timeout', '10m');
    expect(await isPrivate()).toBe(true);

    const live = await slices();
    await vm.fault('leaked-slice');
    await lab.until(async () => (await published()).report.actions.length > 0, SLOWLY);
    const { summary, report } = await published();
    expect([summary.blind, outcomesOf(report), await slices()]).toEqual([0, ['remove-cgroup done'], live]);
    await resumeKubelet();
    await lab.kubectl('-n', 'bilge', 'delete', 'daemonset/bilge-agent', '--cascade=foreground');
  });

  it('tears the node down, by scopes while the runtime is away, and from any cgroup namespace', async () => {
    await vm.sh('systemctl stop kubelet containerd');
    const { stdout } = await vm.run(['unshare', '--cgroup', 'bilge', ...TEARDOWN, '--max-actions', '1', '-o', 'json']);
    expect(outcomesOf(JSON.parse(stdout))).toContain('stop-scope done');

    await vm.sh('systemctl start containerd kubelet');
    const { status, report } = await vm.report(...TEARDOWN);
    expect([report.findings.filter(({ severity }) => severity !== 'info'), status]).toEqual([[], 0]);
    expect(await mountsMatching(vm, /^\/var\/lib\/kubelet\/|^\/run\/netns\/cni-|\/k8s\.io\/|\/sandboxes\//)).toEqual(
      [],
    );
    expect(
      await vm.sh('find /var/lib/kubelet -mindepth 1; grep ^populated /sys/fs/cgroup/kubepods.slice/cgroup.events'),
    ).toBe('populated 0\n');
  });
});
