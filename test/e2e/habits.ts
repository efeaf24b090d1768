import { beforeAll, describe, expect, it } from 'vitest';
import type { Report } from '../../src/core/report.ts';
import type { Lab } from '../lab/harness.ts';
import { NOT_DUE } from '../lab/schedule.mjs';
import { ANY_AGE } from './node-state.ts';

/** Uses namespaces of its own, and makes no pod: each has a CronJob whose runs a quota keeps from starting. */
export function describeHabits(lab: Lab): void {
  describe("with kubectl's habits", () => {
    const TEAMS = ['red', 'green', 'blue'];
    const AS_TEAM = ['--as', 'jo', '--as-group', 'cn=team, dc=example'];
    const CLUSTER = ['--scope', 'cluster', ...ANY_AGE];
    const placesOf = ({ findings }: Report) => findings.map(({ subject }) => subject.namespace).sort();
    const countJobs = async (namespace: string) =>
      (await lab.kubectl('-n', namespace, 'get', 'jobs', '-o', 'name')).trim().split('\n').length;

    beforeAll(async () => {
      await lab.sh(`kubectl create clusterrole team --verb get,list,delete --resource cronjobs,jobs,pods,namespaces,resourcequotas,events
        for team in ${TEAMS.join(' ')}; do
          kubectl create namespace $team
          kubectl -n $team create quota none --hard pods=0
          kubectl -n $team create cronjob tick --schedule '${NOT_DUE}' --image localhost/busybox:1
          kubectl -n $team create job x --from cronjob/tick --dry-run=client -o json | jq '. as $job | range(12) as $run | $job
            | .metadata.name = "tick-\\(29000000 + $run)"
            | .metadata.annotations = {"batch.kubernetes.io/cronjob-scheduled-timestamp": ((29000000 + $run) * 60 | todate)}' >/tmp/$team.json
          until kubectl -n $team get quota none -o jsonpath='{.status.hard}' | grep -q pods; do sleep 0.2; done
          kubectl create -f /tmp/$team.json
        done
        kubectl label namespace red green side=warm
        for team in red green; do kubectl -n $team create rolebinding team --clusterrole team --group 'cn=team, dc=example'; done`);
      await lab.until(
        async () => placesOf((await lab.report('scan', ...CLUSTER, '-n', TEAMS.join())).report).length === 3,
      );
    });

    it('reads several namespaces with rights in those alone, and says which', async () => {
      const { stdout, status } = await lab.run([
        ...['kubectl', 'bilge', '-n', 'red', ...AS_TEAM, '-o', 'json'],
        ...['scan', '-n', 'green', ...CLUSTER],
      ]);
      const report = JSON.parse(stdout) as Report;
      expect([status, placesOf(report)]).toEqual([1, ['green', 'red']]);
      expect(report.coverage).toMatchObject({ namespace: 'green,red', as: 'jo' });
      expect(report.verdict?.summary).toMatch(/^2 findings: [^;]*; namespaces green and red only/);
      expect(report.sources).toContainEqual(expect.objectContaining({ name: 'nodes', code: 'forbidden' }));

      const beyond = await lab.bilge('scan', ...AS_TEAM, '-n', 'red,blue', ...CLUSTER);
      expect(beyond).toMatchObject({ status: 2, stdout: expect.stringMatching(/namespace\s+"blue"/) });
      const linted = await lab.report('lint', '--live', '-n', 'red,green');
      expect(new Set(placesOf(linted.report))).toEqual(new Set(['green', 'red']));
    });

    it.each([
      [['scan', '-n', 'red,gren'], 'no namespace gren at'],
      [['lint', '--live', '-n', 'red,gren'], 'no namespace gren at'],
      [['history', '-n', 'red,gren'], 'no namespace gren at'],
      [['scan', '--node', 'node-1', '-n', 'gren'], 'no namespace gren at'],
      [['scan', '--namespace-selector', 'side=cold'], 'has the labels side=cold'],
      [['scan', '--namespace-selector', 'side=warm', ...AS_TEAM], 'name them with -n instead'],
      [['scan', '--as-group', 'team'], 'need a user name in --as'],
      [['scan', '--node', 'node-1', '--as', 'jo'], '"jo" cannot'],
    ])('refuses %j', async (args, cause) => {
      expect(await lab.bilge(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
    });

    it('chooses namespaces by their labels, and narrows a snapshot of them further', async () => {
      await lab.bilge('snapshot', '/tmp/warm.json', '--scope', 'cluster', '--namespace-selector', 'side=warm');
      const saved = (...flags: string[]) => lab.report('scan', '--from', '/tmp/warm.json', ...ANY_AGE, ...flags);
      expect(placesOf((await saved()).report)).toEqual(['green', 'red']);
      expect(placesOf((await saved('-n', 'red')).report)).toEqual(['red']);
      await expect(saved('-n', 'red,blue')).rejects.toThrow('holds namespaces green and red only');
    });

    it('completes namespaces and nodes from the cluster', async () => {
      expect((await lab.bilge('__complete', 'scan', '-n', 'red,gr')).stdout).toBe('red,green\n:4\n');
      expect((await lab.bilge('__complete', '--node', '')).stdout).toBe('node-1\n:4\n');
    });

    it('acts in the chosen namespaces alone, whatever a saved plan names', async () => {
      const allow = ['--allow', 'delete-job', ...CLUSTER];
      await lab.bilge('reclaim', '--save-plan', '/tmp/teams.json', '-n', TEAMS.join(), ...allow);
      const { report } = await lab.report('reclaim', '--plan', '/tmp/teams.json', '--yes', '-n', 'red,green', ...allow);
      expect(report.notes).toContainEqual(expect.stringContaining('outside the chosen namespaces'));
      expect(await Promise.all(TEAMS.map(countJobs))).toEqual([1, 1, 12]);
      const past = await lab.report('history', '-n', 'red,blue');
      expect(new Set(past.report.actions.map(({ about }) => about))).toEqual(new Set(['CronJob red/tick']));
    });
  });
}
