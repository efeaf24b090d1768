import { beforeAll, describe, expect, test } from 'vitest';
import { installChart, loadImage } from '../lab/chart.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';
import { ANY_AGE, MiB, outcomesOf } from './node-state.ts';

const EVICT = ['--allow', 'evict-pod', '--yes'];
const REMOTELY = ['--node', 'node-1', '--image', 'localhost/kubebilge:lab', '--agent-namespace', 'default'];
const CORDONS = ['--scope', 'cluster', '--rule', 'leftover-cordon'];
/** What the cgroup of all pods may hold, and each pod's. */
const [PODS_MIB, POD_PIDS] = [700, 2000];

function podSpec(script, { container = {}, ...more } = {}) {
  const volumeMounts = [
    { name: 'work', mountPath: '/work', mountPropagation: 'HostToContainer' },
    { name: 'cache', mountPath: '/cache' },
  ];
  return {
    terminationGracePeriodSeconds: 1,
    volumes: [
      { name: 'work', emptyDir: {} },
      { name: 'cache', emptyDir: { medium: 'Memory', sizeLimit: '500Mi' } },
    ],
    containers: [
      { name: 'main', image: 'localhost/busybox:1', command: ['sh', '-c', script], volumeMounts, ...container },
    ],
    ...more,
  };
}

function deployment(name, spec) {
  const template = { metadata: { labels: { app: name } }, spec };
  const selector = { matchLabels: { app: name } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec: { selector, template } };
}

describeLab('evictions', { disk: '3G' }, (lab) => {
  const isCordoned = async () =>
    (await lab.kubectl('get', 'node', 'node-1', '-o', 'jsonpath={.spec.unschedulable}')) === 'true';
  /** Of the pod that runs and is not terminating. */
  const uidOf = async (app) =>
    JSON.parse(await lab.kubectl('get', 'pods', '-l', `app=${app}`, '-o', 'json')).items.find(
      ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp,
    )?.metadata.uid;
  const workOf = (uid) => `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~empty-dir/work`;
  const precious = () => lab.sh('cat /var/precious/set/file');
  const bare = (name, script) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { app: name } },
    spec: podSpec(`${script}; touch /work/ready; exec sleep 1000000`),
  });

  /** An exec works before the kubelet reports the pod as Running, and no other is evicted. */
  const untilReady = (name) =>
    lab.until(async () => (await uidOf(name)) && lab.sh(`kubectl exec ${name} -- test -e /work/ready; echo ready`));

  /** Puts 400 MiB in the hog's emptyDir, and gives a target that takes half of them back. */
  async function fillHog() {
    await lab.until(() => uidOf('hog'));
    const uid = await uidOf('hog');
    const free = await lab.sh(`fallocate -l 400M ${workOf(uid)}/big; df -BM --output=avail /var | tail -1`);
    return { uid, target: `nodefs.available>${parseInt(free) + 200}Mi` };
  }

  beforeAll(async () => {
    await lab.sh(`
      total=$(awk '/^MemTotal/ {print int($2 / 1024)}' /proc/meminfo)
      echo "kubeReserved: {memory: $((total - ${PODS_MIB}))Mi}
podPidsLimit: ${POD_PIDS}" >>/etc/lab/kubelet.yaml
      systemctl restart kubelet
      mkdir -p /var/precious/set; echo -n whole >/var/precious/set/file`);
    const fills = 'exec dd if=/dev/zero of=/cache/big bs=1M count=100 oflag=append conv=notrunc';
    await lab.apply([
      deployment('looping', podSpec(fills, { container: { resources: { limits: { memory: '48Mi' } } } })),
      // It ends when it is told to, and no sooner.
      deployment('hog', podSpec('until [ -e /work/end ]; do sleep 0.2; done', { terminationGracePeriodSeconds: 600 })),
    ]);
    await loadImage(lab);
    // An image that no pod names would be the first thing to go.
    await lab.kubectl(
      'run',
      'keeper',
      '--image',
      'localhost/kubebilge:lab',
      '--restart',
      'Never',
      '--command',
      '--',
      'node',
      '-e',
      '',
    );
  }, 600_000);

  describe('that must not happen', () => {
    test.each([
      ['inside', '/set'],
      ['on', ''],
    ])('relieve spares a pod with a mount %s its emptyDir', async (_, below) => {
      await lab.apply(bare('holder', 'head -c 150m /dev/zero >/cache/big'));
      await untilReady('holder');
      const path = workOf(await uidOf('holder')) + below;
      await lab.sh(`mkdir -p ${path}; mount --bind /var/precious/set ${path}`);
      const { report } = await lab.report('relieve', '--target', await memoryTarget(100), ...EVICT);
      await lab.sh(`umount ${path}; kubectl delete pod holder --now`);
      expect(report.actions[0]).toMatchObject({ outcome: 'skipped', reason: expect.stringContaining(path) });
      expect([outcomesOf(report).includes('evict-pod done'), await precious()]).toEqual([false, 'whole']);
    });

    test('a dry run is one to admission, through --node too', async () => {
      const { uid, target } = await fillHog();
      await lab.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: tell}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}]}
  validations: [{expression: 'false', messageExpression: "'dry run: ' + string(request.dryRun)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: tell}
spec: {policyName: tell, validationActions: [Deny]}`);
      const isDenied = `echo '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "keeper"}}' |
        kubectl create --raw '/api/v1/namespaces/default/pods/keeper/eviction?dryRun=All' -f - 2>&1 | grep 'dry run'`;
      await lab.until(isDenied);
      for (const way of [[], REMOTELY]) {
        const { report } = await lab.report('relieve', '--target', target, ...EVICT, ...way);
        expect(report.actions).toMatchObject([
          { outcome: 'skipped', reason: expect.stringContaining('dry run: true') },
        ]);
      }
      await lab.kubectl('delete', 'validatingadmissionpolicybinding', 'tell');
      await lab.until(`! { ${isDenied}; }`);
      expect([await uidOf('hog'), await isCordoned()]).toEqual([uid, false]);
    });

    test('two budgets that overlap are a refusal, and no doubt', async () => {
      const { target } = await fillHog();
      await lab.sh('for name in a b; do kubectl create pdb $name --selector app=hog --min-available 0; done');
      const { report } = await lab.report('relieve', '--target', target, ...EVICT);
      await lab.kubectl('delete', 'pdb', 'a', 'b');
      expect(report.actions).toMatchObject([
        { outcome: 'skipped', reason: expect.stringMatching(/more than one PodDisruptionBudget(?!.*may or may not)/) },
      ]);
    });

    test('reclaim spares an OOM-looping pod with a mount inside, and evicts it through --node once that has gone', async () => {
      const uid = await uidOf('looping');
      const path = `${workOf(uid)}/set`;
      const reclaim = async (...way) =>
        (await lab.report('reclaim', '--rule', 'memory-volume-oom-loop', ...ANY_AGE, ...EVICT, ...way)).report;
      await lab.sh(`mkdir ${path}; mount --bind /var/precious/set ${path}`);
      // The pod's status changes at each restart, and a step that meets such a change is skipped for that.
      for (const way of [[], ['--scope', 'cluster'], REMOTELY])
        await lab.until(async () => (await reclaim(...way)).actions[0]?.reason?.includes(path));
      expect([await uidOf('looping'), await precious()]).toEqual([uid, 'whole']);

      await lab.sh(`umount ${path}`);
      await lab.until(async () => (await reclaim(...REMOTELY)).freed?.pods === 1);
      expect(await uidOf('looping')).not.toBe(uid);
      await lab.kubectl('delete', 'deployment', 'looping', '--cascade=foreground');
    });
  });

  describe('and their cordon', () => {
    const findings = async () => (await lab.report('scan', ...CORDONS)).report.findings;

    /** Starts relieve as a unit, and returns while it waits for the pod that it has evicted. */
    async function evicting(unit) {
      const { uid, target } = await fillHog();
      await lab.sh(`systemd-run --quiet -p DefaultDependencies=no -p StandardOutput=truncate:/tmp/report -E PATH -E KUBECONFIG \
        --unit ${unit} $(which bilge) relieve --target '${target}' ${EVICT.join(' ')} -o json`);
      await lab.until(async () => (await uidOf('hog')) === undefined);
      return () => lab.until(`touch ${workOf(uid)}/end || true; ! test -e ${workOf(uid)}`);
    }

    test('a run that is told to stop reports it', async () => {
      const letGo = await evicting('stopped');
      await lab.sh('systemctl kill --kill-whom main stopped');
      await lab.until('! systemctl is-active stopped');
      const report = JSON.parse(await lab.sh('cat /tmp/report'));
      expect([outcomesOf(report), await isCordoned()]).toEqual([['evict-pod done'], true]);
      expect(report.notes.join()).toMatch(/node-1 stays cordoned.*uncordon node-1/);
      await letGo();
    });

    test("one that is set by hand afterwards is not taken for bilge's", async () => {
      expect(await findings()).toHaveLength(1);
      await lab.sh('kubectl uncordon node-1; kubectl cordon node-1');
      expect(await findings()).toEqual([]);
      await lab.kubectl('uncordon', 'node-1');
    });

    test('a scan finds that of a killed run, and it is lifted only then', async () => {
      const letGo = await evicting('killed');
      await lab.sh('systemctl kill --kill-whom main -s STOP killed');
      const lift = async (...flags) => (await lab.report('reclaim', ...CORDONS, '--yes', ...flags)).report;
      expect((await lift('--allow', 'uncordon')).actions).toEqual([]);
      await lab.sh('systemctl kill --kill-whom main -s KILL killed');
      await lab.until('! systemctl is-active killed');
      expect(await findings()).toMatchObject([{ remedy: { command: expect.stringContaining('--allow uncordon') } }]);
      expect([outcomesOf(await lift()), await isCordoned()]).toEqual([['uncordon skipped'], true]);

      const report = await lift('--allow', 'uncordon');
      expectValidReport(report);
      expect([outcomesOf(report), report.findings, await isCordoned()]).toEqual([['uncordon done'], [], false]);
      expect(await lab.kubectl('get', 'node', 'node-1', '-o', 'json')).not.toContain('kubebilge.dev/cordon');
      await letGo();
    });
  });

  async function available(signal) {
    const { limits } = (await lab.report('scan', '--rule', 'node-pressure')).report;
    const { limit, used } = limits.find(({ name }) => name === signal);
    return limit - used;
  }

  async function memoryTarget(moreMib) {
    return `allocatableMemory.available>${(await available('allocatableMemory.available')) + moreMib * MiB}`;
  }

  describe('under pressure', () => {
    test("of the pods' memory: bilge agrees with the kubelet, and evicts the pod that holds it", async () => {
      await lab.apply(bare('greedy', 'head -c 400m /dev/zero >/cache/big'));
      await untilReady('greedy');
      await lab.until(async () => {
        const summary = JSON.parse(await lab.kubectl('get', '--raw', '/api/v1/nodes/node-1/proxy/stats/summary'));
        const { memory } = summary.node.systemContainers.find(({ name }) => name === 'pods');
        return Math.abs(memory.availableBytes - (await available('allocatableMemory.available'))) < 20 * MiB;
      });
      const { status, report } = await lab.report('relieve', '--target', await memoryTarget(200), ...EVICT);
      expect([status, report.actions]).toMatchObject([0, [{ target: 'Pod default/greedy', outcome: 'done' }]]);
      expect(report.freed.memoryBytes).toBeGreaterThan(350 * MiB);
      expect(await isCordoned()).toBe(false);
    });

    // The signal is the whole machine's, so the pod takes far more than other labs' comings and goings.
    test('of PIDs: it evicts the pod that holds them', async () => {
      await lab.apply(bare('forker', 'for n in $(seq 1500); do sleep 1000000 & done'));
      await untilReady('forker');
      const target = `pid.available>${(await available('pid.available')) + 750}`;
      const { status, report } = await lab.report('relieve', '--target', target, ...EVICT);
      expect([status, report.actions]).toMatchObject([0, [{ target: 'Pod default/forker', outcome: 'done' }]]);
      expect(report.freed.pids).toBeGreaterThan(750);
    });
  });

  describe('by an agent', () => {
    const logs = () => lab.kubectl('-n', 'bilge', 'logs', 'daemonset/bilge-agent');
    const holds = async (cause) =>
      (await logs()).split('\n').filter((line) => /EvictionsHeld/.test(line) && line.includes(cause));
    const grant = (from, to) =>
      lab.sh(`kubectl get clusterrole bilge-agent -o json | sed 's|${from}|${to}|' | kubectl replace -f -`);
    let hog;

    test('are held while another node is cordoned', async () => {
      await lab.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node-2' }, spec: { unschedulable: true } });
      hog = await fillHog();
      await installChart(lab, {
        controller: { enabled: false },
        agent: {
          interval: '1s',
          nodeSelector: { 'kubernetes.io/hostname': 'node-1' },
          reclaim: { allow: ['evict-pod'] },
          relieve: { enabled: true, targets: [hog.target] },
        },
      });
      await lab.until(async () => (await holds('cordoned node already: node-2')).length > 0);
      await grant('pods/eviction', 'pods/none');
      expect([await uidOf('hog'), await isCordoned()]).toEqual([hog.uid, false]);
    });

    test('are held after a step has failed, though its cause has gone', async () => {
      await lab.kubectl('delete', 'node', 'node-2');
      await lab.until(
        `kubectl get nodereport node-1 -o json | jq -e '.report.actions[] | select(.outcome == "failed")'`,
      );
      await grant('pods/none', 'pods/eviction');
      const before = (await holds('failed')).length;
      await lab.until(async () => (await holds('failed')).length > before);
      expect([await uidOf('hog'), await isCordoned()]).toEqual([hog.uid, false]);
    });

    test('go ahead at the next pressure, and the cordon is told of and found', async () => {
      const free = `kubectl get nodereport node-1 -o json | jq '.report.limits[] | select(.name == "nodefs.available") | .limit - .used'`;
      await lab.sh(`rm ${workOf(hog.uid)}/big`);
      await lab.until(async () => Number(await lab.sh(free)) > Number(/\d+/.exec(hog.target)[0]) * MiB);
      await fillHog();
      await lab.until(async () => (await uidOf('hog')) === undefined);
      await lab.sh(`touch ${workOf(hog.uid)}/end`);
      await lab.until(`kubectl describe node node-1 | grep 'Cordoned.*uncordon node-1'`);
      await lab.until(
        `kubectl get nodereport node-1 -o json | jq -e '.report.actions[-1] | .action == "evict-pod" and .outcome == "done"'`,
      );
      expect((await lab.report('scan', ...CORDONS)).report.findings).toMatchObject([{ rule: 'leftover-cordon' }]);
    });
  });
});
