import { readFile } from 'node:fs/promises';
import { beforeAll, expect, it } from 'vitest';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE, mountsMatching, outcomesOf } from './node-state.ts';

const as = (user) => ['--kubeconfig', `/tmp/${user}`, '--node', 'node-1', ...ANY_AGE];
const OPERATOR = as('operator');
const VIEWER = as('viewer');
const VOLUMES = ['--rule', 'terminated-pod-volume'];

describeLab('--node', { disk: '3G' }, (lab) => {
  const shortLived = () =>
    lab.kubectl('get', 'jobs,pods', '-A', '-l', 'app.kubernetes.io/component=remote', '-o', 'name');
  /** Starts a scan, and sends it a signal once the shell condition holds. */
  const signalled = (signal, condition) =>
    lab.run([
      'bash',
      '-c',
      `set -m; bilge scan ${OPERATOR.join(' ')} & until ${condition}; do kill -0 $! || exit 9; sleep 0.1; done; kill -${signal} $!; wait $!`,
    ]);

  beforeAll(async () => {
    await loadImage(lab);
    await installChart(lab);
    for (const name of ['access', 'node-incident']) {
      const page = await readFile(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');
      for (const [, role] of page.matchAll(/```yaml\n(apiVersion: rbac.*?)```/gs)) await lab.apply(role);
    }
    await lab.sh(`
      for role in scan reclaim; do kubectl create clusterrolebinding operator-$role --clusterrole bilge-$role --user operator; done
      kubectl -n bilge create rolebinding operator --role bilge-remote --user operator
      kubectl create clusterrolebinding viewer --clusterrole bilge-view --user viewer
      for user in operator viewer; do kubectl config view --raw -o json | jq ".users[0].user.as = \\"$user\\"" >/tmp/$user; done`);
    await lab.fault('tmpfs-orphan');
  }, 600_000);

  it('scans through the agent from a copy that has no koffi, and aims its commands at the node', async () => {
    await lab.sh(`cp -r $(dirname $(realpath $(which bilge))) /tmp/laptop`);
    const { status, stdout } = await lab.run(['node', '/tmp/laptop/bilge.js', 'scan', ...OPERATOR, '-o', 'json']);
    const report = JSON.parse(stdout);
    expectValidReport(report);
    expect(report.sources.filter((source) => source.status === 'failed')).toEqual([]);
    expect([status, report.notes]).toEqual([1, []]);
    expect(report.coverage).toMatchObject({ scopes: ['node'], node: 'node-1', context: expect.any(String) });
    expect(report.findings.find(({ rule }) => rule === 'terminated-pod-volume')?.remedy.command).toMatch(
      /^bilge reclaim --kubeconfig \/tmp\/operator --context \S+ --node node-1 --min-age 0s --finding \w+ --yes$/,
    );
    expect(await shortLived()).toBe('');
  });

  it('takes --as and several namespaces to the node, and into the commands that it prints', async () => {
    const flags = ['--node', 'node-1', '--as', 'operator', ...VOLUMES, ...ANY_AGE];
    const { report } = await lab.report('scan', ...flags);
    expect(report.findings[0].remedy.command).toMatch(/^bilge reclaim --as operator --context \S+ --node node-1 /);
    const narrowed = await lab.report('scan', ...flags, '-n', 'default', '-n', 'bilge');
    expect(narrowed.report.coverage).toMatchObject({ namespace: 'bilge,default', rules: [{ status: 'ran' }] });
  });

  it('gives the read-only role the published report, and no way to act', async () => {
    await lab.until('kubectl get nodereport node-1 -o json | grep -q terminated-pod-volume');
    const { status, report } = await lab.report('scan', ...VIEWER, ...VOLUMES);
    expect([status, report.findings]).toMatchObject([1, [{ rule: 'terminated-pod-volume', node: 'node-1' }]]);
    expect(report.findings[0].remedy.command).toContain('--node node-1');
    expect(report.notes).toContainEqual(expect.stringContaining('published'));
    expect(await lab.bilge('reclaim', '--yes', ...VIEWER)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(/"viewer" cannot \w+ resource "pods\/exec"/),
    });
  });

  it("relieves by evicting with the operator's rights, which the agent lacks", async () => {
    const container = {
      name: 'main',
      image: 'localhost/busybox:1',
      command: ['sh', '-c', 'head -c 200000000 /dev/zero >/data/big; touch /data/done; sleep 9999'],
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    };
    const spec = {
      terminationGracePeriodSeconds: 0,
      containers: [container],
      volumes: [{ name: 'data', emptyDir: {} }],
    };
    const labels = { app: 'hog' };
    await lab.apply({
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { name: 'hog' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await lab.until(
      'kubectl wait pod -l app=hog --for condition=Ready --timeout 0; ls /var/lib/kubelet/pods/*/volumes/*/data/done',
    );
    const { report: why } = await lab.report('why', 'disk', '--kubeconfig', '/tmp/operator', '--node', 'node-1');
    expect(why.accounts.find(({ name }) => name === '/var').holders).toContainEqual(
      expect.objectContaining({ subject: { kind: 'ReplicaSet', namespace: 'default', name: 'hog' } }),
    );
    const free = Number(await lab.sh('df --output=avail -B1 /var | tail -1'));
    const target = ['--target', `nodefs.available>${free + 100e6}`, '--skip-rule', 'terminated-pod-volume'];
    const { status, report } = await lab.report('relieve', ...OPERATOR, ...target, '--allow', 'evict-pod', '--yes');
    expect(report.actions).toContainEqual(expect.objectContaining({ action: 'evict-pod', outcome: 'done' }));
    expect([status, report.notes]).toEqual([0, [expect.stringContaining('node-1 stays cordoned')]]);
    expect(await lab.kubectl('describe', 'replicaset', 'hog')).toMatch('operator ran evict-pod');
    await lab.kubectl('delete', 'replicaset', 'hog');

    const { id = '' } = report.actions.find(({ action }) => action === 'evict-pod') ?? {};
    await lab.until(async () => (await lab.bilge('undo', id, '--kubeconfig', '/tmp/operator')).status === 0);
    const undone = await lab.report('undo', id, '--kubeconfig', '/tmp/operator', '--yes');
    expect(outcomesOf(undone.report)).toEqual(['uncordon done']);
    expect(await lab.kubectl('get', 'node', 'node-1', '-o', 'json')).not.toMatch(/unschedulable"|kubebilge.dev.cordon/);
  });

  it('clears a hung mount through the observing agent, with the kubelet frozen', async () => {
    const pid = await lab.sh('pidof kubelet');
    await lab.fault('hung-mount');
    await lab.until('grep -q request_wait_answer /proc/$(pidof kubelet)/task/*/wchan');
    const rule = ['--rule', 'unresponsive-mount'];

    // Its probe of the mount takes longer than this.
    const stopped = await lab.bilge('scan', ...OPERATOR, ...rule, '--timeout', '4s');
    expect(stopped.status).not.toBe(0);
    expect(stopped.stdout + stopped.stderr).toContain('reached its --timeout of 4s');

    const { report } = await lab.report('reclaim', ...OPERATOR, ...rule, '--allow', 'force-unmount', '--yes');
    expect([outcomesOf(report), report.freed, report.findings]).toEqual([['force-unmount done'], { mounts: 1 }, []]);
    expect(await mountsMatching(lab, /pv-hung/)).toEqual([]);
    expect(await lab.sh(`cat /var/precious/hung/data; pidof kubelet`)).toBe(`hung\n${pid}`);
    expect(await lab.sh(`cat ${report.journal}`)).toContain('force-unmount');
  });

  it('uses a short-lived pod where no agent runs, with plans kept on this side', async () => {
    await installChart(lab, { agent: { enabled: false } });
    await lab.until('[ -z "$(kubectl -n bilge get pods -l app.kubernetes.io/component=agent -o name)" ]');
    await lab.report('reclaim', ...OPERATOR, ...VOLUMES, '--save-plan', '/tmp/plan.json');
    const { report } = await lab.report('reclaim', ...OPERATOR, ...VOLUMES, '--plan', '/tmp/plan.json', '--yes');
    expect([outcomesOf(report), report.findings]).toEqual([['unmount done'], []]);
    expect(await shortLived()).toBe('');
  });

  it('removes that pod after Ctrl-C, and when it cannot start', async () => {
    const interrupted = await signalled('INT', 'kubectl -n bilge get jobs -o name | grep -q remote');
    expect(interrupted.stdout + interrupted.stderr).toContain('the run was interrupted');
    expect(await lab.kubectl('-n', 'bilge', 'get', 'jobs', '-o', 'name')).toBe('');
    // The Job controller may make the pod just after its Job has gone.
    await lab.until(async () => (await shortLived()) === '');

    const unusable = await lab.bilge('scan', ...OPERATOR, '--agent-namespace', 'bilge', '--image', 'localhost/No:1');
    expect(unusable).toMatchObject({ status: 2, stderr: expect.stringMatching(/cannot start.*InvalidImageName/) });
    expect(await shortLived()).toBe('');
  });

  it("goes without a priority that a quota refuses, and ends when the operator's machine vanishes", async () => {
    const critical = { scopeName: 'PriorityClass', operator: 'In', values: ['system-node-critical'] };
    await lab.apply({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { namespace: 'bilge', name: 'none' },
      spec: { hard: { pods: '0' }, scopeSelector: { matchExpressions: [critical] } },
    });
    await lab.until('kubectl -n bilge get quota none -o json | jq -e .status.used');
    expect((await signalled('KILL', 'pgrep -f "on-nod[e]$" >/dev/null')).status).toBe(137);
    expect(await lab.kubectl('-n', 'bilge', 'get', 'events')).toContain('exceeded quota: none');
    await lab.until(async () => (await shortLived()) === '');
  });

  it('names the admission check that turns the pod away', async () => {
    await lab.kubectl('label', 'namespace', 'bilge', '--overwrite', 'pod-security.kubernetes.io/enforce=baseline');
    expect(await lab.bilge('reclaim', ...OPERATOR)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/cannot start on node-1.*violates PodSecurity/),
    });
    expect(await shortLived()).toBe('');
  });
});
