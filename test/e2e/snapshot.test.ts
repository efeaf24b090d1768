import { expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { expectValidReport } from '../schema.ts';

const SECRET = 'planted-secret-value';
const VARIABLE = 'planted-environment-value';
const NOW = ['--min-age', '0s'];

/** Prose holds ages and the kubelet's latest message, which move between two readings. */
const essence = ({ findings }) =>
  findings.map(({ id, rule, severity, subject, held, remedy }) => ({ id, rule, severity, subject, held, remedy }));

describeLab('saved evidence', (lab) => {
  /** With no credentials. */
  async function offline(script: string) {
    const { status, stdout, stderr } = await lab.run(['bash', '-c', `${script} --min-age 0s -o json`], {
      env: { KUBECONFIG: '/no/such/file' },
    });
    expect(stderr).toBe('');
    const report = JSON.parse(stdout);
    expectValidReport(report);
    return { status, report };
  }

  test('a snapshot holds no secret, and gives the live findings', async () => {
    await lab.kubectl('create', 'secret', 'generic', 'planted', `--from-literal=key=${SECRET}`);
    const env = [
      { name: 'PLAIN', value: VARIABLE },
      { name: 'HIDDEN', valueFrom: { secretKeyRef: { name: 'planted', key: 'key' } } },
    ];
    const containers = [{ name: 'main', image: 'localhost/absent:1', imagePullPolicy: 'Never', env }];
    await lab.apply({
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'planted' },
      spec: {
        schedule: NOT_DUE,
        jobTemplate: { spec: { template: { spec: { restartPolicy: 'Never', containers } } } },
      },
    });
    await lab.sh(`for ago in 1 2 3 4; do
      kubectl create job "planted-$(($(date +%s) / 60 - ago * 5))" --from cronjob/planted --dry-run=client -o json |
        jq 'del(.metadata.annotations)' | kubectl apply -f -
    done`);
    await lab.until('(($(kubectl get pods | grep -c ErrImageNeverPull) == 4))');
    await lab.fault('tmpfs-orphan');

    const [saved, live] = await Promise.all([lab.bilge('snapshot', '/tmp/s.json.gz'), lab.report('scan', ...NOW)]);
    expect(saved.status).toBe(0);
    expect(await lab.sh('stat -c %a /tmp/s.json.gz')).toBe('600\n');
    const text = await lab.sh('zcat /tmp/s.json.gz');
    expect(text).toContain('"planted"');
    for (const value of [SECRET, VARIABLE, btoa(SECRET)]) expect(text).not.toContain(value);

    const { status, report } = await offline('bilge scan --from /tmp/s.json.gz');
    expect(report.findings.map(({ rule }) => rule)).toEqual(
      expect.arrayContaining(['cronjob-pileup', 'terminated-pod-volume']),
    );
    expect([status, essence(report), report.coverage]).toEqual([1, essence(live.report), live.report.coverage]);
  });

  test('nor one that a policy quotes in its own words', async () => {
    const admission = 'apiVersion: admissionregistration.k8s.io/v1, metadata: {name: talkative}';
    const manifests = `
{${admission}, kind: ValidatingAdmissionPolicy, spec: {validations: [{expression: 'false', message: ask for ${SECRET}}],
  matchConstraints: {objectSelector: {matchLabels: {refused: 'yes'}},
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}
---
{${admission}, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: talkative, validationActions: [Deny]}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: refused}, spec: {schedule: ${NOT_DUE}, jobTemplate: {spec: {template: {
  metadata: {labels: {refused: 'yes'}}, spec: {restartPolicy: Never, containers: [{name: main, image: absent}]}}}}}}`;
    await lab.apply(manifests);
    await lab.until(`kubectl run try --image absent -l refused=yes --dry-run=server 2>&1 | grep -q ${SECRET}`);
    await lab.sh(`kubectl create job "refused-$(($(date +%s) / 60 - 5))" --from cronjob/refused --dry-run=client -o json |
      jq 'del(.metadata.annotations)' | kubectl apply -f -`);
    await lab.until(`kubectl get events | grep -q ${SECRET}`);

    const text = await lab.sh('bilge snapshot --scope cluster -');
    await lab.sh('kubectl delete cronjob refused --cascade=foreground');
    expect(text).toContain('ValidatingAdmissionPolicy');
    expect(text).not.toContain(SECRET);
  });

  test('reclaim plans from it what it plans live', async () => {
    const { report } = await offline('bilge reclaim --rule cronjob-pileup --from /tmp/s.json.gz');
    const live = await lab.report('reclaim', '--rule', 'cronjob-pileup', ...NOW);
    expect(report.actions).toContainEqual(expect.objectContaining({ action: 'delete-job', outcome: 'planned' }));
    expect(report.actions).toEqual(live.report.actions);
  });

  test.each(['json', 'yaml'])("kubectl's %s gives the cluster's findings", async (format) => {
    const kinds = 'cronjobs,jobs,pods,nodes,namespaces,resourcequotas,events,configmaps';
    await lab.sh(`kubectl get ${kinds} -A -o ${format} >/tmp/dump`);
    const live = await lab.report('scan', '--scope', 'cluster', ...NOW);
    const { report } = await offline('gzip </tmp/dump | bilge scan --from -');
    // No pod runs here, as in a list of Pending pods alone, so the dump cannot say that a node carries nothing else.
    expect(report.sources.find(({ name }) => name === 'pods').detail).toContain('no pod is running on node');
    expect(report.findings.map(({ id, held }) => ({ id, held }))).toEqual(
      live.report.findings.map(({ id, held }) => ({ id, held: { ...held, nodes: undefined } })),
    );
    expect(report.findings).not.toEqual([]);
  });

  test.each([
    'kubectl cluster-info dump -A --output-directory "$dump"',
    'kubectl cluster-info dump -o yaml --output-directory "$dump"',
    'kubectl cluster-info dump >"$dump"',
    'kubectl cluster-info dump -o yaml >"$dump"',
  ])('%s says what it cannot tell', async (command) => {
    const dump = (await lab.sh('mktemp -u')).trim();
    await lab.sh(`dump=${dump}; ${command}; kubectl get cronjobs,jobs -o json >/tmp/batch.json`);
    const { status, report } = await offline(`bilge scan --from ${dump}`);
    expect(status).toBe(2);
    expect(report.coverage.rules).toContainEqual({
      id: 'cronjob-pileup',
      status: 'blind',
      lacks: ['cronjobs', 'jobs'],
    });
    const completed = await offline(`bilge scan --from ${dump} --from /tmp/batch.json`);
    expect(completed.report.findings).toMatchObject([{ rule: 'cronjob-pileup', held: { pods: 4 } }]);
  });
});
