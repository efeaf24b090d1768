import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { historyTests } from './history/suite.ts';

describeLab('the roles in docs/access.md', (lab) => {
  const asOperator = ['--kubeconfig', '/tmp/operator', '--min-age', '0s'];
  const grant = (role: string): Promise<string> =>
    lab.kubectl('create', 'clusterrolebinding', role, '--clusterrole', role, '--user', 'operator');

  test('let a scan read every source', async () => {
    const page = await readFile(new URL('../../docs/access.md', import.meta.url), 'utf8');
    for (const [, role = ''] of page.matchAll(/```yaml\n(.*?)```/gs))
      if (role.includes('kind: ClusterRole')) await lab.apply(role);
    await grant('bilge-scan');
    await lab.sh(`kubectl config view --raw -o json | jq '.users[0].user.as = "operator"' >/tmp/operator`);
    await lab.fault('cronjob-pileup', 'tmpfs-orphan');

    const { report } = await lab.report('scan', ...asOperator);
    expect(report.sources.filter((source) => source.status === 'failed')).toEqual([]);
    // No role can list every kind without Secrets, so the census of them is always partial.
    const sources = report.sources.filter(({ name }) => name !== 'objects');
    expect(JSON.stringify({ ...report, sources })).not.toContain('forbidden');
    expect(report.findings.map(({ rule }) => rule).sort()).toEqual(['cronjob-pileup', 'terminated-pod-volume']);
  });

  test('let reclaim carry out its remedies', async () => {
    await grant('bilge-reclaim');
    const { report } = await lab.report('reclaim', '--yes', '--allow', 'disruptive', ...asOperator);
    expect(report.actions.filter(({ outcome }) => outcome !== 'done')).toEqual([]);
    expect(report.actions.map(({ action }) => action)).toEqual(
      expect.arrayContaining(['delete-job', 'suspend-cronjob', 'unmount']),
    );
  });

  describe('and the morning after', () => historyTests(lab));
});
