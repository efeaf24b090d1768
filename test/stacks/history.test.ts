// History, undo and notices with the daemons. A pod's loopback is its own, so the controller that posts runs on the node,
// with the rights that the chart gives it.
import { beforeAll, expect, test } from 'vitest';
import { jobsIn, plantPiles } from '../e2e/api-faults/scene.ts';
import { ANY_AGE } from '../e2e/node-state.ts';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

const SECRET = 'hunter2-of-the-hook';
const ADDRESS = `http://127.0.0.1:18099/${SECRET}`;
const LEASE = '/var/lib/cni/networks/lab/10.88.0.240';
const VALUES = {
  agent: { reclaim: { rules: ['leaked-ip-leases'] } },
  admission: { lintWarnings: false },
  controller: {
    reclaim: { rules: ['cronjob-pileup'], allow: ['disruptive'] },
    notices: { secret: 'hook', clusterName: 'the lab' },
  },
};

describeLab('history with the daemons', { disk: '3G' }, (lab) => {
  const get = async (...args: string[]) => JSON.parse(await lab.kubectl('get', ...args, '-o', 'json'));
  /** From a machine that has none of the node's journals. */
  async function afar(...args: string[]) {
    const script = `mkdir -p /var/lib/bilge; mount -t tmpfs tmpfs /var/lib/bilge; HOME=/tmp/laptop exec bilge "$@" -o json`;
    const { status, stdout, stderr } = await lab.run(['unshare', '-m', 'sh', '-ec', script, 'sh', ...args]);
    expect(stdout, stderr).not.toBe('');
    const report = JSON.parse(stdout);
    expectValidReport(report);
    return { status, report, ...report.actions[0] };
  }
  const past = async (...flags: string[]) => (await afar('history', ...flags)).report.actions;
  const posts = async () =>
    (await lab.sh('cat /tmp/posts'))
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const delivered = async () => (await posts()).filter(({ status }) => status === 200).map(({ body }) => body);
  const startController = (unit: string, format: string) =>
    lab.sh(`systemd-run --quiet --unit ${unit} -p DefaultDependencies=no -p StandardError=append:/tmp/controller.log \
      -E PATH -E HOME=/tmp/${unit} $(which bilge) controller --kubeconfig /tmp/controller --listen 127.0.0.1:0 \
      --interval 2s --min-age 0s --rule cronjob-pileup --reclaim cronjob-pileup --allow disruptive \
      --notify-url-file /tmp/address --notify-format ${format}`);

  beforeAll(async () => {
    await loadImage(lab);
    await installChart(lab, { ...VALUES, controller: { ...VALUES.controller, replicas: 0 } });
    await lab.sh(`kubectl -n bilge create secret generic hook --from-literal url=${ADDRESS}
      kubectl config view --raw -o json | jq '.users[0].user.as = "system:serviceaccount:bilge:bilge-controller" |
        .contexts[0].context.namespace = "bilge"' >/tmp/controller
      echo ${ADDRESS} >/tmp/address; echo 503 >/tmp/status; touch /tmp/posts
      systemd-run --quiet --unit hook -p DefaultDependencies=no $(which node) $PWD/test/stacks/webhook.mjs`);
    await plantPiles(lab, ['shop'], 'image', 4);
  }, 900_000);

  test('a notice is tried again until it is taken, and then holds each action once', async () => {
    await startController('first', 'json');
    await lab.until(async () => (await jobsIn(lab, 'shop')).length === 1 && (await posts()).length >= 2);
    await lab.until(async () => (await past()).length === 4);
    await lab.sh('echo 200 >/tmp/status');
    const posted = async () => (await delivered()).flatMap(({ actions }) => actions);
    await lab.until(async () => (await posted()).length >= 4);
    expect((await posted()).map(({ id }) => id).sort()).toEqual((await past()).map(({ id }) => id).sort());
    expect((await posts())[0].path).toBe(`/${SECRET}`);
  });

  test('the CronJob has one Event for the batch, which names the controller', async () => {
    const { items } = await get('-n', 'shop', 'events', '--field-selector', 'reason=Reclaimed');
    expect(items).toMatchObject([{ message: expect.stringMatching(/^bilge-controller ran suspend-cronjob .*Why: /) }]);
  });

  test("an agent's critical finding is posted, and the next leader repeats nothing", async () => {
    await lab.fault('hung-mount');
    const findings = async () => (await delivered()).flatMap((body) => body.findings ?? []);
    await lab.until(async () => (await findings()).some(({ node }) => node === 'node-1'));
    await lab.until(
      `kubectl -n bilge get lease bilge-notices -o json | jq -e '.metadata.annotations["kubebilge.dev/posted"] | fromjson | .findings | length > 0'`,
    );
    await lab.sh('systemctl stop first');
    const [before, count] = [await past('-n', 'shop'), (await delivered()).length];

    await startController('second', 'slack');
    await plantPiles(lab, ['billing'], 'place', 3);
    const texts = async () =>
      (await delivered())
        .slice(count)
        .map(({ text }) => text)
        .join('\n');
    await lab.until(async () => (await texts()).includes('suspend-cronjob on CronJob billing/task'));
    expect(await texts()).not.toMatch(/shop\/|unresponsive-mount/);
    expect(await past('-n', 'shop')).toEqual(before);
    await lab.sh('systemctl stop second');
  });

  test('a journal on a hung mount is named, and the rest is listed', async () => {
    const folder = (await lab.sh(`grep -o '/var/lib/kubelet/[^ ]*pv-hung/mount' /proc/self/mountinfo`)).trim();
    const { status, stdout } = await lab.run(['bilge', 'history', '-n', 'shop'], { env: { XDG_STATE_HOME: folder } });
    await lab.sh('systemctl kill -s CONT hung-server');
    expect([status, stdout]).toEqual([2, expect.stringMatching(/suspend-cronjob[^]*pv-hung.*no answer/)]);
  });

  test("the controller's suspension is undone by the CronJob's own mark, and its deletes are not", async () => {
    const [suspension, deletion] = await past('-n', 'shop');
    expect([suspension.by, deletion.undo]).toEqual(['bilge-controller', undefined]);
    expect(await afar('undo', deletion.id, '--yes')).toMatchObject({
      status: 1,
      reason: expect.stringMatching('word'),
    });
    expect(await afar('undo', suspension.id, '--yes')).toMatchObject({ status: 0, action: 'resume-cronjob' });
    expect((await get('-n', 'shop', 'cronjob', 'task')).spec.suspend).toBe(false);
  });

  test("the chart's controller reads the address from its Secret, and nothing repeats it", async () => {
    await installChart(lab, { ...VALUES, controller: { ...VALUES.controller, replicas: 1 } });
    await plantPiles(lab, ['third'], 'place', 3);
    const logs = () => lab.kubectl('-n', 'bilge', 'logs', 'deployment/bilge-controller');
    await lab.until(async () => (await logs()).includes('the webhook was not reached (ECONNREFUSED)'));
    const rest = await lab.sh(
      'cat /tmp/controller.log; kubectl get clusterreports,events,leases,deployments -A -o json',
    );
    expect(rest).toContain('the webhook answered 503');
    expect((await logs()) + rest).not.toMatch(new RegExp(`${SECRET}|:18099`));
    await installChart(lab, { ...VALUES, controller: { ...VALUES.controller, replicas: 0 } });
  });

  test("an agent's release is listed once on its node, and undone from afar with --node", async () => {
    await lab.sh(`printf '%064d\\r\\neth0' 7 >${LEASE}; touch -d '1 hour ago' ${LEASE}`);
    await lab.until(async () => (await past('--node', 'node-1')).length > 0);
    const [{ id, by, undo }] = await past('--node', 'node-1');
    expect([by, undo]).toEqual(['bilge-agent', expect.stringMatching(/ --node node-1$/)]);
    expect((await lab.report('history', '--node', 'node-1')).report.actions).toMatchObject([{ id, by }]);
    expect(await afar('undo', id, '--yes')).toMatchObject({ status: 1, reason: expect.stringContaining(undo) });

    await installChart(lab, { controller: { enabled: false }, admission: { lintWarnings: false } });
    const undone = await afar('undo', id, '--yes', '--node', 'node-1');
    expect(undone).toMatchObject({ status: 0, action: 'restore-address', outcome: 'done' });
    expect(await lab.sh(`cat ${LEASE}`)).toMatch(/7\r\neth0$/);
    expect(await past('--node', 'node-1')).toMatchObject([{ undoneBy: undone.id }, { by: undone.by }]);
    expect(await lab.kubectl('describe', 'node', 'node-1')).toMatch(`${undone.by} ran restore-address`);
  });

  test('a finished Job with no owner runs again to its end', async () => {
    await lab.sh(`kubectl create job once --image localhost/busybox:1 -- true; kubectl wait job/once --for condition=Complete --timeout 120s
      echo 'rules: {finished-jobs: {thresholds: {age: 0s}}}' >/tmp/one.yaml`);
    const flags = ['--rule', 'finished-jobs', '--config', '/tmp/one.yaml', '--allow', 'disruptive', ...ANY_AGE];
    const { id } = await afar('reclaim', '--yes', '-n', 'default', '--scope', 'cluster', ...flags);
    expect(await afar('undo', id, '--yes')).toMatchObject({ status: 0, target: 'Job default/once' });
    await lab.kubectl('wait', 'job/once', '--for', 'condition=Complete', '--timeout', '120s');
  });
});
