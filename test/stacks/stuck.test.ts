import { beforeAll, describe, expect, test } from 'vitest';
import type { ReportedFinding } from '../../src/core/report.ts';
import { describeLab } from '../lab/harness.ts';
import { expectValidReport } from '../schema.ts';

const CONFIG = {
  minAge: '0s',
  rules: {
    'stuck-terminating': { thresholds: { overdue: '15s' } },
    'stopped-schedule': { thresholds: { overdue: '15s' } },
    'stranded-storage': { thresholds: { detachingFor: '15s' } },
  },
};
const FLAGS = ['--config', '/var/stuck.json', '--rule', Object.keys(CONFIG.rules).join()];
const LONG = { timeoutMs: 300_000 };

const nameOf = ({ subject }: Pick<ReportedFinding, 'subject'>): string => `${subject.kind} ${subject.name}`;
const namesIn = (findings: ReportedFinding[]): string[] => findings.map(nameOf).sort();

/** The fault, the finding's subject, its cause, and the kinds of its victims. */
type Scene = [string, string, RegExp, string[]];

const SCENES: Scene[] = [
  ['held-volume', 'Pod report', /has ended, but holds its claims/, ['PersistentVolume', 'PersistentVolumeClaim']],
  ['rewritten-job', 'MutatingWebhookConfiguration rewritten-job', /rewrites/, ['Job', 'Pod']],
  [
    'denied-dependent',
    'ValidatingWebhookConfiguration denied-dependent',
    /about Pod .* refuses/,
    ['Deployment', 'ReplicaSet'],
  ],
  ['policy-on-claim', 'ValidatingAdmissionPolicy needs-labels', /refuses/, ['Namespace', 'PersistentVolumeClaim']],
  ['sidecar-schedule', 'CronJob sidecar', /sidecar mesh-proxy/, ['CronJob']],
  ['refused-schedule', 'CronJob refused', /quota/, ['CronJob']],
  ['hasty-schedule', 'CronJob hasty', /startingDeadlineSeconds is 0/, ['CronJob']],
  ['disowned-run', 'CronJob disowned', /status.active still lists/, ['CronJob']],
  // Rebuilt from the public reports that their faults name.
  ['attacher-finalizer', 'Finalizer external-attacher/disk-example', /controller is gone/, ['PersistentVolume']],
  [
    'orphaned-definition',
    'Finalizer resources-finalizer.deployer.example',
    /controller is gone/,
    ['Application', 'CustomResourceDefinition'],
  ],
  ['dangling-attachment', 'Node gone', /has not asked disk.example to detach/, ['Pod']],
  ['stale-attachment', 'Node former', /has not asked for a detach/, ['Pod']],
];

describeLab('stuck deletions of any kind, stopped schedules and stranded volumes', (lab) => {
  const scan = async (...more: string[]) => (await lab.report('scan', '--scope', 'cluster', ...FLAGS, ...more)).report;
  /** The lab's claims leave retained volumes behind. */
  const warnings = (findings: ReportedFinding[]) => findings.filter(({ severity }) => severity !== 'info');
  let findings: ReportedFinding[] = [];

  async function expectFound([, subject, cause, victims]: Scene): Promise<void> {
    const kindsOf = (found?: ReportedFinding) => [...new Set(found?.victims?.map((each) => each.subject.kind))].sort();
    const find = () => findings.find((each) => nameOf(each) === subject);
    const isWhole = () => kindsOf(find()).length === victims.length && cause.test(find()?.cause ?? '');
    if (!isWhole()) await lab.until(async () => ((findings = (await scan()).findings), isWhole()), LONG);
    expect([find()?.remedy.risk, kindsOf(find())]).toEqual(['manual', victims]);
  }

  beforeAll(async () => {
    await lab.sh(`echo '${JSON.stringify(CONFIG)}' >/var/stuck.json`);
    // Or on a slow machine the attachments would be deleted under the tests, after 6 minutes.
    await lab.sh(`sed -i 's|^ExecStart=.*|& --disable-force-detach-on-timeout|' $(systemctl show -P FragmentPath kube-controller-manager)
      systemctl daemon-reload; systemctl restart kube-controller-manager`);
    await Promise.all(['slow-deletions', 'sound-schedules'].map((fault) => lab.fault(fault)));
    expect((await scan()).findings).toEqual([]);
    await Promise.all(SCENES.map(([fault]) => lab.fault(fault)));
  }, 600_000);

  test.each(SCENES)('%s is put down to %s', (...scene) => expectFound(scene), 400_000);

  describe('all at once', () => {
    const expected = SCENES.map(([, subject]) => subject).sort();

    test('each cause is one finding, and no look-alike is one', async () => {
      const report = await scan();
      expectValidReport(report);
      expect(namesIn(warnings(report.findings))).toEqual(expected);
    });

    test('a snapshot gives the same', async () => {
      await lab.sh('bilge snapshot /var/saved.json --scope cluster');
      const { report } = await lab.report('scan', '--from', '/var/saved.json', ...FLAGS);
      expect(namesIn(warnings(report.findings))).toEqual(expected);
    });

    test('so does a dump', async () => {
      // A dump is judged as of the newest thing in it, and one schedule has only just fallen due.
      await lab.kubectl('run', 'now', '--image', 'localhost/busybox:1', '--', 'sleep', '1d');
      await lab.sh(
        `kubectl get -A -o json --show-managed-fields "$(kubectl api-resources --verbs list,delete -o name | paste -sd,)" >/var/dump.json`,
      );
      const { report } = await lab.report('scan', '--from', '/var/dump.json', ...FLAGS);
      expect(namesIn(warnings(report.findings))).toEqual(expected);
    });

    test('a viewer finds what it may see, is told of the rest, and is left in no doubt', async () => {
      await lab.sh(`kubectl create clusterrolebinding viewer --clusterrole view --user viewer
        kubectl config view --raw -o json | jq '.users[0].user.as = "viewer"' >/var/viewer`);
      const report = await scan('--kubeconfig', '/var/viewer');
      expect(namesIn(report.findings)).toEqual(expect.arrayContaining(['Pod report', 'CronJob sidecar']));
      expect(report.sources.find(({ name }) => name === 'objects')).toMatchObject({ status: 'ok', code: 'forbidden' });
      expect(report.verdict?.summary).not.toContain('there may be more');
    });

    test("the controller finds the same with the chart's rights, but for custom kinds", async () => {
      await lab.sh(`kubectl create namespace bilge-system
        helm template bilge chart -n bilge-system -s templates/crds.yaml -s templates/controller/rights.yaml | kubectl apply -f -
        kubectl config view --raw -o json | jq '.users[0].user.as = "system:serviceaccount:bilge-system:bilge-controller"
          | .contexts[0].context.namespace = "bilge-system"' >/var/controller
        kubectl wait crd/clusterreports.kubebilge.dev --for condition=Established
        systemd-run --unit controller -p DefaultDependencies=no -E "PATH=$PATH" "$(command -v bilge)" controller --kubeconfig /var/controller ${FLAGS.join(' ')}`);
      await lab.until('kubectl get clusterreport cluster');
      const { report } = JSON.parse(await lab.kubectl('get', 'clusterreport', 'cluster', '-o', 'json'));
      await lab.sh('systemctl stop controller');
      const definition = 'Finalizer customresourcecleanup.apiextensions.k8s.io';
      expect(namesIn(warnings(report.findings))).toEqual(
        expected.map((name) => (name.includes('deployer') ? definition : name)).sort(),
      );
    });
  });

  test('repairing what is named ends the deletion', async () => {
    await lab.sh(`kubectl delete -n held-volume pod report; kubectl delete mutatingwebhookconfiguration rewritten-job`);
    await lab.until('! kubectl get pv held && ! kubectl get -n rewritten-job job work', LONG);
  }, 400_000);

  test('dependents that are made again are told, and the advice works', async () => {
    await lab.fault('remade-dependents');
    await expectFound(['', 'ServiceAccount cache', /made again/, ['ServiceAccount']]);
    await lab.sh(
      'kubectl delete -n remade serviceaccount cache --cascade=background; systemctl stop remaking-operator',
    );
  }, 400_000);

  // These two hold up whatever comes after them.
  test('a conversion webhook that is gone is named', async () => {
    await lab.fault('dead-conversion');
    await expectFound([
      '',
      'CustomResourceDefinition gadgets.convert.example',
      /converter does not exist/,
      ['Namespace'],
    ]);
  }, 400_000);

  test('so is a CronJob controller that does not run', async () => {
    await lab.kubectl('delete', 'cronjobs', '--all', '-A');
    await lab.fault('no-cronjob-controller');
    await expectFound(['', 'Controller cronjob-controller', /down or turned off/, ['CronJob']]);
  }, 400_000);
});
