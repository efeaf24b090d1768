import { expect, test } from 'vitest';
import { sumHeld } from '../../src/model/held.ts';
import type { Report } from '../../src/model/report.ts';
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
    await lab.sh(`echo 'rules: {finished-jobs: {thresholds: {age: 1s}}}' >/run/any-age.yaml`);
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
});
