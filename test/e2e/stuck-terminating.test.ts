import { beforeAll, expect, test } from 'vitest';
import type { ReportedFinding } from '../../src/core/report.ts';
import { describeLab } from '../lab/harness.ts';
import { expectSameBothWays } from './both-ways.ts';

const CONFIG = '/var/stuck.yaml';

describeLab('stuck-terminating', (lab) => {
  const scan = async (): Promise<ReportedFinding[]> => {
    const flags = ['--scope', 'cluster', '--rule', 'stuck-terminating', '--min-age', '0s', '--config', CONFIG];
    return (await lab.report('scan', ...flags)).report.findings;
  };

  beforeAll(() => lab.sh(`echo 'rules: {stuck-terminating: {thresholds: {overdue: 2s}}}' >${CONFIG}`));

  test('passes over healthy pods, and a namespace that waits out a grace period', async () => {
    const graceful = lab.sh(`
      kubectl create namespace graceful
      until kubectl get -n graceful serviceaccount default; do sleep 0.3; done
      kubectl run -n graceful slow --image localhost/busybox:1 --overrides '{"spec": {"terminationGracePeriodSeconds": 3600}}' \\
        --command -- sh -c 'trap "" TERM; while :; do sleep 60; done'
      kubectl wait -n graceful pod/slow --for condition=Ready --timeout 120s
      kubectl delete namespace graceful --wait=false`);
    await Promise.all([graceful, lab.fault('healthy')]);
    await lab.until('kubectl get pod -n graceful slow | grep Terminating');
    expect(await scan()).toEqual([]);
  });

  test('names each blocker once', async () => {
    const faults = ['stuck-finalizer', 'stuck-webhook', 'stuck-lost-node', 'stuck-mount'];
    await Promise.all(faults.map((fault) => lab.fault(fault)));
    await lab.fault('stuck-apiservice');
    const findings = await scan();
    expect(Object.fromEntries(findings.map((each) => [each.subject.name, each]))).toEqual({
      'widgets.example/cleanup': expect.objectContaining({
        summary: expect.stringContaining('1 pod and 1 namespace'),
        cause: expect.stringContaining('Deployment default/widgets-operator'),
        evidence: expect.arrayContaining([expect.stringContaining('added by kubectl')]),
      }),
      guard: expect.objectContaining({
        summary: expect.stringContaining('1 pod and 1 namespace'),
        cause: expect.stringContaining('Service default/guard has no ready endpoint'),
      }),
      'v1.gone.example': expect.objectContaining({ cause: expect.stringContaining('is unavailable') }),
      lost: expect.objectContaining({ held: { pods: 2 }, cause: expect.stringContaining('is not Ready') }),
      'node-1': expect.objectContaining({ held: { pods: 1 }, cause: expect.stringContaining('no container runs') }),
    });
    expect(findings.map(({ remedy }) => remedy.risk)).toEqual(Array(5).fill('manual'));
  });

  test('follows other kinds to what holds them', async () => {
    await Promise.all(['held-volume', 'rewritten-job'].map((fault) => lab.fault(fault)));
    const countsOf = (findings: ReportedFinding[]): unknown[] =>
      ['report', 'rewritten-job'].map((name) => findings.find(({ subject }) => subject.name === name)?.victims?.length);
    await lab.until(async () => countsOf(await scan()).every((count) => count === 2));
    expect(await scan()).toHaveLength(7);
  });

  test('finds the same from tables as from every pod', () => expectSameBothWays(lab, 'stuck-terminating'));
});
