// The command round the ledgers: growth, interruptions, snapshots, the API alone, and the agent.
import { beforeAll, expect, test } from 'vitest';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

const MiB = 2 ** 20;
const CART = { kind: 'Deployment', namespace: 'shop', name: 'cart' };

const varOf = ({ accounts }) => accounts.find(({ name }) => name === '/var');
const cartOf = (report) => varOf(report).holders.find(({ subject }) => subject.name === 'cart');

describeLab('bilge why', { disk: '2G' }, (lab) => {
  beforeAll(() => Promise.all([lab.fault('render-cache'), loadImage(lab)]), 600_000);

  test('puts a writable layer down to its Deployment and its folder, and the books balance', async () => {
    const { status, report } = await lab.report('why', 'disk');
    expectValidReport(report);
    expect([status, cartOf(report)]).toMatchObject([0, { subject: CART, what: '3 pods' }]);
    for (const { holders, used, unaccounted } of report.accounts)
      expect(holders.reduce((sum, { amount }) => sum + amount, unaccounted)).toBe(used);
    const { stdout } = await lab.bilge('why', 'disk');
    expect(stdout).toMatch(
      /Deployment shop\/cart, 3 pods\n.*writable layer of app in cart-\S+, \/tmp\/render \(1,92\d files\)/,
    );
  });

  test('with no resource, starts with the one that is nearest to its limit', async () => {
    await lab.sh(
      'mkdir /mnt/small; mount -t tmpfs -o size=1M small /mnt/small; head -c 1040000 /dev/zero >/mnt/small/x',
    );
    const { report } = await lab.report('why');
    await lab.sh('umount /mnt/small');
    expect(report.accounts).toMatchObject([{ resource: 'disk', name: '/mnt/small' }]);
  });

  test('ranks a small holder that grows above a large one', async () => {
    await lab.sh(`mkdir /var/spool-of-logs
      systemd-run --quiet --unit writer bash -c 'while head -c 1M /dev/zero >>/var/spool-of-logs/x; do sleep 0.2; done'`);
    await lab.until('test $(stat -c %s /var/spool-of-logs/x) -gt 20000000');
    const { report } = await lab.report('why', 'disk', '--watch', '3s');
    await lab.sh('systemctl stop writer; rm -r /var/spool-of-logs');
    expect(varOf(report).holders[0].subject.path).toContain('/var/spool-of-logs');
    expect(varOf(report).holders[0].amount).toBeLessThan(cartOf(report).amount);
    expect(varOf(report).exhaustedAt).toBeDefined();
  });

  test('prints the first count when it is stopped before the second', async () => {
    const { status, report } = await lab.report('why', 'disk', '--watch', '1h', '--timeout', '15s');
    expect([status, report.stopped, cartOf(report)?.subject]).toEqual([2, true, CART]);
  });

  test('gives the same holder from a snapshot, with no cluster', async () => {
    await lab.sh('bilge snapshot /tmp/node.json.gz');
    const env = { KUBECONFIG: '/no/such/file' };
    const offline = async (...args) =>
      JSON.parse((await lab.run(['bilge', ...args, '--from', '/tmp/node.json.gz', '-o', 'json'], { env })).stdout);
    expect(cartOf(await offline('why', 'disk')).amount).toBeGreaterThan(360 * MiB);
    for (const resource of ['inodes', 'memory', 'pids', 'files', 'inotify', 'mounts', 'database'])
      expect((await offline('why', resource)).accounts[0]).toMatchObject({ resource });
  });

  test('names the pods when the API server is out of reach', async () => {
    const { status, stdout } = await lab.run(['bilge', 'why', 'disk'], { env: { KUBECONFIG: '/dev/null' } });
    expect([status, stdout]).toEqual([0, expect.stringContaining('Pod shop/cart-')]);
  });

  test("gives what the kubelet's summary knows with only the API, and says so", async () => {
    let report;
    await lab.until(async () => {
      ({ report } = await lab.report('why', 'disk', '--scope', 'cluster'));
      return report.accounts.some(({ holders }) => holders.some(({ subject }) => subject.name === 'cart'));
    });
    expect(report.notes[0]).toMatch(/kubelet's summary.*`bilge why disk .*--node node-1`/);
  });

  test('falls back on that summary for an operator who may not enter the node', async () => {
    await installChart(lab, { controller: { enabled: false }, agent: { interval: '2s' } });
    await lab.sh(`kubectl create clusterrole summary --verb get,list --resource nodes,nodes/proxy,pods
      kubectl create clusterrolebinding summary --clusterrole summary --user viewer`);
    const { report } = await lab.report('why', 'memory', '--node', 'node-1', '--as', 'viewer');
    expect(report.accounts).toMatchObject([{ resource: 'memory', node: 'node-1' }]);
    expect(report.notes.join()).toMatch(/kubelet's summary.*Nothing was run on the node/);
  });

  test.each(['disk', 'memory', 'pids', 'files', 'mounts'])('counts %s through the agent', async (resource) => {
    const { status, report } = await lab.report('why', resource, '--node', 'node-1');
    const names = report.accounts.flatMap(({ holders }) => holders.map(({ subject }) => subject.name));
    expect([status, names]).toEqual([0, expect.arrayContaining(['cart'])]);
  });

  test('has the agent, a scan and relieve name the workload that fills the disk', async () => {
    const leave = '$(($(stat -fc "(%a - %b * 17 / 100) * %S" /var)))';
    await lab.sh(`kubectl -n shop exec deploy/cart -- fallocate -l ${leave} /tmp/render/big`);
    await lab.until(`kubectl get node node-1 -o 'jsonpath={.status.conditions[?(@.type=="LeaksFound")].message}' |
      grep -F 'the top holder of nodefs.available is Deployment shop/cart'`);
    const { report: published } = JSON.parse(await lab.kubectl('get', 'nodereport', 'node-1', '-o', 'json'));
    expect(published.accounts.map(({ resource }) => resource).sort()).toEqual(['disk', 'memory', 'pids']);
    for (const command of [['scan', '--rule', 'node-pressure'], ['relieve']]) {
      const { report } = await lab.report(...command);
      expect(report.findings).toMatchObject([{ cause: 'the largest share is that of Deployment shop/cart' }]);
    }
  });
});
