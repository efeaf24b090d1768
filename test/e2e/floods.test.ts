import { expect, test } from 'vitest';
import { sumHeld } from '../../src/core/held.ts';
import type { Report } from '../../src/core/report.ts';
import { describeLab } from '../lab/harness.ts';

const NOW = ['--scope', 'cluster', '--min-age', '0s', '--rule', 'terminated-pod-flood', '--rule', 'finished-jobs'];
const AT_ANY_AGE = [...NOW, '--config', '/run/any-age.yaml'];
const freedBy = ({ actions }: Report) => sumHeld(actions.map(({ freed }) => freed));

describeLab('floods of pods and Jobs', (lab) => {
  const names = async (...args: string[]) => (await lab.kubectl('get', ...args, '-o', 'name')).match(/\S+/g) ?? [];

  /** A ConfigMap that the oldest of some objects owns, and that the garbage collector would take with it. */
  const giveDependent = (name: string, owners: string) =>
    lab.sh(`kubectl get ${owners} -o json | jq '(.items // [.]) | sort_by(.metadata.creationTimestamp)[0] | {apiVersion: "v1", kind: "ConfigMap",
      metadata: {name: "${name}", ownerReferences: [{apiVersion, kind, name: .metadata.name, uid: .metadata.uid}]}}' | kubectl create -f -`);

  test('a healthy cluster with Jobs that have just finished has none', async () => {
    await Promise.all([lab.fault('healthy'), lab.fault('finished-jobs')]);
    const { status, report } = await lab.report('scan', ...NOW);
    expect([status, report.findings]).toEqual([0, []]);
  });

  test('rejected pods are deleted, but for the newest', async () => {
    await lab.fault('rejected-flood');
    const { length: pods } = await names('pods', '-l', 'app=rejected');
    expect((await lab.report('scan', ...NOW)).report).toMatchObject({
      findings: [{ subject: { kind: 'ReplicaSet' }, cause: expect.stringMatching(/^they ended as OutOfcpu/) }],
      limits: [{ name: 'terminated-pods', used: pods + 4, limit: 12_500 }],
    });
    await giveDependent('of-pods', 'pods -l app=rejected');
    const { report } = await lab.report('reclaim', ...NOW, '--yes');
    expect([freedBy(report), report.findings]).toEqual([{ pods: pods - 3 }, []]);
    expect(await names('pods', '-l', 'app=rejected')).toHaveLength(3);
    expect(await names('configmap', 'of-pods')).toHaveLength(1);
  });

  test("old Jobs and a deleted Job's pod go only when that is allowed", async () => {
    await lab.sh(`echo 'rules: {finished-jobs: {thresholds: {age: 0s}}}' >/run/any-age.yaml`);
    await giveDependent(
      'of-job',
      (await names('jobs')).find((name) => name.includes('report')),
    );
    const before = await names('pods,jobs');
    const { report: refused } = await lab.report('reclaim', ...AT_ANY_AGE, '--yes');
    expect(refused.findings.map(({ subject }) => subject.name)).toEqual(['dropped-*', 'report-*']);
    expect(await names('pods,jobs')).toEqual(before);

    const { report } = await lab.report('reclaim', ...AT_ANY_AGE, '--yes', '--allow', 'disruptive');
    expect([freedBy(report), report.findings]).toEqual([{ jobs: 2, pods: 3 }, []]);
    expect(await names('pods,jobs')).toEqual(before.filter((name) => !/report|dropped/.test(name)));
    expect(await names('configmap', 'of-job')).toHaveLength(1);
  });

  test('under a policy that old pods fail, they go if they own nothing, and are otherwise left whole', async () => {
    await lab.sh('kubectl delete deployment rejected --cascade=foreground');
    await Promise.all([lab.fault('rejected-flood'), lab.fault('finished-jobs')]);
    await giveDependent('held', 'pods -l app=rejected');
    const admission = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'limits' } };
    const pods = { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE', 'UPDATE'] };
    const validations = [
      { expression: 'object.spec.containers.all(c, has(c.resources.limits))', message: 'no limits' },
    ];
    await lab.apply([
      {
        ...admission,
        kind: 'ValidatingAdmissionPolicy',
        spec: { matchConstraints: { resourceRules: [pods] }, validations },
      },
      {
        ...admission,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: 'limits', validationActions: ['Deny'] },
      },
    ]);
    await lab.until(`(kubectl run x --image x --dry-run=server || true) 2>&1 | grep 'no limits'`);

    const { length: rejected } = await names('pods', '-l', 'app=rejected');
    const { report } = await lab.report('reclaim', ...AT_ANY_AGE, '--yes', '--allow', 'disruptive');
    expect(report.actions.filter(({ outcome }) => outcome !== 'done')).toMatchObject([
      { outcome: 'skipped', reason: expect.stringMatching(/garbage collector must update Pod .*no limits/) },
    ]);
    expect(freedBy(report)).toEqual({ jobs: 2, pods: rejected - 4 + 3 });
    expect(await lab.kubectl('get', 'pods,jobs', '-o', 'jsonpath={..deletionTimestamp}')).toBe('');
    expect(await names('configmap', 'held')).toHaveLength(1);
  });
});
